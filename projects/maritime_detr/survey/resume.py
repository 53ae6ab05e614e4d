"""Decides whether a folder may take a survey, and where an earlier one left off."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import read_json
from ..media.frame import Source
from .algorithm import Surveyed
from .look import Moment
from .outputs import ABOUT, FORMAT_VERSION, RECORD, SIGHTINGS, VIEWS
from .outputs.record import Done
from .verdicts import JOURNAL

_REMEDY = "resume it as it was begun, or choose another --out"


def _renamed(out: Path, then: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """Returns today's name of each file that was surveyed, which may have moved since."""
    by_content: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, mark in now.items():
        by_content[Path(name).name, mark].append(name)
    names = {}
    for name, mark in then.items():
        found = [name] if now.get(name) == mark else by_content[Path(name).name, mark]
        if len(found) != 1:
            raise InputError(f"{out} was made from {name}, now changed or not named; {_REMEDY}")
        names[name] = found[0]
    return names


@contextmanager
def stored_about(out: Path) -> Iterator[dict[str, Any]]:
    """Gives a folder's `survey.json`. A field that the block then misses is reported as damage."""
    about = read_json(out / ABOUT)
    try:
        if about["format_version"] > FORMAT_VERSION:
            raise InputError(f"{out} has a newer survey format; upgrade maritime-detr")
        yield about
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{out / ABOUT} is damaged, or is not a survey's") from error


def continues(out: Path, about: dict[str, Any], resume: bool) -> dict[str, str] | None:
    """Checks that the folder may take this survey. It refuses to mix two, or to replace one.

    Returns today's name for each source of a record to go on from, or None if there is no record.
    """
    if not any((out / name).exists() for name in (ABOUT, RECORD, SIGHTINGS, JOURNAL, *VIEWS)):
        return None
    if not (out / ABOUT).exists():
        why = ", which has no record of its frames to resume from" * resume
        raise InputError(f"{out} holds a survey already{why}; choose another --out")
    if not resume:
        raise InputError(f"{out} holds a survey already; give --resume, or choose another --out")
    now = json.loads(json.dumps(about))
    with stored_about(out) as then:
        before, after = (
            {"model": each["model"]["sha256"], "score_thr": each["score_thr"], **each["settings"]}
            for each in (then, now)
        )
        names, logs = _renamed(out, then["sources"], now["sources"]), before.pop("telemetry")
        more_logs = len(after["telemetry"]) > len(_renamed(out, logs, after["telemetry"]))
    for name, value in before.items():
        if value != after.get(name):
            was = then["model"]["name"] if name == "model" else value
            raise InputError(f"{out} was surveyed with another {name} ({was}); {_REMEDY}")
    if more_logs and not (logs and set(now["sources"]) - set(names.values())):
        raise InputError(f"a new log cannot place what {out} holds already; choose another --out")
    if then["frames"] > 1 and not (out / RECORD).exists():
        raise InputError(f"{out / RECORD} is missing, so it cannot resume; choose another --out")
    about["id"] = then.get("id", about["id"])
    about["search_area"] = about["search_area"] or then.get("search_area")
    about["paths"] |= {
        old: about["paths"][new] for old, new in names.items() if new in about["paths"]
    }
    about["sources"] |= then["sources"]  # the record goes on using the earlier names
    return names if (out / RECORD).exists() else None


class Bookmark:
    """Where a record ends.

    The last good frame is read again, with any after it, so that the frames to come have a
    picture to be compared with. They are not recorded twice.

    Args:
        names: Today's name for each source in the record.
    """

    def __init__(self, events: Iterable[object], names: Mapping[str, str]) -> None:
        self._done: set[str] = set()
        self._last: dict[str, int] = {}  # each source's last frame
        self._good: dict[str, int] = {}  # and its last that was searched
        self._reels: dict[str, int] = {}
        self._latest: Moment | None = None
        for event in events:
            if isinstance(event, Done):
                self._done.add(names.get(event.source, event.source))
            elif isinstance(event, Surveyed):
                moment = event.look.moment
                self._latest = moment = moment._replace(
                    source=names.get(moment.source, moment.source)
                )
                self._last[moment.source], self._reels[moment.source] = moment.frame, moment.reel
                if event.look.searched:
                    self._good[moment.source] = moment.frame

    def reel(self, source: Source) -> int:
        """Returns a video's reel. A new video starts one, as does a resumed stream."""
        key = str(source) if source.kind == "video" else ""
        if key not in self._reels:
            self._reels[key] = max([0, *self._reels.values()]) + 1
        return self._reels[key]

    def left(self, sources: Sequence[Source]) -> dict[Source, int]:
        """Returns the sources that are still to be read, each with its first frame."""
        latest = self._latest and self._latest.source
        undone = [s for s in sources if str(s) not in self._done or s.kind == "stream"]
        again = [s for s in sources if undone and str(s) == latest and not s.moves]
        return {s: self._good.get(str(s), 0) * (s.kind == "video") for s in [*again, *undone]}

    def has(self, source: Source, number: int) -> bool:
        """Whether a frame is in the record already."""
        return source.kind != "stream" and number <= self._last.get(str(source), -1)
