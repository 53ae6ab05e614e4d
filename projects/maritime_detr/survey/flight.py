"""A sortie: its videos and photos in the order taken, or a stream, and each frame's telemetry."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dateutil import tz

from ..core.defaults import RECONNECT_S
from ..core.errors import InputError, some_of
from ..core.events import Hint, Notice
from ..core.files import fingerprint
from ..core.sockets import endpoint_of
from ..media.frame import Frame, Source
from ..media.recorder import recorded_at
from ..media.sources import find_sources
from .fix import Fix
from .look import CONSECUTIVE_PHOTOS, PHOTOS, Moment
from .setup import Setup
from .telemetry.alignment import seconds_between
from .telemetry.conventions import Ids
from .telemetry.recorded import Reading, RecordedTelemetry

if TYPE_CHECKING:
    from .telemetry.live import LiveTelemetry

_NOT_LIVE = (
    "the stream has no telemetry; give MAVLink with --telemetry udp://HOST:PORT, or place the "
    "contacts afterwards by surveying its recording with the flight's log"
)
_LATENCY_ERROR = 0.25  # as a share of it, beside the usual error of timing
_MOST_LATENCY_S = 15.0
_FALLBACKS = {"pitch_deg": "--pitch", "yaw_deg": "--heading", "height_m": "--height"}

Name = str | os.PathLike[str]


def _names(names: Name | Iterable[Name] | None) -> list[Name]:
    return [names] if isinstance(names, str | os.PathLike) else list(names or ())


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name, re.I):
        minutes = 60 * int(offset[2]) + int(offset[3] or 0)
        return tz.tzoffset(None, 60 * int(f"{offset[1]}{minutes}"))
    if name.upper() in ("Z", "UTC", "GMT"):
        return tz.UTC
    if re.fullmatch(r"[A-Za-z_]+(/[A-Za-z_-]+)+", name) and (zone := tz.gettz(name)):
        return zone
    raise InputError(f"a time zone is such as Europe/Berlin, +02:00 or UTC, not {name!r}")


def _recorded_utc(frame: Frame) -> datetime | None:
    """Returns when a frame of one of our recordings had arrived."""
    began = recorded_at(frame.source.origin) if frame.source.kind == "video" else None
    return began and began + timedelta(seconds=frame.time_s or 0)


class Flight:
    """Any number of videos, photos and folders, or one live stream.

    Args:
        telemetry: A log or several, a video's subtitles, or SeaDronesSee's labels. A video also
            has the subtitles beside it or in it, and photos have their own. For a stream it is
            the `udp://HOST:PORT` that MAVLink is sent to.
        log_offset_s: The telemetry's time less the video's, or its clock less the photos'.
        fps: Says that the photos are consecutive frames, so many a second.
        columns: For a log whose headers are not known, the header of each of our names.
        timezone: Of the clocks that state none, such as "Europe/Berlin". Times are given in it.
        latency_s: How long a live picture takes from the camera to this computer.
        aircraft: Its MAVLink system id, where there are several; likewise the numbers of the
            `gimbal` and the `camera`.
    """

    def __init__(
        self,
        name: Name | Iterable[Name],
        telemetry: Name | Iterable[Name] | None = None,
        log_offset_s: float | None = None,
        fps: float | None = None,
        gps_order: str | None = None,
        reconnect_s: float = RECONNECT_S,
        columns: Mapping[str, str] | None = None,
        timezone: str | None = None,
        latency_s: float | None = None,
        aircraft: int | None = None,
        gimbal: int | None = None,
        camera: int | None = None,
    ) -> None:
        self.sources, self.remarks = find_sources(_names(name))
        self.live = any(source.kind == "stream" for source in self.sources)
        self.name = str(self.sources[0]) if self.live else some_of(map(os.fspath, _names(name)))
        self.reconnect_s, self._timezone = reconnect_s, timezone
        given, self.mavlink = [os.fspath(each) for each in _names(telemetry)], None
        if any(re.match(r"\w+://|(udp|tcp)\w*:", each, re.I) for each in given):
            if given[1:]:
                raise InputError("live telemetry is the only --telemetry of its survey")
            self.mavlink = endpoint_of(given.pop(), ["udp"], "live telemetry")
        how = log_offset_s, fps, gps_order, columns, _zone(timezone), latency_s
        self.reading = Reading(tuple(map(Path, given)), *how, Ids(aircraft, gimbal, camera))
        self._refuse_what_cannot_be_honoured()

    def _refuse_what_cannot_be_honoured(self) -> None:
        how, kinds = self.reading, [source.kind for source in self.sources]
        videos, photos = kinds.count("video"), kinds.count("photo")
        suffixes = {path.suffix.lower() for path in how.logs}
        recorded = any(recorded_at(source.origin) for source in self.sources)
        for refused, why in [
            (self.live and how.logs, "a file of telemetry cannot say where a live stream is now"),
            (self.mavlink and not self.live, "live telemetry needs a live stream; give a .tlog"),
            (self.live and how.gps_order, "--gps-order is for subtitles, which a stream lacks"),
            (
                how.latency_s is not None
                and not (self.live or (recorded and how.offset_s is None)),
                "--latency is for a live stream, or for its recording without --log-offset",
            ),
            (
                not 0 <= (how.latency_s or 0) <= _MOST_LATENCY_S,
                f"--latency is in seconds, from 0 to {_MOST_LATENCY_S:g}",
            ),
            (
                how.ids != Ids() and not (self.mavlink or ".tlog" in suffixes),
                "--aircraft, --gimbal and --camera need MAVLink in --telemetry",
            ),
            (how.fps and not photos, "--fps is for photos, not for a video"),
            (".json" in suffixes and videos, "SeaDronesSee's labels are for photos, not a video"),
            (
                how.logs[1:] and suffixes & {".json", ".srt"},
                "only logs can be given several at once",
            ),
            (
                ".srt" in suffixes and videos > 1,
                "subtitles belong to one video; put each beside its own, under the same name",
            ),
            (how.columns and suffixes <= {".json", ".srt"}, "--columns needs a log in --telemetry"),
            (
                how.offset_s is not None and not videos and suffixes <= {".json"},
                "--log-offset needs a log in --telemetry, or a video with subtitles",
            ),
            (
                how.offset_s is not None and videos + bool(photos and how.logs) > 1,
                "--log-offset is for one video, or for photos alone; survey the others apart",
            ),
        ]:
            if refused:
                raise InputError(why)

    @property
    def settings(self) -> dict[str, Any]:
        """How its telemetry is read, in JSON's types."""
        how = self.reading
        return {
            "telemetry": {str(path): fingerprint(path) for path in how.logs},
            "log_offset_s": how.offset_s,
            "fps": how.fps,
            "gps_order": how.gps_order,
            "columns": how.columns and dict(how.columns),
            "timezone": self._timezone,
        } | ({} if self.live else self.link)

    @property
    def link(self) -> dict[str, Any]:
        """The settings that a live survey may change when it resumes."""
        mavlink = self.mavlink and str(self.mavlink)
        return {
            "mavlink": mavlink,
            "latency_s": self.reading.latency_s,
        } | self.reading.ids._asdict()


