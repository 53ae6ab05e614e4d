"""Chooses the frames that are kept from training, so that a model can be calibrated on them."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from .records import ImageRecord

MOST_HELD_OUT = 100
"""About the most frames to calibrate on, since each is searched several times."""

_LEAST_FRAMES = 20  # with objects; a smaller data set has none to spare
_MOST_OVER = 10  # frames beyond those wanted, to keep a clip whole
_LONGEST_END = 20
_GAP = 1 / 3  # of a clip's held-out end
_EXPORTED = re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$", re.IGNORECASE)  # Roboflow's addition to a name
_NUMBERED = re.compile(r"(.*?)(\d*)(\D*)")

Clip = list[ImageRecord]


class Division(NamedTuple):
    """The frames to train on and those to calibrate on. A few between them are in neither."""

    training: list[ImageRecord]
    held_out: list[ImageRecord]


def _clips(records: Iterable[ImageRecord]) -> list[Clip]:
    """Groups frames by their video, or else by what their names share around a last number.

    Each clip is in order of that number. The clips are shuffled by their names alone.
    """
    numbered = defaultdict(list)
    for record in records:
        parts = _NUMBERED.fullmatch(_EXPORTED.sub("", record.path.stem))
        assert parts
        before, number, after = parts.groups()
        name = str(record.video or f"{record.path.parent.name}/{before}#{after}")
        numbered[name].append((int(number or 0), record))
    names = sorted(numbered, key=lambda name: zlib.crc32(name.encode(errors="replace")))
    return [[each for _, each in sorted(numbered[n], key=lambda pair: pair[0])] for n in names]


def _contents(records: Iterable[ImageRecord]) -> Counter[Hashable]:
    """Counts the frames of each size and the objects of each class."""
    return Counter(
        kind for each in records for kind in (each.size_hw, *each.labels[~each.crowd].tolist())
    )


def _choose(records: Sequence[ImageRecord], share: float) -> tuple[Clip, Clip]:
    """Returns one source's frames to hold out, and the unused frames in the gaps before them."""
    wanted, whole = math.ceil(share * len(records)), _contents(records)
    held_out: Clip = []
    gaps: Clip = []

    def can_spare(frames: Clip) -> bool:
        return all(2 * n <= whole[kind] for kind, n in _contents(held_out + gaps + frames).items())

    most, remaining = wanted + min(wanted // 2, _MOST_OVER), []
    for clip in _clips(records):
        if len(held_out) < wanted and len(held_out) + len(clip) <= most and can_spare(clip):
            held_out += clip
        else:
            remaining.append(clip)
    for clip in remaining:
        end = min(wanted - len(held_out), math.ceil(len(clip) * max(share, 0.1)), _LONGEST_END)
        taken = end + math.ceil(_GAP * end)
        if end > 0 and 2 * taken <= len(clip) and can_spare(clip[-taken:]):
            held_out += clip[-end:]
            gaps += clip[-taken:-end]
    return held_out, gaps


def hold_out(records: Sequence[ImageRecord], share: float) -> Division:
    """Holds out about that share of each data set and of each folder of negatives.

    Neighbours in a clip are near copies, so it takes whole clips. Where those are too long, it
    takes their ends, and leaves out the frames just before. Training keeps at least half of each
    class's objects and of the frames of each size.
    """
    if sum(not record.is_empty for record in records) < _LEAST_FRAMES:
        return Division(list(records), [])
    sources = defaultdict(list)
    for record in records:
        sources[record.source, record.negative].append(record)
    chosen = [_choose(each, min(share, MOST_HELD_OUT / len(records))) for each in sources.values()]
    held_out = [record for frames, _ in chosen for record in frames]
    unused = {id(record) for frames, gaps in chosen for record in frames + gaps}
    return Division([record for record in records if id(record) not in unused], held_out)
