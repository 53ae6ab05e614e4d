"""Says when and where each frame of a flight was taken."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.defaults import LATENCY_S
from ..core.errors import InputError
from ..core.events import Hint, Notice
from ..media.frame import Frame, Source
from ..media.recorder import recorded_at
from .fix import Fix
from .flight import Flight
from .look import CONSECUTIVE_PHOTOS, PHOTOS, Moment
from .setup import Setup
from .telemetry.alignment import seconds_between
from .telemetry.recorded import RecordedTelemetry

if TYPE_CHECKING:
    from .telemetry.live import LiveTelemetry

_NOT_LIVE = (
    "the stream has no telemetry; give MAVLink with --telemetry udp://HOST:PORT, or place the "
    "contacts afterwards by surveying its recording with the flight's log"
)
_NO_LATENCY = (
    f"the video's latency is taken as {LATENCY_S:g} s, and the errors allow for up to about 1 s; "
    "with a slower link the positions are wrong, so measure it and give --latency"
)
_LATENCY_ERROR = 0.25  # as a share of it, beside the usual error of timing
_FALLBACKS = {"pitch_deg": "--pitch", "yaw_deg": "--heading", "height_m": "--height"}


def _recorded_utc(frame: Frame) -> datetime | None:
    """Returns when a frame of one of our recordings had arrived."""
    began = recorded_at(frame.source.origin) if frame.source.kind == "video" else None
    return began and began + timedelta(seconds=frame.time_s or 0)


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
        if flight.mavlink and flight.reading.latency_s is None:
            self.remarks.append(Notice(_NO_LATENCY, "latency"))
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