class Sortie:
    """A flight with its telemetry read, which says when and where each frame was taken.

    Attributes:
        sources: By their clocks, and then those that have none in the order named.
        probed: What `probe` says of each video.
        unused: The options that telemetry has so far overruled.
    """

    def __init__(self, flight: Flight, setup: Setup) -> None:
        self._flight, self._setup, self.unused = flight, setup, set[str]()
        self._has_video = any(source.moves for source in flight.sources)
        telemetry = RecordedTelemetry(
            flight.sources, flight.reading, setup.mount, setup.errors.sync_s
        )
        self._telemetry, self.remarks = telemetry, [*flight.remarks, *telemetry.remarks]
        self.probed = telemetry.probed
        self._live: LiveTelemetry | None = None
        if flight.reading.ids.gimbal and setup.mount == "airframe":
            raise InputError("--gimbal is not for --mount airframe, which has none")
        self.settings = flight.settings | asdict(setup) | {"errors": setup.errors._asdict()}
        clocks = {} if flight.reading.fps else telemetry.clocks
        first = next(iter(clocks.values()), datetime.min)
        times = {source: seconds_between(first, clock) for source, clock in clocks.items()}
        self.sources = sorted(flight.sources, key=lambda s: (s not in times, times.get(s, 0)))
        photos = [source for source in self.sources if not source.moves]
        start_s = min((times[photo] for photo in photos if photo in times), default=0)
        self._photos: dict[Source, tuple[int, float | None]] = {
            photo: (index, times[photo] - start_s if photo in times else None)
            for index, photo in enumerate(photos)
        }
        if fps := flight.reading.fps:
            self._photos = {photo: (index, index / fps) for index, photo in enumerate(photos)}

    @contextmanager
    def listening(self, record: Path) -> Iterator[None]:
        """Receives any live telemetry meanwhile, and records it in that folder."""
        if not (where := self._flight.mavlink):
            yield
            return
        from .telemetry.live import LiveTelemetry  # pymavlink is slow to import

        how, setup = self._flight.reading, self._setup
        sync_s = math.hypot(setup.errors.sync_s, _LATENCY_ERROR * how.delay_s)
        self._live = LiveTelemetry(where, setup.mount, how.ids, how.delay_s, sync_s, record)
        with closing(self._live):
            yield

    def news(self) -> Iterable[Notice | Hint]:
        """Returns what live telemetry has had to tell since the last call."""
        return self._live.news() if self._live else ()

    def at(self, frame: Frame) -> tuple[Moment, Fix | None]:
        """Returns a frame's moment, on the photos' reel, and its fix with the setup applied."""
        fix, how = (self._live or self._telemetry).at(frame), self._flight.reading
        clock, zone = fix.clock if fix else None, how.zone
        if not clock and (arrived := frame.utc or _recorded_utc(frame)):
            clock = arrived - timedelta(seconds=how.delay_s)
        clock = clock.astimezone(zone) if clock and zone else clock
        number, time_s = self._photos.get(frame.source) or (frame.number, frame.time_s)
        reel = CONSECUTIVE_PHOTOS if self._flight.reading.fps else PHOTOS
        moment = Moment(str(frame.source), number, time_s, clock, reel)
        if fix is None:
            return moment, Fix(problem=_NOT_LIVE) if self._flight.live else None
        sides = frame.image.shape[0], frame.image.shape[1] * frame.pixel_aspect
        setup, widest_deg = self._setup, self._telemetry.widest_deg.get(frame.source)
        if self._has_video and not frame.source.moves and (fix.fov_deg or fix.lens):
            setup = replace(setup, fov_deg=None)  # it is the video's, whose mode may crop
        for name, option in _FALLBACKS.items():
            fixed = setup.mount == "airframe" and name != "height_m"
            if getattr(setup, name) is not None and getattr(fix, name) is not None and not fixed:
                self.unused.add(option)
        if setup.fov_deg is not None and fix.fov_is_sure and fix.fov_deg:
            self.unused.add("--fov")
        return moment, setup.complete(fix, max(sides) / min(sides), widest_deg)
