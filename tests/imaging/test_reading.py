import io
import struct

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from pollen_lab.core.errors import UserError
from pollen_lab.imaging.header import MAX_PLANES
from pollen_lab.imaging.reading import find_images, image_size, read_image, read_planes, read_shrunk, verified_header
from pollen_lab.imaging.tiles import rescale

RGB = cv2.resize(np.random.default_rng(0).integers(20, 250, (24, 32, 3), np.uint8), (128, 96))
GREY = RGB[..., 0]
STACK = np.stack([cv2.GaussianBlur(RGB, (0, 0), 1.5), RGB, cv2.GaussianBlur(RGB, (0, 0), 3)])


def difference(first, second):
    assert first.shape == second.shape and first.dtype == np.uint8
    return np.abs(first.astype(int) - second).mean()


def encoded(kind, image=RGB, **options):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.fixture
def path(tmp_path):
    """Whatever is written here has a misleading extension and an awkward name."""
    return tmp_path / "Probe [3] é 花粉.JPG"


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "JPEG", "WEBP", "JPEG2000"])
def test_format_is_told_by_content(path, kind):
    path.write_bytes(encoded(kind))
    image = read_image(path)
    assert difference(image, np.array(Image.open(path))) < 0.1
    assert image.flags.writeable and image.flags.c_contiguous
    assert image_size(path) == verified_header(path).size == (128, 96)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [(kind, mode) for kind in ("PNG", "TIFF") for mode in ("1", "L", "LA", "P", "RGBA")]
    + [("JPEG", "L"), ("JPEG", "CMYK"), ("TIFF", "CMYK")],
)
def test_every_colour_mode_gives_the_rgb_picture(path, kind, mode):
    Image.fromarray(RGB).convert(mode).save(path, kind)
    assert difference(read_image(path), np.array(Image.open(path).convert("RGB"))) < 0.1


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.tiff_encode])
@pytest.mark.parametrize("picture", [RGB, GREY])
def test_deep_images_look_like_the_eight_bit_one(path, bits, encode, picture):
    path.write_bytes(encode((picture / 255 * (2**bits - 1)).round().astype(np.uint16)))
    assert difference(read_image(path), np.broadcast_to(np.atleast_3d(picture), RGB.shape)) == 0


@pytest.mark.parametrize("white", [1, 255, 4095, 1 / 64])
def test_float_images_are_scaled(path, white):
    values = (RGB / 255 * white).astype(np.float32)
    values[0, 0] = np.nan
    tifffile.imwrite(path, values, photometric="rgb")
    assert difference(read_image(path), RGB) < 0.1


def test_hot_pixels_do_not_darken_an_image(path):
    values = GREY.astype(np.uint16) * 16
    values[0, 0] = values[40, 40] = 65535
    tifffile.imwrite(path, values)
    assert difference(read_image(path)[..., 0], GREY) < 1


def test_planes_share_one_scale(path):
    tifffile.imwrite(path, np.stack([GREY.astype(np.uint16) * 16, GREY.astype(np.uint16) * 4]))
    bright, dim = read_planes(path)
    assert bright.mean() / dim.mean() == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_moves_pixels_and_points_alike(path, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture = np.zeros_like(RGB)
    picture[8:24, 16:48] = 255
    path.write_bytes(encoded(kind, picture, exif=exif))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded("PNG", picture, exif=exif))))
    assert difference(read_image(path), np.array(expected)) < 1
    assert image_size(path) == expected.size
    corners = verified_header(path).upright_points(np.array([[16, 8], [48, 24]]))
    assert tuple(np.sort(corners, axis=0).ravel()) == expected.getbbox()


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0], [2, 0, 1]])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "jpeg", "rowsperstrip": 64}, {"compression": "jpeg", "tile": (64, 64)}]
)
def test_a_stack_gives_its_sharpest_plane(path, order, options):
    tifffile.imwrite(path, STACK[order], photometric="rgb", **options)
    stored = tifffile.imread(path)
    assert np.array_equal(read_planes(path), stored)
    assert np.array_equal(read_image(path), stored[order.index(1)])


@pytest.mark.parametrize("mode", ["RGB", "YCbCr"])
def test_jpeg_stacks_with_shared_tables(path, mode):
    first, *others = (Image.fromarray(plane).convert(mode) for plane in STACK)
    first.save(path, "TIFF", save_all=True, append_images=others, compression="jpeg", quality=95)
    assert difference(read_planes(path), STACK) < 3


def test_pyramid_levels_and_thumbnails_are_no_planes(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB[::8, ::8])
        for plane in STACK:
            tiff.write(plane, subifds=1)
            tiff.write(plane[::2, ::2], subfiletype=1)
        tiff.write(RGB[::4, ::4], subfiletype=1)
    assert np.array_equal(read_planes(path), STACK)
    assert image_size(path) == (128, 96)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "ZCYX"}},
        {"ome": True, "metadata": {"axes": "ZCYX"}, "photometric": "minisblack"},
        {"photometric": "rgb", "planarconfig": "separate"},
    ],
)
def test_colour_channels_are_no_planes(path, options):
    tifffile.imwrite(path, STACK.transpose(0, 3, 1, 2), **options)
    assert np.array_equal(read_planes(path), STACK)


