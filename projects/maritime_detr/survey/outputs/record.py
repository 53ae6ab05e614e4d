"""The record of a survey: a line of JSON for each frame, loss, notice and finished source."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.detections import Detections
from ...core.errors import InputError
from ...core.events import Loss, Notice
from ...media.frame import Stamp
from ..algorithm import Surveyed
from ..fix import Doubt, Fix, Lens
from ..look import Look, Moment

_NO_FIX = Fix()
_OWN = set(Fix._fields) - {"clock", "around", "instead"}  # the moment has the clock
_LASTING = ("classes", "people", "models", "recall")


class Done(NamedTuple):
    """A source has been read to its end."""

    source: str


Entry = Surveyed | Loss | Notice | Done


def _plain(fix: Fix, base: Fix = _NO_FIX) -> dict[str, Any]:
    """Returns the fields that differ from `base`, in JSON's types."""
    values = zip(Fix._fields, fix, base, strict=True)
    fields: dict[str, Any] = {n: new for n, new, usual in values if n in _OWN and new != usual}
    for name in "around", "instead":
        if others := getattr(fix, name):
            fields[name] = [_plain(each, fix) for each in others]
    return fields


def _fix(fields: dict[str, Any], base: Fix = _NO_FIX) -> Fix:
    fields = dict(fields)
    others = {name: fields.pop(name, ()) for name in ("around", "instead")}
    if lens := fields.get("lens"):
        fields["lens"] = Lens(*lens[:4], tuple(lens[4]))  # type: ignore[call-arg, arg-type]
    if "doubt" in fields:
        fields["doubt"] = Doubt(*fields["doubt"])
    if fields.get("airframe"):
        fields["airframe"] = tuple(fields["airframe"])
    fix = base._replace(**fields)
    nested: dict[str, Any] = {n: tuple(_fix(each, fix) for each in others[n]) for n in others}
    return fix._replace(**nested)


def _pair(value: complex | None) -> list[float] | None:
    return None if value is None else [value.real, value.imag]


class Encoder:
    """Writes entries as lines. A frame's fields that seldom change are written when they do."""

    def __init__(self) -> None:
        self._lasting: dict[str, Any] = {}

    def __call__(self, entry: Entry) -> bytes:
        """Returns an entry's line."""
        if isinstance(entry, Surveyed):
            line = self._frame(entry)
        elif isinstance(entry, Done):
            line = {"done": entry.source}
        else:
            line = {"loss" if isinstance(entry, Loss) else "notice": asdict(entry)}
        return json.dumps(line, separators=(",", ":")).encode() + b"\n"

    def _frame(self, entry: Surveyed) -> dict[str, Any]:
        look, found = entry.look, entry.look.found
        line = look.moment._asdict() | {
            "clock": look.moment.clock and look.moment.clock.isoformat(),
            "searched": look.searched,
            "size_hw": look.size_hw,
            "pose": look.fix and _plain(look.fix),
        }
        optional = {
            "pixel_aspect": look.pixel_aspect != 1 and look.pixel_aspect,
            "stamp": look.stamp,
            "passed": look.passed,
            "shift": _pair(look.shift),
            "mismatch": _pair(look.mismatch),
            "saturated": found.saturated,
            "contacts": entry.ids,
            "labels": found.labels.tolist(),
            "scores": found.scores.tolist(),
            "xyxy": found.xyxy.tolist(),
            "colours": look.colours is not None and look.colours.astype(int).tolist(),
            "pictures": {row: base64.b64encode(p).decode() for row, p in entry.pictures.items()},
        }
        values = found.class_names, look.people, look.models, look.recall
        lasting = dict(zip(_LASTING, values, strict=True))
        line |= {name: new for name, new in lasting.items() if new != self._lasting.get(name)}
        self._lasting = lasting
        return line | {name: value for name, value in optional.items() if value}


def frame_of(line: dict[str, Any]) -> Surveyed:
    """Reads a frame's line, to which the lasting fields have been added."""
    clock = line["clock"] and datetime.fromisoformat(line["clock"])
    xyxy, scores = np.reshape(line.get("xyxy", []), (-1, 4)), np.array(line.get("scores", []))
    labels = np.array(line.get("labels", []), int)
    shift, mismatch = (line.get(name) and complex(*line[name]) for name in ("shift", "mismatch"))
    look = Look(
        Moment(line["source"], line["frame"], line["time_s"], clock, line["reel"]),
        Detections(
            xyxy, scores, labels, tuple(line.get("classes", ())), line.get("saturated", False)
        ),
        None if line["pose"] is None else _fix(line["pose"]),
        tuple(line["size_hw"]),
        line.get("pixel_aspect", 1.0),
        line["searched"],
        np.array(line["colours"], float) if "colours" in line else None,
        shift,
        mismatch,
        None if line.get("people") is None else tuple(line["people"]),
        line.get("models"),
        tuple(map(tuple, line.get("recall") or ())) or None,
        Stamp(*line["stamp"]) if "stamp" in line else None,
        line.get("passed", 0),
    )
    pictures = {int(row): base64.b64decode(p) for row, p in line.get("pictures", {}).items()}
    return Surveyed(look, line.get("contacts", []), [], pictures)


def lines_of(
    path: Path, start: int = 0, lasting: dict[str, Any] | None = None
) -> Iterator[tuple[dict[str, Any], dict[str, Any], int]]:
    """Yields each line, the fields that last up to it, and its length. A cut last line is left out.

    Args:
        start: The byte to begin at, up to which the `lasting` fields are given.
    """
    lasting = lasting or {}
    with path.open("rb") as file:
        file.seek(start)
        for number, text in enumerate(file, 1):
            if not text.endswith(b"\n"):
                return
            with _whole(path, number):
                line = json.loads(text)
                if changed := {name: line[name] for name in _LASTING if name in line}:
                    lasting = lasting | changed
            yield line, lasting, len(text)


@contextmanager
def _whole(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged at line {number}; survey anew") from error


def read_record(path: Path) -> Iterator[tuple[Entry, int]]:
    """Yields each entry, without positions, and its line's length."""
    entry: Entry
    for number, (line, lasting, length) in enumerate(lines_of(path), 1):
        with _whole(path, number):
            if "frame" in line:
                entry = frame_of(line | lasting)
            elif "done" in line:
                entry = Done(line["done"])
            else:
                entry = Loss(**line["loss"]) if "loss" in line else Notice(**line["notice"])
        yield entry, length
