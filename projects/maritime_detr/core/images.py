"""Reads any image as the upright 8-bit BGR array that the models take."""

import os
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from . import jpeg
from .bit_depth import to_8_bits
from .errors import InputError, first_line
from .files import atomic_write
from .resize import rescale

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"})
DRAWING_MARK = b"drawn by maritime-detr"
MOST_PIXELS = 2**30
"""The most pixels in one image. It is OpenCV's limit, and takes 3.2 GB."""

_JFIF_HEADER = 20  # bytes
_MOST_JPEG_SIDE = 65_500
_END_MARKS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a whole JPEG and a whole PNG
_MOST_PADDING = 4096  # cameras fill the last block with zeros
_MOST_TEXT = 2**26  # bytes of metadata in a PNG; Pillow's own limit is 1 MB
_PILLOWS_LIMITS = threading.Lock()
# By EXIF orientation: whether to mirror, and then how many quarter turns to make to the left.
_TO_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}

ImageLike = str | os.PathLike[str] | np.ndarray | Image.Image


class UnreadableImage(InputError):
    """A file that gives no pixels. `cause` says why, without the file's name."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        return "cannot read {}: {}".format(*self.args)


class Photo(NamedTuple):
    """An upright BGR picture. If part of it is wrong or missing, `fault` says why."""

    image: np.ndarray
    fault: str = ""


def is_image(path: Path) -> bool:
    """Returns whether the name is an image's. Hidden files, such as macOS's `._` ones, are not."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def files_under(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Yields the files at any depth in order, through links and except in hidden folders.

    Args:
        on_error: Gets the error of each folder that cannot be listed.
    """
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files))


@contextmanager
def open_header(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Opens an image without decoding it, under our limits on size in place of Pillow's.

    Raises:
        OSError: The header cannot be read.
        UnreadableImage: The image has more than `MOST_PIXELS`.
    """
    with _PILLOWS_LIMITS:
        limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, _MOST_TEXT
        try:
            image = Image.open(path)
        except ValueError as error:
            raise OSError(first_line(error)) from error
        finally:
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = limits
    with image:
        if image.width * image.height > MOST_PIXELS:
            raise UnreadableImage(
                path,
                f"it is {image.width}x{image.height}, over the limit of "
                f"{MOST_PIXELS // 10**6:,} megapixels; cut it into parts",
            )
        yield image


def _orientation(image: Image.Image) -> int:
    """Returns the EXIF orientation, or 1 if there is none that can be read."""
    with suppress(SyntaxError, ValueError, TypeError, struct.error):
        # PNG's own getexif() would decode the pixels.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    return 1


def read_size(path: Path) -> tuple[int, int]:
    """Returns the upright height and width. Only a file that lacks its end marker is decoded."""
    with suppress(OSError), open_header(path) as image:  # decoding will name the cause
        width, height = image.size
        with path.open("rb", buffering=0) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_PADDING))
            if file.read().rstrip(b"\0").endswith(_END_MARKS):
                return (width, height) if _orientation(image) in (5, 6, 7, 8) else (height, width)
    height, width = read_image(path).shape[:2]
    return height, width


def is_stack(path: str | os.PathLike[str]) -> bool:
    """Returns whether a file holds several pictures, not counting previews and masks."""
    with suppress(Exception), open_header(path) as image:
        if image.format != "MPO" and getattr(image, "is_animated", False):
            first = image.size, image.mode
            for page in count(1):
                image.seek(page)  # it fails in many ways past the last picture
                if (image.size, image.mode) == first or image.width > first[0][0]:
                    return True
    return False


def _plain_bgr(pixels: np.ndarray) -> np.ndarray:
    """Converts one channel or three, of any depth, to 8-bit BGR."""
    pixels = np.ascontiguousarray(to_8_bits(pixels))
    return pixels if pixels.shape[2:] == (3,) else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)


def _read_jpeg(path: str | os.PathLike[str], data: bytes) -> Photo:
    with open_header(path) as header:
        mirrored, turns = _TO_UPRIGHT.get(_orientation(header), (0, 0))
    image, fault = jpeg.decode_jpeg(data)
    image = cv2.flip(image, 1) if mirrored else image
    return Photo(cv2.rotate(image, 3 - turns) if turns else image, fault)


def read_photo(path: str | os.PathLike[str]) -> Photo:
    """Decodes a file as far as it goes, and applies its EXIF rotation.

    Raises:
        UnreadableImage: Nothing of it can be decoded.
    """
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(path, str(error.strerror)) from error
    if data.startswith(jpeg.START):
        with suppress(OSError, ValueError):  # OpenCV reads some rarer kinds
            return _read_jpeg(path, data)
    with suppress(cv2.error):
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        if (image := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is not None:
            return Photo(_plain_bgr(image))
    with suppress(OSError), open_header(path):
        pass  # it refuses a size that OpenCV refuses
    if data[4:8] == b"ftyp":
        raise UnreadableImage(path, "it is HEIC or a like format, which is not read; export a JPEG")
    raise UnreadableImage(path, "it is not an image, or is damaged or cut short")


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Decodes a file and applies its EXIF rotation. It refuses a cut file and warns of damage."""
    image, fault = read_photo(path)
    if fault == jpeg.CUT_SHORT:
        raise UnreadableImage(path, fault)
    if fault:
        warnings.warn(f"{path} is damaged; part of its picture is wrong or missing", stacklevel=2)
    return image


def write_drawing(path: Path, image: np.ndarray) -> None:
    """Saves a BGR array as a JPEG, with a mark that `is_drawing` recognises."""
    image = rescale(image, min(1, _MOST_JPEG_SIDE / max(image.shape)))
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
    comment = b"\xff\xfe" + (2 + len(DRAWING_MARK)).to_bytes(2, "big") + DRAWING_MARK
    with atomic_write(path) as file:
        file.write(data[:_JFIF_HEADER] + comment + data[_JFIF_HEADER:])


def is_drawing(path: Path) -> bool:
    """Returns whether we wrote this file, and so may replace it."""
    with path.open("rb") as file:
        return DRAWING_MARK in file.read(2048)


def as_bgr(image: ImageLike) -> np.ndarray:
    """Converts a path, a PIL image, or a grey, BGR or BGRA array to (H, W, 3) uint8."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):  # deep grey, which convert() would clip
            values = np.asarray(upright)
            fits = upright.mode != "F" and 0 <= values.min() <= values.max() < 2**16
            return _plain_bgr(values.astype(np.uint16) if fits else values)
        return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)
    if not isinstance(image, np.ndarray):
        raise InputError(f"an image is a path, a BGR array or a PIL image, not {type(image)}")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image array must be uint8 or uint16, not {image.dtype}")
    pixels = image[..., None] if image.ndim == 2 else image
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise InputError(f"an image array is (H, W), (H, W, 3) or (H, W, 4), not {image.shape}")
    return _plain_bgr(pixels[..., :3])
