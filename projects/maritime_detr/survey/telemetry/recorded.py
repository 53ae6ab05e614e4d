"""Finds the telemetry of every video and photo of a flight."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

from ...core.defaults import LATENCY_S
from ...core.errors import InputError, some_of
from ...core.events import Loss, Notice
from ...labels.folders import Finder
from ...media.frame import Frame, Source
from ...media.recorder import recorded_at
from ...media.sources import natural_order
from ...media.video import VideoInfo, probe
from ..fix import STALE_S, Fix, Recording, time_of
from . import read_recording
from .alignment import MOST_SLACK_S, Log, Start, disagree, seconds_between
from .conventions import ANY_IDS, Ids
from .faults import doubt_track
from .footage import Stretch, VideoTelemetry, filled
from .photo import read_photo
from .seadronessee import read_seadronessee
from .subtitle_dialects import UnknownGpsOrder
from .subtitles import read_subtitles
from .timeline import Timeline

_PHOTO_SYNC_S = 0.5  # a photo's clock has whole seconds
_SAME_LENGTH_S = 1.5  # subtitles that are written each second end up to that long after a video
_WHERE = "give --log-offset, the telemetry's time at the video's first frame"


def _widest(fixes: Iterable[Fix]) -> float | None:
    return max((fix.fov_deg for fix in fixes if fix.fov_deg and fix.fov_deg < 180), default=None)


@dataclass(frozen=True)
class Reading:
    """How to read a flight's telemetry. The attributes are `Flight`'s arguments."""

    logs: tuple[Path, ...] = ()
    offset_s: float | None = None
    fps: float | None = None
    gps_order: str | None = None
    columns: Mapping[str, str] | None = None
    zone: tzinfo | None = None
    latency_s: float | None = None
    ids: Ids = ANY_IDS

    @property
    def delay_s(self) -> float:
        """The video's latency, as given or assumed."""
        return LATENCY_S if self.latency_s is None else self.latency_s


