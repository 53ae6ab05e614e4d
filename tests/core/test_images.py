import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from maritime_detr import InputError
from maritime_detr.core.images import as_bgr, open_header, read_photo, read_size

RGB = np.full((32, 48, 3), (20, 60, 120), np.uint8)
RGB[:16, :16] = 250, 120, 10
GREY = RGB[..., 0]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "RGBA"),
        ("a.tif", "RGBA"),
        ("a.tif", "CMYK"),
        ("é a.tiff", "RGB"),
        ("a.webp", "RGB"),
        ("a.bmp", "RGB"),
    ],
)
def test_colour_files_and_pil_images_become_bgr(tmp_path, name, mode):
    Image.fromarray(RGB).convert(mode).save(
        tmp_path / name, **({} if "tif" in name else {"quality": 100})
    )
    for image in tmp_path / name, Image.open(tmp_path / name):
        assert np.abs(as_bgr(image).astype(int) - RGB[..., ::-1]).mean() < 3


@pytest.mark.parametrize("pixels", [GREY, GREY.astype(np.uint16) * 257])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_grey_of_8_and_16_bits(tmp_path, pixels, name):
    Image.fromarray(pixels).save(tmp_path / name)
    for image in tmp_path / name, Image.open(tmp_path / name), pixels:
        assert np.array_equal(as_bgr(image), np.dstack([GREY] * 3))


