"""Chooses the frames of a reviewed survey to learn from, and sorts their boxes by verdict."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.boxes import iou
from ..core.detections import POSSIBLE_PERSON
from ..core.errors import InputError
from ..labels.people import people_among
from ..survey.outputs.board import Board
from ..survey.outputs.record import frame_of
from ..survey.verdicts import FALSE_ALARM, OTHER, PERSON
from .archive import Archive

_STRETCHES, _SIGHTINGS, _SAME_IOU = 8, 3, 0.4


class Labelled(NamedTuple):
    """One frame's objects by class, its false alarms, and what nobody has judged, as corners."""

    objects: list[tuple[str, np.ndarray]]
    false_alarms: list[np.ndarray]
    unjudged: list[np.ndarray]


def _choose(archive: Archive, board: Board) -> dict[int, str]:
    """Returns the frames to write, each with its split.

    Each judged contact gives the frame that was shown for it, and a few more of its sightings. The
    flight is cut into stretches with equally many contacts, and every fourth is held out as val.
    """
    taught = PERSON, OTHER, FALSE_ALARM
    judged = {n: e for n, e in board.entries.items() if board.decisions.verdict(n) in taught}
    shown = sorted(entry["look"] for entry in judged.values())
    if not shown:
        raise InputError(f"{archive.folder} has no verdict to learn from; run maritime-detr review")
    looks = set(shown)
    for number in judged:
        sightings = archive.index.sightings.get(number, [])
        spread = np.linspace(0, len(sightings) - 1, min(len(sightings), _SIGHTINGS + 1))[1:-1]
        looks.update(sightings[round(index)] for index in spread)
    splits = {}
    for look in sorted(looks):
        latest = shown[max(0, bisect_right(shown, look) - 1)]  # of the frames that were shown
        stretch = _STRETCHES * (bisect_left(shown, latest) + shown.count(latest) / 2) // len(shown)
        splits[look] = "val" if stretch % 4 == 3 else "train"
    if "val" not in splits.values() and shown[0] != shown[-1]:
        splits |= {look: "val" for look in splits if look >= shown[-1]}
    # val should have a person, if that leaves one for train.
    people = [n for n in judged if board.decisions.verdict(n) == PERSON]
    frames = [{judged[n]["look"], *archive.index.sightings.get(n, ())} & looks for n in people]
    if not any(all(splits[look] == "val" for look in own) for own in frames):
        last: set[int] = max(frames, key=min, default=set())
        if any(own - last for own in frames):
            splits |= dict.fromkeys(last, "val")
    if "train" not in splits.values():
        return dict.fromkeys(splits, "train")
    return splits


def _label(line: dict[str, Any], look: int, board: Board, unseen: set[int] | None) -> Labelled:
    """Sorts a frame's boxes by their verdicts.

    Args:
        unseen: For a val frame, the contacts that are not trained on. Others count as unjudged.
    """
    frame = frame_of(line)
    found, people = frame.look.found, people_in(line)
    added = [(n, step) for n, step in board.decisions.added.items() if step["look"] == look]
    boxes = [(n, PERSON, np.array(step["box"], float)) for n, step in added]
    boxes += zip(frame.ids, found.names, found.xyxy, strict=True)
    things = [(n, box) for _, n, box in boxes if n not in (*people, POSSIBLE_PERSON, PERSON)]
    objects, false_alarms, unjudged = Labelled([], [], [])
    for number, name, box in boxes:
        verdict = board.decisions.verdict(number) if unseen is None or number in unseen else None
        # The operator names no class, so another object has one only if the detector gave it one.
        kinds = (kind for kind, other in things if _overlaps(box, [other], _SAME_IOU))
        if verdict == PERSON:
            objects.append((name if name in people else people[0], box))
        elif verdict == OTHER and (kind := next(kinds, None)):
            objects.append((kind, box))
        else:
            (false_alarms if verdict == FALSE_ALARM else unjudged).append(box)
    # One thing may have been detected twice. It gets one box, and is then no false alarm.
    kept: list[tuple[str, np.ndarray]] = []
    for name, box in sorted(objects, key=lambda each: each[0] not in people):
        if not _overlaps(box, [other for _, other in kept], _SAME_IOU):
            kept.append((name, box))
    taken = [box for _, box in kept]
    unjudged = [box for box in unjudged if not _overlaps(box, taken, _SAME_IOU)]
    return Labelled(
        kept, [b for b in false_alarms if not _overlaps(b, taken + unjudged, 0)], unjudged
    )


def _overlaps(box: np.ndarray, others: Sequence[np.ndarray], least: float) -> bool:
    return bool(others) and bool((iou(box[None], np.array(others)) > least).any())


def people_in(line: dict[str, Any]) -> list[str]:
    """Returns the classes of people of the model that searched a frame."""
    stated = line.get("people")
    return [*(people_among(line["classes"]) if stated is None else stated)] or [PERSON]


def judged_frames(
    archive: Archive, board: Board
) -> Iterator[tuple[str, int, dict[str, Any], Labelled]]:
    """Yields the split, number, line and labels of each frame that has a judged box."""
    sightings = archive.index.update().sightings
    chosen = _choose(archive, board)
    trained = {n for n, looks in sightings.items() if any(chosen.get(k) == "train" for k in looks)}
    trained |= {n for n, step in board.decisions.added.items() if chosen[step["look"]] == "train"}
    unseen = {n for n in board.entries if not trained & board.decisions.same(n)}
    for look, split in chosen.items():
        line = archive.line(look)
        labelled = _label(line, look, board, unseen if split == "val" else None)
        if labelled.objects or labelled.false_alarms:
            yield split, look, line, labelled
