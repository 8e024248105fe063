import numpy as np
import pytest
import tifffile

from pollen_lab.imaging.reading import ImageError, read_planes
from pollen_lab.imaging.slides import describe, read_region

PICTURE = np.random.default_rng(0).integers(0, 256, (150, 210, 3), np.uint8)
STACK = np.stack([PICTURE, PICTURE[::-1]])
TILED = {"tile": (64, 48), "compression": "zlib"}
LAYOUTS = {
    "tiles": (PICTURE, TILED),
    "jpeg tiles": (PICTURE, {"tile": (64, 48), "compression": "jpeg"}),
    "strips": (PICTURE, {"rowsperstrip": 17, "compression": "lzw"}),
    "uncompressed, big-endian": (PICTURE * np.uint16(16), {"byteorder": ">"}),
    "separate colours": (np.moveaxis(PICTURE, 2, 0), TILED | {"planarconfig": "separate", "photometric": "rgb"}),
    "grey": (PICTURE[..., 0], TILED),
    "planes": (STACK, TILED),
    "OME channels": (
        np.moveaxis(STACK, 3, 0),
        TILED | {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CZYX"}},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_region_is_that_part_of_the_whole(tmp_path, layout):
    pixels, options = LAYOUTS[layout]
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    whole = read_planes(tmp_path / "a.tif")
    for x, y, width, height in [(0, 0, 210, 150), (50, 70, 160, 80), (47, 63, 3, 2)]:
        region = read_region(tmp_path / "a.tif", x, y, width, height)
        assert np.array_equal(region, whole[:, y : y + height, x : x + width])


def test_a_dark_region_of_a_deep_slide_stays_dark(tmp_path):
    slide = np.full((400, 400), 4000, np.uint16)
    slide[:50, :50] = 400
    tifffile.imwrite(tmp_path / "a.tif", slide, **TILED)
    assert read_region(tmp_path / "a.tif", 0, 0, 40, 40).max() == 25


def test_a_slide_past_the_limit_for_fields_is_streamed(tmp_path):
    tiles = (np.zeros((1024, 1024, 3), np.uint8) if index == 0 else None for index in range(400))
    tifffile.imwrite(
        tmp_path / "a.tif", tiles, shape=(20_000, 20_000, 3), dtype="u1", tile=(1024, 1024), compression="zlib"
    )
    assert describe(tmp_path / "a.tif").streamed
    assert read_region(tmp_path / "a.tif", 1023, 0, 2, 1)[0, 0].tolist() == [[0] * 3, [255] * 3]


@pytest.mark.parametrize(
    ("options", "um_per_px"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 230, "PhysicalSizeXUnit": "nm"}}, 0.23),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.23, "PhysicalSizeXUnit": "µm"}}, 0.23),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, 0.25),
        ({"resolution": (50800, 50800), "resolutionunit": "INCH"}, 0.5),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({}, None),
    ],
)
def test_resolution_comes_from_metadata(tmp_path, options, um_per_px):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, **options)
    assert describe(tmp_path / "a.tif").um_per_px == um_per_px


def test_scenes_are_not_taken_for_planes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for scene in STACK:
            writer.write(scene)
    with pytest.raises(ImageError, match="2 scenes"):
        describe(tmp_path / "a.ome.tif")


def test_a_scanners_format_is_read_through_openslide(tmp_path):
    pytest.importorskip("openslide")
    description = "Aperio Image Library\n210x150|MPP = 0.2527"
    tifffile.imwrite(tmp_path / "a.svs", PICTURE, tile=(64, 64), description=description, metadata=None)
    described = describe(tmp_path / "a.svs")
    assert (described.size, described.um_per_px, described.streamed) == ((210, 150), 0.2527, True)
    assert np.array_equal(read_region(tmp_path / "a.svs", 50, 70, 100, 60)[0], PICTURE[70:130, 50:150])
