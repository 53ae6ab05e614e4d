"""A source of footage, and one picture from it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from ..core.addresses import without_secrets
from ..core.events import Hint, Loss, Notice
from ..core.imagery import Imagery
from ..core.resize import rescale

DEFAULT_RATE = Fraction(25)
_THUMBNAIL_PX = 192


class Source(NamedTuple):
    """A photo, a video or a stream. As text it is safe to print and to store.

    Attributes:
        origin: A file's path, or a stream's address, SDP file or device.
        relative: The file's path under the folder that the user named, or else its bare name.
    """

    origin: Path | str
    kind: Literal["photo", "video", "stream"]
    relative: Path

    @property
    def moves(self) -> bool:
        """Whether it is a video or a stream."""
        return self.kind != "photo"

    def __str__(self) -> str:
        name = str(self.origin)
        return without_secrets(name) if self.kind == "stream" and "://" in name else name


class Stamp(NamedTuple):
    """Where a frame can be found again: its timestamp in its video, or in a stream's recording."""

    seconds: float
    recording: str | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright BGR picture. A photo is frame 0 and has no time.

    Attributes:
        number: Counted from 0 in its source. Frames that were lost or dropped leave gaps.
        time_s: Since the start of the video, whether or not its first frames could be read. It
            always rises.
        rate: Frames a second, as the video states it.
        utc: When a stream's frame arrived.
        damaged: Part of the picture may be wrong or missing. A `Loss` covers it.
        spliced: The file's timestamps broke off before this frame, so `time_s` may not be the
            time since the recording began.
        pixel_aspect: The width of one of the upright picture's pixels over its height.
        imagery: The kinds of picture that it may be, if the choice of a model depends on that.
        arrival_s: `utc` by `time.monotonic`, which nobody can set.
        late_s: How much longer a stream's frame was on its way than is usual for its link.
        passed: How many frames just before it were passed over on purpose.
    """

    image: np.ndarray
    source: Source
    number: int = 0
    time_s: float | None = None
    rate: Fraction = DEFAULT_RATE
    utc: datetime | None = None
    damaged: bool = False
    spliced: bool = False
    pixel_aspect: float = 1.0
    imagery: tuple[Imagery, ...] = ()
    arrival_s: float = 0.0
    late_s: float = 0.0
    stamp: Stamp | None = None
    passed: int = 0

    @property
    def since_s(self) -> float | None:
        """The time of the first frame that it stands for, with those that were passed over."""
        return self.time_s and max(0.0, round(self.time_s - self.passed / self.rate, 6))

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """A small copy, for whatever looks at the picture as a whole."""
        # Four pixels stand for each of its own, since reading them all takes four times as long.
        scale = min(1, 2 * _THUMBNAIL_PX / max(self.image.shape))
        size = [max(1, round(side * scale)) for side in self.image.shape[1::-1]]
        sampled = cv2.resize(self.image, size, interpolation=cv2.INTER_NEAREST)
        return rescale(sampled, min(1, _THUMBNAIL_PX / max(size)))


class Decoded(NamedTuple):
    """A video's frame that may not be wanted, so its pixels are converted only on request.

    Attributes:
        passed: How many frames just before it were not even decoded.
        size: The bytes that it holds.
        convert: Makes the `Frame`.
        around: Returns its picture, of which only the pixels within a distance of some (N, 2)
            points are sure to be set.
    """

    source: Source
    number: int
    time_s: float
    damaged: bool
    passed: int
    size: int
    convert: Callable[[], Frame]
    around: Callable[[np.ndarray, float], np.ndarray]


class Finished(NamedTuple):
    """Follows the last frame and loss of a source."""

    source: Source


Event = Frame | Decoded | Loss | Notice | Hint | Finished
"""What reading a source yields."""