def test_white_is_zero(path):
    tifffile.imwrite(path, 255 - GREY, photometric="miniswhite")
    assert np.array_equal(read_image(path)[..., 1], GREY)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("picture", [RGB, np.zeros((800, 800, 3), np.uint8)])
def test_sound_jpegs_are_not_called_damaged(path, options, picture):
    path.write_bytes(encoded("JPEG", picture, **options) + b"\0\xff\x01 the camera's notes")
    assert difference(read_image(path), np.array(Image.open(path))) < 0.1


@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 1), ("RGB", 6), ("L", 3), ("CMYK", 1)])
@pytest.mark.parametrize("scale", [0.5, 0.3, 0.2, 0.05])
def test_the_decoder_shrinks_as_rescaling_does(tmp_path, mode, orientation, scale):
    exif, path = Image.Exif(), tmp_path / "a.jpg"
    exif[0x0112] = orientation
    Image.fromarray(cv2.resize(RGB, (640, 484))).convert(mode).save(path, exif=exif, quality=90)
    assert difference(read_shrunk(path, scale), rescale(read_image(path), scale)) < 1
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UserError, match="cut short"):
        read_shrunk(path, scale)


@pytest.mark.parametrize(("kind", "width", "scale"), [("JPEG", 64, 0.6), ("JPEG", 63, 0.2), ("PNG", 64, 0.2)])
def test_what_the_decoder_cannot_shrink_exactly(tmp_path, kind, width, scale):
    Image.fromarray(cv2.resize(RGB, (width, 64))).save(tmp_path / "a.jpg", kind)
    assert read_shrunk(tmp_path / "a.jpg", scale) is None


def test_a_lossless_jpeg_is_not_shrunk_by_the_decoder(tmp_path):
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(RGB, lossless=True))
    assert read_shrunk(tmp_path / "a.jpg", 0.25) is None


def damaged_files():
    jpeg, png, stack = encoded("JPEG"), encoded("PNG"), io.BytesIO()
    with tifffile.TiffWriter(stack) as tiff:
        for plane in STACK:
            tiff.write(plane, compression="jpeg")
    stack.seek(0)
    third_page = tifffile.TiffFile(stack).pages[2].offset
    with_thumbnail = encoded("JPEG", exif=b"Exif\0\0" + encoded("JPEG", RGB[:8, :8]))
    return {
        "empty": b"",
        "text": b"<html>Not found</html>",
        "cut jpeg": jpeg[:-500],
        "cut jpeg with a thumbnail": with_thumbnail[:-500],
        "cut progressive jpeg": encoded("JPEG", progressive=True)[:-500],
        "jpeg ending in zeros": jpeg[:-500] + bytes(500),
        "jpeg wiped inside": jpeg[:1500] + bytes(512) + jpeg[2012:],
        "jpeg overwritten inside": jpeg[:1500] + png[500:2000] + jpeg[3000:],
        "cut png": png[:-500],
        "png overwritten inside": png[:500] + bytes(50) + png[550:],
        "cut bmp": encoded("BMP")[:-500],
        "cut tiff": stack.getvalue()[:-200],
        "tiff cut between pages": stack.getvalue()[:third_page],
        "tiff cut within a page header": stack.getvalue()[: third_page + 20],
        "tiff signature only": stack.getvalue()[:8],
    }


@pytest.mark.parametrize("content", [pytest.param(data, id=name) for name, data in damaged_files().items()])
@pytest.mark.parametrize("read", [read_image, verified_header])
def test_damage_is_named_and_the_file_left_alone(path, content, read):
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"花粉.JPG cannot be read as an image: \w"):
        read(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(path, side):
    bitmap = encoded("BMP")
    path.write_bytes(bitmap[:18] + struct.pack("<ii", side, side) + bitmap[26:])
    with pytest.raises(UserError, match="limit of 150,000,000 pixels"):
        read_image(path)


def test_too_many_planes_are_refused(path):
    tifffile.imwrite(path, np.zeros((MAX_PLANES + 1, 8, 8), np.uint8))
    with pytest.raises(UserError, match=f"limit of {MAX_PLANES} planes"):
        read_image(path)


def test_find_images_passes_over_litter(tmp_path):
    images = ["a/deep/x.tif", "a (1).JPG", "b.png"]
    for name in [*images, "._b.png", "Thumbs.db", "b.json.bak", ".cache/c.jpg", "__MACOSX/b.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in images]


@pytest.mark.realdata
def test_birch_stacks_were_saved_sharpest_first(real_data):
    stacks = find_images(real_data / "birch_stacks")
    assert len(stacks) == 30
    for stack in stacks:
        assert any(np.array_equal(read_image(stack), plane) for plane in read_planes(stack)[:2])
