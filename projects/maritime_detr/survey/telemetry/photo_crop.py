"""Allows for a photo that is smaller than its EXIF says: it was resized, or else cropped."""

import io
import math
from contextlib import suppress
from itertools import product

import cv2
import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from ..fix import Fix, Lens

_COMPARED_PX = 64  # along the longer side
_LEAST_DETAIL, _LEAST_CORRELATION = 0.3, 0.8  # the first is in grey levels
_UNKNOWN_FOV_DEG = 90.0


def _detail(image: Image.Image, size_wh: tuple[int, int]) -> np.ndarray:
    """Returns a small copy without its gradients, which a crop would share with the whole."""
    grey = np.asarray(ImageOps.fit(image.convert("F"), size_wh))  # a thumbnail may have bars
    return (grey - cv2.blur(grey, (5, 5)))[3:-3, 3:-3].ravel()


def matches_thumbnail(image: Image.Image) -> bool:
    """Returns whether an opened photo still shows all that its EXIF thumbnail does."""
    with suppress(OSError, SyntaxError, ValueError, LookupError, TypeError):
        tags, scale = image.getexif().get_ifd(IFD.IFD1), _COMPARED_PX / max(image.size)
        data = image.info["exif"].removeprefix(b"Exif\0\0")[tags[Base.JpegIFOffset] :]
        thumbnail = Image.open(io.BytesIO(data[: tags[Base.JpegIFByteCount]]), formats=["JPEG"])
        size_wh = round(scale * image.width), round(scale * image.height)
        image.draft("L", size_wh)
        ours, its = _detail(image, size_wh), _detail(thumbnail, size_wh)
        if min(ours.std(), its.std()) >= _LEAST_DETAIL:
            return bool(np.corrcoef(ours, its)[0, 1] >= _LEAST_CORRELATION)
    return False


def corner_crops(fix: Fix, size_wh: tuple[int, int], smaller: float) -> tuple[Fix, ...]:
    """Returns the fixes that hold if the photo was cut from each corner of the camera's.

    Args:
        smaller: The camera's width over the photo's.
    """
    focal = 0.5 / math.tan(math.radians(fix.fov_deg or _UNKNOWN_FOV_DEG) / 2)
    lens = fix.lens or Lens(focal, focal)
    across, down = ((smaller - 1) / 2 * side / max(size_wh) for side in size_wh)
    x, y = smaller * lens.centre_x, smaller * lens.centre_y
    return tuple(
        fix._replace(zoom=smaller * fix.zoom, lens=lens._replace(centre_x=at_x, centre_y=at_y))
        for at_x, at_y in product((x - across, x + across), (y - down, y + down))
    )
