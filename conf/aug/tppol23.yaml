# Table 2 of the Pollen-YOLO paper: a recipe and a factor for each of 23 taxa.
# A step is an operation of docs/augmentation.md. `paper` is its name in the table, and `p` is 0.5 unless given.
# A value that `paper` does not state is our choice.
name: tppol23
strength: 1.0  # multiplies every probability
clean_first_draw: true  # leave one draw per grain and epoch as it is
pooled: false  # give each draw any of the recipes
map: null  # your taxa to recipes, such as {my taxon: Pinus}
map_by_rank: false  # your commonest taxon takes the recipe of the paper's commonest, and so on; factors from counts
recipe_factors: true  # a recipe brings its factor; false takes every factor from your counts
max_factor: 8  # the cap on a factor from counts

default:  # for taxa without a recipe
  SquareSymmetry: {p: 1.0}
  Rotation: {degrees: 180}
  ToneJitter: {brightness: 0.1, contrast: 0.15, colour: 0.04}
  GaussianBlur: {p: 0.2, sigma_limit: [0.5, 1.0]}

recipes:
  Apiaceae:
    grains: 1084
    factor: 1.2
    synonyms: [Umbelliferae]
    steps:
      Mirror: {paper: "Horizontal flip (p = 0.5)", p: 0.5, direction: horizontal}
      HueSaturationValue:
        paper: "HSV color jitter (ΔH = ±15°, ΔS = ±0.1, ΔV = ±0.1)"
        hue_shift_limit: 7.5  # in units of 2°
        sat_shift_limit: 25.5  # of 255
        val_shift_limit: 25.5
      GrainCrop: {paper: "Random crop (scale 0.8–1.0)", area: [0.8, 1.0]}
  Asteraceae:
    grains: 135
    factor: 8
    synonyms: [Compositae]
    steps:
      Mirror: {paper: "Vertical flip (p = 0.5)", p: 0.5, direction: vertical}
      GaussianBlur: {paper: "Gaussian blur (σ = 1.5)", sigma_limit: [1.5, 1.5]}
      TiltedSlide:
        paper: "Perspective transform (rotation ± 20°, scaling ± 15%)"
        degrees: 20
        scale: [0.85, 1.15]
        tilt: 15
  Betulaceae:
    grains: 250
    factor: 4
    synonyms: [Betula]
    steps:
      Scaling: {paper: "Random scaling (0.7–1.3×)", scale: [0.7, 1.3]}
      InvertImg: {paper: "Color inversion (p = 0.3)", p: 0.3}
      GrainCrop: {paper: "Local cropping (retain ≥ 70% area)", area: [0.7, 1.0], place: grain}
  Brassicaceae:
    grains: 203
    factor: 6
    synonyms: [Cruciferae]
    steps:
      TiltedSlide: {paper: "Perspective transform (tilt ± 15°)", tilt: 15}
      SensorNoise: {paper: "Gaussian noise (SNR = 25 dB)", snr_db: 25}
      MotionBlur:
        paper: "Motion blur (length = 5 px)"
        blur_limit: [5, 5]
        allow_shifted: false  # these two keep the smear centred, so that the grain stays in its box
        direction_range: [0, 0]
  Caprifoliaceae:
    grains: 345
    factor: 4
    steps:
      HistogramNormalisation: {paper: "Color normalization (histogram matching)", blend: [0.5, 1.0]}
      GrainCrop: {paper: "Center crop (80%)", area: [0.64, 0.64], place: middle}  # 80% of each side
      Mirror: {paper: "Random flip (p = 0.5)", p: 0.5}
  Chenopodiaceae:
    grains: 315
    factor: 4
    synonyms: [Amaranthaceae, Chenopodium]
    steps:
      Elastic: {paper: "Elastic deformation (α = 50, σ = 5)", alpha: 50, sigma: 5}
      ColorJitter: {paper: "Color enhancement (saturation ± 20%)", saturation: 0.2, brightness: 0, contrast: 0, hue: 0}
      MultiScale: {paper: "Multi-scale scaling (0.5–2.0×)", scales: [0.5, 0.71, 1.41, 2.0]}
  Corylus:
    grains: 181
    factor: 7
    steps:
      Translation: {paper: "Affine transform (translation ± 10%)", share: 0.1}
      GaussianBlur: {paper: "Gaussian blur (σ = 0.5–2.0)", sigma_limit: [0.5, 2.0]}
      Occlusion: {paper: "Random occlusion (≤15%)", share: 0.15}
  Cyperaceae:
    grains: 92
    factor: 8
    synonyms: [Carex]
    steps:
      GridWarp: {paper: "Perspective distortion (grid warp)", share: 0.08, tilt: 20}
      ChannelOffset: {paper: "Color channel shift (RGB offset ± 3 px)", pixels: 3}
      HybridFilter: {paper: "Frequency domain filtering (hybrid high/low pass)", low_period: 16, high_period: 6}
  Elaeagnaceae:
    grains: 726
    factor: 1.5
    synonyms: [Elaeagnus]
    steps:
      FlipCrop: {paper: "Random flip + crop combination", area: [0.8, 1.0]}
      WhitePoint: {paper: "Color balance (white point correction)", share: 0.1}
      MotionBlur:
        paper: "Motion blur (random angle)"
        blur_limit: [3, 7]
        angle_range: [0, 360]
        allow_shifted: false
        direction_range: [0, 0]
  Gentianaceae:
    grains: 91
    factor: 8
    synonyms: [Gentiana]
    steps:
      TiltedSlide: {paper: "Scaling + perspective joint transform", scale: [0.8, 1.2], tilt: 20}
      CLAHE:
        paper: "CLAHE (Contrast Limited Adaptive Histogram Equalization)"
        clip_limit: [1, 3]
        tile_grid_size: [4, 4]
      LocalBlur: {paper: "Local Gaussian blur", sigma: [1.0, 2.5]}
  Hippophae:
    grains: 198
    factor: 6
    synonyms: [Hippophaë]
    steps:
      LabEnhancement: {paper: "Color space conversion (LAB enhancement)", lightness: [1.05, 1.3], chroma: [1.1, 1.5]}
      GridWarp: {paper: "Random grid deformation", share: 0.15}
      LongAxisBlur: {paper: "Directional blur (along long axis)", length: [3, 7]}
  Juglandaceae:
    grains: 353
    factor: 4
    synonyms: [Juglans]
    steps:
      SplineWarp: {paper: "Non-rigid deformation (thin-plate spline)", share: 0.15}
      ToneJitter: {paper: "Color jitter (brightness ± 10%)", brightness: 0.1, contrast: 0, colour: 0}
      Rotation: {paper: "Random rotation (±180°)", degrees: 180}
  Lamiaceae:
    grains: 375
    factor: 3
    synonyms: [Labiatae]
    steps:
      MultiView: {paper: "Multi-view perspective projection", views: 8, tilt: 25}
      ChannelMixing: {paper: "Color channel weighted blending", share: 0.25}
      AdvancedBlur:
        paper: "Anisotropic Gaussian filtering"
        blur_limit: [9, 9]
        sigma_x_limit: [1.2, 2.0]
        sigma_y_limit: [0.3, 0.6]
        beta_limit: [0.999, 1.001]  # these two keep the kernel Gaussian
        noise_limit: [1, 1]
  Lycopodiaceae:
    grains: 312
    factor: 4
    synonyms: [Lycopodium]
    steps:
      HighFrequencyBoost: {paper: "Frequency domain enhancement (high-frequency boost)", gain: [1.5, 2.5], period: 8}
      GrainCrop: {paper: "Random cropping (retain spiny structures)", area: [0.7, 1.0], clearance: 0.2}
      ColourNormalisation: {paper: "Color normalization", mean: 180, spread: 30}
  Ostrya:
    grains: 103
    factor: 8
    steps:
      SensorNoise: {paper: "Light Gaussian noise (σ = 0.5)", sigma: 0.5}  # grey levels of 255
      Mirror: {paper: "Random flip (p = 0.5)", p: 0.5}
      LocalTint: {paper: "Local color perturbation", colour: 0.2}
  Picea:
    grains: 527
    factor: 2.5
    steps:
      VolumeView: {paper: "3D volume rendering view simulation", degrees: 20}
      PyramidFusion: {paper: "Multi-scale Gaussian pyramid fusion", levels: 3}
      RGBShift: {paper: "Color channel shift", r_shift_limit: 15, g_shift_limit: 15, b_shift_limit: 15}
  Pinus:
    grains: 177
    factor: 6.5
    steps:
      AirSacEnhancement: {paper: "Selective enhancement of air sac regions", gain: [1.6, 2.4]}
      PolarisedLight: {paper: "Polarized light effect simulation", crossing: 0.35}
      UnevenLight: {paper: "Non-uniform illumination synthesis", vignette: 0.3, slope: 0.2}
  Poaceae:
    grains: 329
    factor: 3.5
    synonyms: [Gramineae]
    steps:
      DilateOrErode: {paper: "Morphological dilation/erosion (kernel = 3 × 3)", kernel: 3}
      CornerPerspective: {paper: "Random perspective deformation", share: 0.08}
      ColorJitter:
        paper: "Color space enhancement"
        saturation: [1.1, 1.5]
        contrast: [1.0, 1.2]
        brightness: 0
        hue: 0.02
  Ranunculaceae:
    grains: 103
    factor: 8
    synonyms: [Ranunculus]
    steps:
      FocusStack: {paper: "Focus stack simulation (multi-plane blending)", planes: 3, sigma: 2.0}
      InvertImg: {paper: "Color inversion (p = 0.2)", p: 0.2}
      Elastic: {paper: "Elastic deformation", alpha: 50, sigma: 7}
  Salix:
    grains: 238
    factor: 5
    synonyms: [Salicaceae]
    steps:
      FrequencySpatialEnhancement: {paper: "Frequency-spatial joint enhancement", gain: [1.3, 1.8]}
      Occlusion: {paper: "Random occlusion (≤10%)", share: 0.1}
      HueSaturationValue:
        paper: "HSV color space perturbation"
        hue_shift_limit: 5
        sat_shift_limit: 20
        val_shift_limit: 20
  Ulmus:
    grains: 135
    factor: 8
    synonyms: [Ulmaceae]
    steps:
      SelectiveBlur: {paper: "Selective Gaussian blur", sigma: [1.0, 2.0]}
      Elastic: {paper: "Elastic deformation", alpha: 50, sigma: 7}
      SphericalProjection: {paper: "Spherical projection transform", degrees: 60}
  Zygophyllaceae:
    grains: 209
    factor: 5.5
    synonyms: [Zygophyllum]
    steps:
      SkeletonEnhancement: {paper: "Morphological skeleton enhancement", darkening: 0.3}
      ChannelSeparation: {paper: "Color channel separation enhancement", gain: [1.5, 2.5]}
      ShakeBlur: {paper: "Motion blur synthesis", length: [4, 9]}
  Daphne:
    grains: 135
    factor: 8
    synonyms: [Thymelaeaceae]
    steps:
      ReliefLighting: {paper: "Multi-directional lighting rendering", lamps: 3}
      PoissonGaussianNoise: {paper: "Gaussian-Poisson noise mixing", photons: [500, 2000], sigma: 2}
      SplineWarp: {paper: "Non-rigid deformation", share: 0.1}
