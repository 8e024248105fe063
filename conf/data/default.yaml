root: null # a folder in YOLO, COCO, Pascal VOC or LabelMe form, or of crops per taxon; null: generated slides
group: null # what stays together in our splits. null: the source image; `folder`; `sample`, as far as the paths tell it; or a regular expression on the path
split_seed: 0
fold: null # 0 .. folds-1: validate on this fold of a grouped cross-validation
folds: 5
um_per_px: null # stored with the model, so that scans of another resolution can be rescaled
one_taxon: false # learn to find grains, without naming them

crops: null # whether root holds a folder of crops per taxon; null: only where that is clear
backgrounds: null # debris-only images for a detector's fields composed from crops; null: the Nonpollen crops
crop_scale: 1.0 # background pixels per crop pixel
composed_fields: 400

planes: sharpest # what a detector sees of a focal stack: sharpest or fused
grain_px: 32 # images are shrunk until the median grain is this wide; null: 20 to 32, by the number of taxa
scale: null # model pixels per image pixel; null: from grain_px
tile: null # largest tile in prediction; null: from the window and the grains
background_share: 0.15 # windows drawn anywhere, per window drawn around a grain

augmented_set: # for the leakage study: train on a fixed set of augmented images, as the paper did
  split: null # `after` augmentation, the paper's order, or `before` it; null: no such set
  grains: 600 # in the source images taken; null: all
  draws_per_grain: 4

slides: # the generated slides
  fields: 300
  size: 640
  um_per_px: 0.5
  seed: 0
demo_minutes: 12 # the budget on generated slides when the schedule sets none; null: the schedule's default_steps