@pytest.mark.parametrize("pixels", [GREY.astype(np.uint16) * 4 + 7000, GREY + np.uint16(29000)])
def test_a_raw_thermal_frame_is_stretched_not_left_blank(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    for image in tmp_path / "a.tif", Image.open(tmp_path / "a.tif"):
        assert np.array_equal(as_bgr(image), np.dstack([(GREY == 250) * 255] * 3))


def test_a_dark_16_bit_photo_stays_dark():
    assert np.array_equal(as_bgr((RGB // 5).astype(np.uint16) * 257), RGB // 5)


def thermal(water, noise, swimmer, side=2):
    """Returns noisy water with a swimmer at (100, 100)."""
    values = np.random.default_rng(0).normal(water, noise, (256, 320))
    values[100 : 100 + side, 100 : 100 + side] = swimmer
    return values


def contrast(image):
    """Returns how far the swimmer lies above the water's brightest pixel."""
    return int(image[100, 100, 0]) - int(image[120:, 20:].max())


@pytest.mark.parametrize("side", [1, 2, 5])
@pytest.mark.parametrize("faulty", [np.s_[5, 5], np.s_[5:7, 5:7], np.s_[:, 5]])
@pytest.mark.parametrize("value", [0, 1, 9000, 16383, 65535])
def test_a_hot_or_dead_pixel_does_not_hide_a_swimmer(side, faulty, value):
    pixels = thermal(7000, 5, 7080, side).astype(np.uint16)
    pixels[faulty] = value
    assert contrast(as_bgr(pixels)) > 25


@pytest.mark.parametrize("gap", [None, np.nan, np.inf, -3.4e38, -9999])
@pytest.mark.filterwarnings("error")
def test_temperatures_as_floats_are_stretched(tmp_path, gap):
    celsius = thermal(-1.0, 0.1, 24).astype(np.float32)
    if gap:
        celsius[:50] = gap
    Image.fromarray(celsius).save(tmp_path / "a.tif")
    for image in tmp_path / "a.tif", Image.fromarray(celsius):
        assert contrast(as_bgr(image)) > 100 and as_bgr(image)[120:].std() > 3


def test_other_depths_are_read(tmp_path):
    assert not as_bgr(Image.fromarray(np.full((4, 4), np.nan, np.float32))).any()
    cv2.imwrite(str(tmp_path / "colour.tif"), RGB / np.float32(255), [259, 1])  # uncompressed
    assert np.array_equal(as_bgr(tmp_path / "colour.tif"), RGB)
    Image.fromarray(thermal(-300, 5, 100).astype(np.int32)).save(tmp_path / "signed.tif")
    for image in tmp_path / "signed.tif", Image.open(tmp_path / "signed.tif"):
        assert contrast(as_bgr(image)) > 100


def noisy_jpeg(path, **options):
    """Saves a JPEG, and returns its bytes and what OpenCV makes of them."""
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    Image.fromarray(noise).save(path, **options)
    return path.read_bytes(), cv2.imread(str(path))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
@pytest.mark.parametrize(
    "quirk",
    [
        lambda data: data,
        lambda data: data[:-2],
        lambda data: data + b"a maker's trailer",
        lambda data: data[:-2] + bytes(300) + data[-2:],
        lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    ],
    ids=["plain", "no end marker", "trailer", "padded", "loose header"],
)
def test_a_whole_jpeg_has_no_fault(tmp_path, capfd, options, quirk):
    data, expected = noisy_jpeg(path := tmp_path / "a.jpg", **options)
    path.write_bytes(quirk(data))
    image, fault = read_photo(path)
    assert not fault and np.array_equal(image, expected) and not capfd.readouterr().err


@pytest.mark.parametrize(
    "fill",
    [bytes(4096), b"\xff" * 4096, *(np.random.default_rng(n).bytes(4096) for n in range(4))],
    ids=range(6),
)
def test_a_damaged_jpeg_is_named_and_read_as_far_as_it_goes(tmp_path, capfd, fill):
    data, expected = noisy_jpeg(path := tmp_path / "a.jpg")
    path.write_bytes(data[:20_000] + fill + data[24_096:])
    image, fault = read_photo(path)
    assert fault == "it is damaged" and np.array_equal(image[:96], expected[:96])
    with pytest.warns(UserWarning, match="a.jpg is damaged"):
        as_bgr(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_as_pillow_turns_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))[..., ::-1]
    assert np.array_equal(as_bgr(path), expected)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_png_with_much_xmp_is_read(tmp_path, compressed):
    info, limit = PngImagePlugin.PngInfo(), PngImagePlugin.MAX_TEXT_CHUNK
    info.add_itxt("XML:com.adobe.xmp", "<x/>" * 500_000, zip=compressed)
    Image.fromarray(RGB).save(path := tmp_path / "a.png", pnginfo=info)
    assert read_size(path) == (32, 48) and np.array_equal(as_bgr(path), RGB[..., ::-1])
    with open_header(path) as image:
        assert len(image.info["XML:com.adobe.xmp"]) == 2_000_000
    assert limit == PngImagePlugin.MAX_TEXT_CHUNK


def test_a_jpegs_header_gives_its_xmp(tmp_path):
    data, _ = noisy_jpeg(path := tmp_path / "a.jpg")
    segment = b"http://ns.adobe.com/xap/1.0/\0<x/>"
    path.write_bytes(data[:20] + struct.pack(">HH", 0xFFE1, 2 + len(segment)) + segment + data[20:])
    with open_header(path) as image:
        assert image.info["xmp"] == b"<x/>"


def claiming(path, width, height):
    """A small PNG whose header states this size."""
    Image.fromarray(GREY).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    return path


@pytest.mark.filterwarnings("error")
def test_the_limit_on_size_is_ours_and_is_named(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    assert read_size(claiming(tmp_path / "a.png", 20_000, 15_000)) == (15_000, 20_000)
    for read in as_bgr, read_size:
        with pytest.raises(InputError, match="40000x30000, over the limit of 1,073 megapixels"):
            read(claiming(tmp_path / "b.png", 40_000, 30_000))
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_exif_rotation_is_applied_everywhere(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise
    Image.fromarray(RGB).save(tmp_path / name, exif=exif)
    assert read_size(tmp_path / name) == (48, 32)
    for image in tmp_path / name, Image.open(tmp_path / name):
        assert as_bgr(image)[4, -4].tolist() == pytest.approx([10, 120, 250], abs=8)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_cut_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    Image.fromarray(np.random.randint(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    for read in as_bgr, read_size:
        with pytest.raises(InputError, match=name):
            read(path)


@pytest.mark.parametrize("image", [RGB / 255, RGB.transpose(2, 0, 1), RGB[:0], None])
def test_other_arrays_are_refused(image):
    with pytest.raises(InputError):
        as_bgr(image)
