"""Any image that a user has, as the upright 8-bit BGR array that the models take."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from .errors import InputError
from .files import atomic_write

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"})
DRAWING_MARK = b"drawn by maritime-detr"
_JFIF_HEADER = 20  # bytes

ImageLike = str | os.PathLike[str] | np.ndarray | Image.Image


def is_image(path: Path) -> bool:
    """Whether the name is an image's. Hidden files, such as macOS's `._` copies, are not."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def files_under(folder: Path) -> Iterator[Path]:
    """The files at any depth, in order, through links and except in hidden folders."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files))


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Decodes a file and applies its EXIF rotation."""
    try:
        data = np.fromfile(path, np.uint8)
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"cannot read {path}: it is not an image, or is cut short")
    return image


def write_drawing(path: Path, image: np.ndarray) -> None:
    """Saves a BGR array as a JPEG that `is_drawing` will know."""
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
    comment = b"\xff\xfe" + (2 + len(DRAWING_MARK)).to_bytes(2, "big") + DRAWING_MARK
    with atomic_write(path) as file:
        file.write(jpeg[:_JFIF_HEADER] + comment + jpeg[_JFIF_HEADER:])


def is_drawing(path: Path) -> bool:
    """Whether we wrote this file, and so may replace it."""
    with path.open("rb") as file:
        return DRAWING_MARK in file.read(2048)


def as_bgr(image: ImageLike) -> np.ndarray:
    """(H, W, 3) uint8 from a path, a PIL image, or a grey, BGR or BGRA array of 8 or 16 bits."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # 16-bit grey, which convert() would clip
            return as_bgr(np.asarray(upright).astype(np.uint16))
        return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)
    if not isinstance(image, np.ndarray):
        raise InputError(f"an image is a path, a BGR array or a PIL image, not {type(image)}")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image array must be uint8 or uint16, not {image.dtype}")
    pixels = image[..., None] if image.ndim == 2 else image
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise InputError(f"an image array is (H, W), (H, W, 3) or (H, W, 4), not {image.shape}")
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    return np.ascontiguousarray(pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3])
