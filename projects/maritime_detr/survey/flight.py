"""The footage and the telemetry that a user names for one survey."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from pathlib import Path
from typing import Any

from dateutil import tz

from ..core.defaults import RECONNECT_S
from ..core.errors import InputError, some_of
from ..core.files import fingerprint
from ..core.sockets import endpoint_of
from ..media.recorder import recorded_at
from ..media.sources import find_sources
from .telemetry.conventions import Ids
from .telemetry.recorded import Reading

_MOST_LATENCY_S = 15.0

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
