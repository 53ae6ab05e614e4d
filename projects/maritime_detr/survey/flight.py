"""A flight's frames in order, each with its time and its telemetry."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.defaults import RECONNECT_S
from ..core.errors import InputError, some_of
from ..core.images import is_image
from ..labels.folders import Finder
from ..media.feed import feed
from ..media.live import LiveStream, is_address
from ..media.sources import Source, footage_in
from .camera import offset_between
from .contacts import Moment
from .fix import Fix, fix_at
from .telemetry import read_telemetry
from .telemetry.photo import read_photo
from .telemetry.seadronessee import read_seadronessee
from .telemetry.subtitles import read_subtitles

_MOST_APART_M = 100  # a log that is further from a photo's own position is of another moment


class Shot(NamedTuple):
    """A BGR frame."""

    image: np.ndarray
    moment: Moment
    fix: Fix | None


def _naturally(path: Path) -> list[int | str]:
    """A key that puts 9.jpg before 10.jpg."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))
    ]


def _wall_s(fix: Fix) -> float | None:
    """The clock's reading in seconds, whatever its zone."""
    return (fix.clock.replace(tzinfo=None) - fix.clock.min).total_seconds() if fix.clock else None


def _subtitles_of(video: Path, gps_order: str | None) -> list[Fix]:
    if beside := Finder().find(video.parent, [f"{video.stem}.srt"]):
        return read_telemetry(beside, gps_order)
    return read_subtitles(video, gps_order)


