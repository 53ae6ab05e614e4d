"""Reads the subtitles that an aircraft writes beside a video, or into it."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import av

from ...core.errors import InputError
from ...core.files import read_text
from ...media.video import open_file
from ..fix import Fix, Recording, fov_of, time_of
from .conventions import drop_zero_gimbal, refuse_restart, zoom_of
from .subtitle_dialects import GPS_ORDERS, parse_cue

_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
_LAST_DIGITS = re.compile(r"\.?\d+$")
_NEXT_CUES_START = re.compile(r"\n\d+\s*(\n[-\d:,> ]*)?\s*$")
_ENDING = 6  # this many last characters show whether a cue ends as the others do


class _Cue(NamedTuple):
    start_s: float
    end_s: float
    text: str


def _cues(path: Path) -> list[_Cue]:
    """Returns the cues of the first subtitle stream, in the file's order."""
    cues = []
    try:
        with open_file(path, "srt" if path.suffix.lower() == ".srt" else None) as container:
            for stream in container.streams.subtitles[:1]:
                skip = 2 if stream.codec_context.name == "mov_text" else 0  # the text's length
                for packet in container.demux(stream):
                    text = bytes(packet)[skip:].decode(errors="replace").replace("\\N", "\n")
                    if packet.pts is not None and (text := text.replace("\r", "").strip("\0 \n")):
                        start_s = float(packet.pts * packet.time_base)
                        end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                        cues.append((packet.pos or 0, _Cue(start_s, end_s, text)))
    except av.FFmpegError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return [cue for _, cue in sorted(cues)]


def _stops_early(text: str, before: str) -> bool:
    """Returns whether a file's last cue seems cut short, as it ends unlike the one before it."""
    if _NUMBER.sub("#", text)[-_ENDING:] != _NUMBER.sub("#", before)[-_ENDING:]:
        return True
    digits, usual = _LAST_DIGITS.search(text), _LAST_DIGITS.search(before)
    if not (digits and usual):
        return False
    return ("." in digits[0], len(digits[0])) < ("." in usual[0], len(usual[0]))


def _cut_cues(cues: list[_Cue], ended: bool) -> list[int]:
    """Returns the indices of the cues that are cut short, judged by their neighbours' layout.

    Args:
        ended: Whether the last cue is followed by a line end.
    """
    layouts = [_NUMBER.sub("#", cue.text) for cue in cues]
    cut = []
    for index, layout in enumerate(layouts):
        beside = layouts[max(0, index - 1) : index] + layouts[index + 1 : index + 2]
        if layout in beside:
            continue
        if beside:
            short = all(other.startswith(layout.rstrip("-+.")) for other in beside)
        else:
            short = sum(map(layout.count, "([")) > sum(map(layout.count, ")]"))
        if short and (index or len(cues) == 1 or not layout.endswith(("]", ")"))):
            cut.append(index)
    last = len(cues) - 1
    if not ended and last > 0 and last not in cut and _stops_early(cues[-1].text, cues[-2].text):
        cut.append(last)
    return cut


def _whole_cues(path: Path, notices: list[str]) -> list[_Cue]:
    """Returns the complete cues, and adds a notice about any that were cut short."""
    cues, ended = _cues(path), True
    if cues and path.suffix.lower() == ".srt":
        tail = read_text(path, errors="replace").rstrip("\0")[-100:].replace("\r", "")
        ended = tail.endswith("\n")
        if _NEXT_CUES_START.search(tail):  # FFmpeg drops it, or appends it to the cue before
            text = _NEXT_CUES_START.sub("", cues[-1].text).rstrip()
            cues[-1], ended = cues[-1]._replace(text=text), True
            notices.append(f"{path} is cut short after {cues[-1].end_s:g} s")
    if cut := _cut_cues(cues, ended):
        more = f", nor are {len(cut) - 1} more such cues" if cut[1:] else ""
        notices.append(
            f"{path}: the cue at {cues[cut[0]].start_s:g} s is cut short, and is not used{more}"
        )
    dropped = set(cut)
    return [cue for index, cue in enumerate(cues) if index not in dropped]


def _with_zoom_settled(fixes: list[Fix]) -> list[Fix]:
    """Returns the fixes with their field of view and zoom.

    A focal length that stays the same while the digital zoom changes does not include that zoom.
    """
    ratios = defaultdict(set)
    for fix in fixes:
        ratios[fix.focal_mm].add(fix.zoom)
    lenses_mm = {
        focal_mm
        for focal_mm, seen in ratios.items()
        if focal_mm and (min(seen) <= 1 or max(seen) > 1.1 * min(seen))
    }
    zooms = {(f, ratio): zoom_of(f, ratio, lenses_mm) for f in ratios for ratio in ratios[f]}
    settled = (zooms[fix.focal_mm, fix.zoom] for fix in fixes)
    return [
        fix._replace(fov_deg=fov_of(focal_mm), focal_mm=focal_mm, zoom=zoom, other_zoom=other)
        for fix, (focal_mm, zoom, other) in zip(fixes, settled, strict=True)
    ]


def read_subtitles(path: str | os.PathLike[str], gps_order: str | None = None) -> Recording:
    """Returns a fix for each whole cue, or none at all if no cue holds telemetry.

    Args:
        path: A subtitle file, or a video.
        gps_order: "lat,lon" or "lon,lat", for a `GPS(...)` that does not show it.
    """
    if gps_order not in (None, *GPS_ORDERS):
        raise InputError(f"gps_order is {' or '.join(GPS_ORDERS)}, not {gps_order!r}")
    file = Path(path)
    notices: list[str] = []
    cues = _whole_cues(file, notices)
    fixes = [parse_cue(cue.text, gps_order, file)._replace(time_s=cue.start_s) for cue in cues]
    if all(fix.latitude is None and fix.height_m is None for fix in fixes):
        return Recording([], starts_with_video=True)
    refuse_restart([cue.start_s for cue in cues], file)
    fixes = drop_zero_gimbal(_with_zoom_settled(sorted(fixes, key=time_of)), file, notices)
    if not any(fix.airframe and any(fix.airframe) for fix in fixes):
        fixes = [fix._replace(airframe=None) if fix.airframe else fix for fix in fixes]
    return Recording(fixes, tuple(notices), starts_with_video=True, end_s=max(cues).end_s)