class RecordedTelemetry:
    """Gives the fix of any frame of a flight's recorded videos and photos.

    Attributes:
        remarks: What was assumed or left out, and footage that the telemetry shows to be missing.
        clocks: When each source began, where that is known.
        widest_deg: For each source, the widest field of view of its own telemetry and the log's.
            The photos share theirs.
        probed: What `probe` says of each video.
    """

    def __init__(self, sources: Sequence[Source], how: Reading, mount: str, sync_s: float) -> None:
        self._how, self._mount, self._sync_s = how, mount, sync_s
        self.remarks: list[Notice | Loss] = []
        self.clocks: dict[Source, datetime] = {}
        self.widest_deg: dict[Source, float | None] = {}
        self.probed: dict[Source, VideoInfo] = {}
        self._videos: dict[Source, VideoTelemetry] = {}
        self._photos: dict[Source, Fix] = {}
        suffixes = {path.suffix.lower() for path in how.logs}
        self._log = self._read_logs() if suffixes - {".json", ".srt"} else None
        videos = [source for source in sources if source.kind == "video"]
        self._read_videos(sorted(videos, key=lambda video: natural_order(Path(video.origin))))
        self._read_photos([source for source in sources if source.kind == "photo"])

    def at(self, frame: Frame) -> Fix | None:
        """Returns a frame's fix, or None if it has no telemetry."""
        if video := self._videos.get(frame.source):
            return video.at(frame, self._sync_s)
        return self._photos.get(frame.source)

    def _note(self, text: str) -> None:
        self.remarks.append(Notice(text))

    def _zoned(self, fix: Fix) -> Fix:
        if self._how.zone and fix.clock and not fix.clock.tzinfo:
            return fix._replace(clock=fix.clock.replace(tzinfo=self._how.zone))
        return fix

    def _checked(self, recording: Recording, name: object) -> Recording:
        fixes, faults = doubt_track([*map(self._zoned, recording.fixes)], str(name))
        self.remarks += map(Notice, [*recording.notices, *faults])
        return recording._replace(fixes=fixes)

    def _read_logs(self) -> Log:
        """Reads the logs and joins them by their clocks, with time counted from the earliest."""
        how = self._how
        logs = [
            self._checked(read_recording(path, None, how.columns, self._mount, how.ids), path)
            for path in how.logs
        ]
        if len(logs) == 1:
            return Log(logs[0])
        firsts = [next((fix for fix in log.fixes if fix.clock), None) for log in logs]
        clocks = [fix.clock for fix in firsts if fix and fix.clock]
        if len(clocks) < len(logs):
            raise InputError("several logs are joined by their clocks, and one of these has none")
        starts = [seconds_between(clocks[0], clock) for clock in clocks]
        fixes: list[Fix] = []
        for start_s, index in sorted(zip(starts, range(len(logs)), strict=True)):
            log, first = logs[index], firsts[index]
            shift_s = start_s - min(starts) - time_of(first or Fix())
            if fixes and time_of(log.fixes[0]) + shift_s < time_of(fixes[-1]) - STALE_S:
                raise InputError(
                    f"{how.logs[index]} overlaps another log in time; survey each aircraft apart"
                )
            fixes += [fix._replace(time_s=time_of(fix) + shift_s) for fix in log.fixes]
            fixes[-1] = fixes[-1]._replace(recording=False)
        return Log(Recording(sorted(fixes, key=time_of)))

    def _read_subtitles(self, video: Path, readable: bool) -> Recording:
        given = [path for path in self._how.logs if path.suffix.lower() == ".srt"]
        beside = given[0] if given else Finder().find(video.parent, [f"{video.stem}.srt"])
        try:
            if given:
                return self._checked(read_recording(given[0], self._how.gps_order), beside)
            if beside or readable:  # a video that cannot be read is named when it is searched
                path = beside or video
                return self._checked(read_subtitles(path, self._how.gps_order), path)
        except InputError as error:
            if given or (isinstance(error, UnknownGpsOrder) and not self._log):
                raise
            self._note(f"{error}; its subtitles are not used")
        return Recording([])

    def _read_videos(self, videos: Sequence[Source]) -> None:
        self.probed = {video: probe(video.origin) for video in videos}
        lengths = {video: info.duration_s for video, info in self.probed.items()}
        own = {v: self._read_subtitles(Path(v.origin), bool(lengths[v])) for v in videos}
        offset_s, log = self._how.offset_s, self._log
        starts: Sequence[Start | None] = [Start(offset_s or 0.0)] * len(videos)
        if log and offset_s is None:
            starts = log.starts([(lengths[video], own[video].fixes) for video in videos])
            starts = [self._live_start(log, *each) for each in zip(videos, starts, strict=True)]
        for video, start in zip(videos, starts, strict=True):
            subtitles, problem = self._with_video(video, own[video], lengths[video])
            logged = Stretch(log.timeline, start) if log and start else None
            end_s, others = (
                (start.time_s if start else 0) + lengths[video],
                (s.time_s for s in starts if s and s is not start),
            )
            whole = not (subtitles or recorded_at(video.origin))
            if log and start and whole and (more_s := log.unfilmed_s(end_s, [*others])):
                cause = f"the log's recording lasts {more_s:.1f} s longer, so it was cut or trimmed"
                self.remarks.append(
                    Loss(str(video), cause, lengths[video], lengths[video] + more_s)
                )
            if log and not start:
                problem = f"the log does not show when this video starts; {_WHERE}"
                self._note(f"{video}: {problem}")
            elif logged and logged.start.slack_s > _SAME_LENGTH_S:
                self._note(
                    f"{video} is taken to start at {logged.start.time_s:g} s in the log, but may "
                    f"start up to {logged.start.slack_s:.0f} s later, and the errors of its "
                    f"positions are widened by that; {_WHERE}"
                )
            self._videos[video] = VideoTelemetry(subtitles, logged, problem)
            first = (each.at(0, 0) if each else None for each in (logged, subtitles))
            if (fix := filled(*first)) and fix.clock:
                self.clocks[video] = fix.clock
            self.widest_deg[video] = _widest(
                [*own[video].fixes, *(log.recording.fixes if log else ())]
            )
            if subtitles and logged:
                self._compare(video, subtitles, logged, lengths[video])

    def _live_start(self, log: Log, video: Source, otherwise: Start | None) -> Start | None:
        """Returns a live recording's start in the log, from the time in its file name."""
        if not (arrived := recorded_at(video.origin)):
            return otherwise
        start = log.start_at(arrived - timedelta(seconds=self._how.delay_s))
        if not start and log.is_dated:
            self._note(f"{video} is named in UTC, and the log's clock has no zone; give --timezone")
        elif start and not log.recording.began:
            self._note(
                f"{video} is taken to start at {start.time_s:.1f} s in the log, by the clock of "
                f"the computer that recorded it; if that was off by over 2 s, {_WHERE}"
            )
        return start

    def _compare(self, video: Source, own: Stretch, logged: Stretch, length_s: float) -> None:
        pairs = [(own.at(length_s * n / 20, 0), logged.at(length_s * n / 20, 0)) for n in range(20)]
        if any(first and second and disagree(first, second) for first, second in pairs):
            self._note(
                f"{video}: its subtitles and the log put the aircraft in different places, and "
                f"there the log is not used; check that it is this flight's and {_WHERE}, or move "
                "the subtitles away if they are wrong"
            )

    def _with_video(
        self, video: Source, subtitles: Recording, length_s: float
    ) -> tuple[Stretch | None, str | None]:
        """Aligns subtitles with their video. Returns them, or else why they cannot be used."""
        if not subtitles.fixes:
            return None, None
        timeline, given_s = Timeline(subtitles.fixes), None if self._log else self._how.offset_s
        spare_s = (subtitles.end_s or timeline.end_s) - (given_s or 0) - length_s
        if spare_s < -STALE_S:
            self._note(
                f"{video}: its subtitles end {-spare_s:.0f} s before it does, and do not place "
                "the frames after that; give a log with --telemetry"
            )
        if spare_s <= _SAME_LENGTH_S or not length_s:
            cue_s = (subtitles.end_s or timeline.end_s) - timeline.end_s  # the last may outlast it
            slack_s = max(0, spare_s - cue_s) * (given_s is None and length_s > 0)
            return Stretch(timeline, Start(given_s or 0.0, slack_s)), None
        cause = f"its subtitles last {spare_s:.1f} s longer, so it was cut short or trimmed"
        self.remarks.append(Loss(str(video), cause, length_s, length_s + spare_s))
        if given_s is not None:
            return Stretch(timeline, Start(given_s)), None
        remedy = "give --log-offset, the seconds that were cut from its start, even if 0"
        if spare_s > MOST_SLACK_S:
            return None, f"the video is {spare_s:.0f} s shorter than its subtitles; {remedy}"
        self._note(
            f"{video} may be out of step with its subtitles, so its errors are widened; {remedy}"
        )
        return Stretch(timeline, Start(0.0, spare_s)), None

    def _read_photos(self, photos: Sequence[Source]) -> None:
        for photo in photos:
            self._photos[photo] = Fix()
            with suppress(InputError):  # it is named when it is decoded
                self._photos[photo] = self._zoned(read_photo(Path(photo.origin), self._mount))
        if smaller := [photo.relative for photo in photos if self._photos[photo].instead]:
            self._note(
                f"photos that are smaller than their EXIF says may have been cropped "
                f"({some_of(smaller)}), so their errors are widened; survey the camera's own files"
            )
        self._check_photos()
        own = list(self._photos.values())
        unmatched = []
        for photo, fix, logged in zip(photos, own, self._logged(photos, own), strict=False):
            if logged and not disagree(fix, logged):
                self._photos[photo] = filled(fix, logged) or fix
            else:
                unmatched.append(photo)
        if unmatched:
            remedy = "give --log-offset, the log's clock less the photos'"
            if self._log and (shift_s := self._log.clock_shift_s(own)) is not None:
                remedy += f", which their positions put at about {shift_s:g} s"
            self._note(
                f"the log is not used for {len(unmatched)} of {len(photos)} photos "
                f"({some_of(photo.relative for photo in unmatched)}), as it has no record of "
                f"their time, or one that disagrees with their position; {remedy}"
            )
        self.widest_deg |= dict.fromkeys(photos, _widest(self._photos.values()))
        self.clocks |= {photo: fix.clock for photo, fix in self._photos.items() if fix.clock}

    def _check_photos(self) -> None:
        """Checks the photos' positions for jumps and freezes, in the order of their clocks."""
        clocks = {photo: fix.clock for photo, fix in self._photos.items() if fix.clock}
        if self._how.fps or not clocks:
            return
        times = {
            p: seconds_between(next(iter(clocks.values())), clock) for p, clock in clocks.items()
        }
        ordered, start_s = sorted(times, key=times.__getitem__), min(times.values())
        track = [self._photos[photo]._replace(time_s=times[photo] - start_s) for photo in ordered]
        fixes, faults = doubt_track(track, "the photos", tick_s=1.0)
        self._photos.update(zip(ordered, fixes, strict=True))
        self.remarks += map(Notice, faults)

    def _logged(self, photos: Sequence[Source], own: Sequence[Fix]) -> list[Fix | None]:
        """Returns the log's fix for each photo, or an empty list if there is no log."""
        how, log = self._how, self._log
        if not (photos and how.logs):
            return []
        if how.logs[0].suffix.lower() == ".json":
            named = read_seadronessee(how.logs[0])
            fixes = (named.get(Path(photo.origin).stem) for photo in photos)
            return [fix and self._zoned(fix) for fix in fixes]
        log = log or Log(self._read_subtitles(how.logs[0], True))
        if how.fps:
            start: Start | None = Start(how.offset_s or 0.0)
            if how.offset_s is None:
                (start,) = log.starts([(len(photos) / how.fps, [])])
            if start is None:
                return [None] * len(photos)
            stretch = Stretch(log.timeline, start)
            return [stretch.at(index / how.fps, self._sync_s) for index in range(len(photos))]
        if not log.is_dated:
            raise InputError(
                "photos are matched to a log by their clock, and this log has no dates"
            )
        shift = timedelta(seconds=log.zone_shift_s(own) if how.offset_s is None else how.offset_s)
        return [
            log.timeline.at(log.time_of(fix.clock + shift), _PHOTO_SYNC_S) if fix.clock else None
            for fix in own
        ]
