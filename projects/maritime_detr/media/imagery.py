"""Works out whether a frame is a colour or a thermal picture: by its file, or else its pixels."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from ..core.imagery import Imagery, imagery_of
from ..core.images import UnreadableImage, open_header
from .frame import Frame, Source
from .xmp import read_xmp

_EITHER: tuple[Imagery, ...] = ("colour", "thermal")
_NAMES: dict[Imagery, re.Pattern[str]] = {  # DJI's and Autel's
    "thermal": re.compile(r"DJI_[\d_]+_[TR][-._ ]|IRX_\d{4}", re.I),
    "colour": re.compile(r"DJI_[\d_]+_[WZV][-._ ]|MAX_\d{4}", re.I),
}
_DJI_CAMERAS: dict[str, Imagery] = {
    "InfraredCamera": "thermal",
    "WideCamera": "colour",
    "ZoomCamera": "colour",
}
# The sizes that only thermal sensors have, and the largest picture that is made from one of them.
_SENSORS = {(640, 512), (384, 288), (336, 256), (320, 256), (256, 192), (160, 120)}
_MOST_THERMAL_PIXELS = 1920 * 1200
# Most of a false-colour picture is vivid, in many hues. Water that is as vivid has one.
_VIVID, _LEAST_VIVID_SHARE, _LEAST_HUES_DEG = 150, 0.5, 25
# In a pale palette, colour follows brightness alone. Brightness spans the second figure times
# what that leaves unexplained, which on water it seldom does.
_LEAST_CONTRAST, _LEAST_CLEANNESS = 60, 55
_LEAST_NEUTRAL_SHARE = 0.4  # of a split screen, or of a grey picture whose hot spots are tinted


class Verdict(NamedTuple):
    """What a frame is.

    Attributes:
        kinds: Both, if that cannot be told.
        why: The evidence, as a clause.
    """

    kinds: tuple[Imagery, ...]
    why: str


def stated_imagery(source: Source) -> Verdict | None:
    """Returns what a photo's metadata says, if it does."""
    if source.moves:
        return None
    with suppress(OSError, UnreadableImage), open_header(source.origin) as image:
        xmp, segments = read_xmp(image), getattr(image, "applist", ())
        if kind := _DJI_CAMERAS.get(xmp.get("dji:ImageSource", "")):
            return Verdict((kind,), "its metadata says so")
        radiometric = any(data.startswith(b"FLIR\0") for _, data in segments)
        if radiometric or xmp.get("pix4d:BandName", "").upper() == "LWIR":
            return Verdict(("thermal",), "its metadata says so")
        if image.mode.startswith(("I", "F")):  # a monochrome camera may write 16 bits too
            sure = image.mode == "F" or image.width * image.height <= math.prod(max(_SENSORS))
            return Verdict(("thermal",) if sure else _EITHER, "it holds raw measurements")
    return None


def is_false_colour(frame: Frame) -> bool:
    """Returns whether a picture looks as if a palette, such as ironbow, had coloured it."""
    hue, saturation, _ = cv2.cvtColor(frame.thumbnail, cv2.COLOR_BGR2HSV_FULL)[::3, ::3].T
    if (vivid := saturation >= _VIVID).mean() < _LEAST_VIVID_SHARE:
        return False
    hues = np.exp(2j * np.pi / 256 * hue[vivid])
    low, high = np.percentile(np.angle(hues * hues.mean().conjugate(), deg=True), (2, 98))
    return bool(high - low >= _LEAST_HUES_DEG)


def _is_pale_palette(frame: Frame) -> bool:
    """Returns whether a picture looks tinted, as in sepia, or is pure grey in large part."""
    pixels = cv2.cvtColor(frame.thumbnail[::2, ::2], cv2.COLOR_BGR2YCrCb).reshape(-1, 3)
    brightness, *chroma = pixels.T
    neutral = (chroma[0] == 128) & (chroma[1] == 128) & (brightness > 20) & (brightness < 240)
    if neutral.mean() >= _LEAST_NEUTRAL_SHARE:  # black bars and glare do not count
        return True
    counts = np.bincount(level := brightness.astype(int) // 4).clip(1)
    left = math.hypot(*((c - (np.bincount(level, c) / counts)[level]).std() for c in chroma))
    contrast = np.ptp(np.percentile(brightness, (2, 98)))
    return bool(contrast >= max(_LEAST_CONTRAST, _LEAST_CLEANNESS * left))


def seen_imagery(frame: Frame) -> Verdict:
    """Returns what a frame's name, size and pixels show. Grey may as well be dusk or fog."""
    height, width, _ = frame.image.shape
    large = height * width > _MOST_THERMAL_PIXELS
    for kind, pattern in _NAMES.items():
        if pattern.match(frame.source.relative.name):
            if large and kind == "thermal":
                return Verdict(_EITHER, "it is named as thermal, but is too large")
            return Verdict((kind,), "its name says so")
    if large:
        return Verdict(("colour",), "it is larger than a thermal camera's pictures")
    grey = imagery_of(frame.image) == "thermal"
    if (max(height, width), min(height, width)) in _SENSORS:
        if grey:
            return Verdict(("thermal",), "it is grey, and of a thermal sensor's size")
        return Verdict(_EITHER, "it is of a thermal sensor's size")
    if grey or is_false_colour(frame):
        return Verdict(_EITHER, "it is grey" if grey else "its colours look false")
    if _is_pale_palette(frame):
        return Verdict(_EITHER, "it looks tinted, or is partly grey")
    return Verdict(("colour",), "it is in natural colours")