class Flight:
    """A video, a photo, a folder of photos or an RTSP address.

    Args:
        telemetry: Subtitles, a CSV log or SeaDronesSee's labels. By default a video has the
            subtitles beside it or in it, and photos have their own.
        log_offset_s: The log's time less the video's, or its clock less the photos'.
        fps: Says that photos are consecutive frames, so many a second.
        notify: Is told what was skipped, and when a stream is lost and back.

    Attributes:
        notes: What was assumed or left out, for the report.
        skipped: The files that could not be read, or not to their end.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        telemetry: str | os.PathLike[str] | None = None,
        log_offset_s: float | None = None,
        fps: float | None = None,
        gps_order: str | None = None,
        reconnect_s: float = RECONNECT_S,
        notify: Callable[[str], None] = lambda text: print(text, file=sys.stderr),
    ) -> None:
        self._offset_s, self._notify = log_offset_s or 0.0, notify
        self.stream = LiveStream(str(name), reconnect_s, notify) if is_address(name) else None
        self.skipped: list[Source] = []
        self._photos: dict[Path, Fix] = {}
        whole = Source(str(name) if self.stream else Path(name), Path())
        self.name, self._sources = str(whole), [whole]
        by_name = str(telemetry).lower().endswith(".json")
        if not (self.stream or os.path.exists(name)):
            raise InputError(f"no video, photo or folder at {Source(str(name), Path())}")
        if self.stream and telemetry:
            raise InputError("a file of telemetry cannot say where a live stream is now")
        if whole.moves and (by_name or fps):
            raise InputError("--fps and SeaDronesSee's labels are for photos, not for a video")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            self._fixes = read_telemetry(telemetry, gps_order) if telemetry else []
            if not whole.moves:
                named = read_seadronessee(Path(telemetry)) if telemetry and by_name else None
                self._read_photos(self._photos_at(Path(name)), named, fps)
            elif not (telemetry or self.stream):
                self._fixes = _subtitles_of(Path(name), gps_order)
        self.notes = [str(each.message) for each in caught if each.category is UserWarning]
        has_own_timing = by_name or (whole.moves and str(telemetry).lower().endswith(".srt"))
        if telemetry and log_offset_s is None and not has_own_timing:
            assumed = "the photos' clock is taken to be the log's"
            if whole.moves or fps:
                assumed = f"the log is taken to start with the {'first photo' if fps else 'video'}"
            self.notes.append(f"{assumed}; if not, give --log-offset")

    def _photos_at(self, path: Path) -> list[Path]:
        footage = footage_in(path) if path.is_dir() else [path]
        photos, others = [*filter(is_image, footage)], [p for p in footage if not is_image(p)]
        if not photos:
            hint = f"; name one video, such as {others[0]}" if others and path.is_dir() else ""
            raise InputError(f"{path} holds no photo{hint}")
        if others:
            warnings.warn(f"not surveyed; give each its own run: {some_of(others)}", stacklevel=3)
        return sorted(photos, key=_naturally)

    def _read_photos(
        self, paths: list[Path], named: dict[str, Fix] | None, fps: float | None
    ) -> None:
        if self._fixes and named is None and not fps and not self._fixes[0].clock:
            raise InputError(
                "photos are matched to a log by their clock, and this log has no dates"
            )
        unmatched = []
        for index, path in enumerate(paths):
            fix, logged = Fix(), None
            with suppress(InputError):  # it is named when it is decoded
                fix = read_photo(path)
            if named is not None:
                logged = named.get(path.stem)
            elif self._fixes and fps:
                logged = fix_at(self._fixes, index / fps + self._offset_s)
            elif self._fixes and fix.clock:
                logged = fix_at(self._fixes, self._log_time_s(fix))
            if logged and not _far_apart(fix, logged):
                fix = _overlaid(fix, logged)
            elif self._fixes:
                unmatched.append(path.name)
            self._photos[path] = fix._replace(time_s=index / fps if fps else _wall_s(fix))
        if unmatched:
            warnings.warn(
                f"the log is not used for {len(unmatched)} of {len(paths)} photos, as it has no "
                f"record of them within {_MOST_APART_M} m of their own: {some_of(unmatched)}",
                stacklevel=3,
            )
        times = [fix.time_s for fix in self._photos.values()]
        start_s = min((each for each in times if each is not None), default=0)
        for path, time_s in zip(paths, times, strict=True):
            self._photos[path] = self._photos[path]._replace(time_s=time_s and time_s - start_s)
        paths = sorted(
            paths, key=lambda p: (self._photos[p].time_s is None, self._photos[p].time_s)
        )
        self._sources = [Source(path, Path()) for path in paths]

    def _log_time_s(self, photo: Fix) -> float:
        first = self._fixes[0]
        assert photo.clock and first.clock
        if photo.clock.tzinfo and first.clock.tzinfo:
            since_s = (photo.clock - first.clock).total_seconds()
        else:
            since_s = (_wall_s(photo) or 0) - (_wall_s(first) or 0)
        return (first.time_s or 0) + since_s + self._offset_s

    def __iter__(self) -> Iterator[Shot]:
        sources = feed(self._sources, lambda _: self.stream or (), self._notify, self.skipped)
        with closing(sources):
            for index, (source, frames) in enumerate(sources):
                for image, number, time_s, _ in frames:
                    if time_s is None:
                        fix: Fix | None = self._photos[Path(source.origin)]
                        number, time_s = index, fix and fix.time_s
                    else:
                        fix = fix_at(self._fixes, time_s + self._offset_s)
                    yield Shot(image, Moment(str(source), number, time_s, fix and fix.clock), fix)


def _far_apart(own: Fix, logged: Fix) -> bool:
    placed = own.latitude is not None and logged.latitude is not None
    return placed and abs(offset_between(own, logged)) > _MOST_APART_M


def _overlaid(own: Fix, logged: Fix) -> Fix:
    """A photo's fix, with what a log says in place of its own."""
    stated = {name: value for name, value in logged._asdict().items() if value is not None}
    # Looking down, a gimbal may add 180° to both its heading and its roll, so they go together.
    if logged.yaw_deg is not None:
        stated["roll_deg"] = logged.roll_deg
    elif own.yaw_deg is not None:
        stated["roll_deg"] = own.roll_deg
    return own._replace(**stated)
