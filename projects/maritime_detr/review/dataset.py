"""Turns the frames of a reviewed survey into a COCO data set."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..core.boxes import clip, iou, xyxy_to_xywh
from ..core.detections import POSSIBLE_PERSON
from ..core.errors import InputError
from ..core.files import atomic_write, write_json
from ..labels.people import people_among
from ..survey.observer import crop_side
from ..survey.outputs.board import Board
from ..survey.outputs.record import frame_of
from ..survey.verdicts import FALSE_ALARM, OTHER, PERSON
from .archive import Archive

IGNORED = "ignored"
_STRETCHES, _SIGHTINGS, _SAME_IOU = 8, 3, 0.4
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]


class Labelled(NamedTuple):
    """One frame's objects by class, its false alarms, and what nobody has judged, as corners."""

    objects: list[tuple[str, np.ndarray]]
    false_alarms: list[np.ndarray]
    unjudged: list[np.ndarray]


def outside(boxes: np.ndarray, size_hw: tuple[int, int]) -> list[np.ndarray]:
    """Returns rectangles that cover the part of a frame that is outside these boxes."""
    xs, ys = (
        np.unique([0, end, *boxes[:, axis::2].flat]) for axis, end in enumerate(size_hw[::-1])
    )

    def free(top: float, bottom: float) -> list[tuple[float, float]]:
        crossing = boxes[(boxes[:, 1] < bottom) & (boxes[:, 3] > top)]
        taken = ((crossing[:, :1] < xs[1:]) & (crossing[:, 2:3] > xs[:-1])).any(0)
        ends = xs[np.flatnonzero(np.diff(~taken, prepend=False, append=False))]
        return list(zip(ends[::2], ends[1::2], strict=True))

    rectangles = []
    for spans, alike in groupby(pairwise(ys), lambda band: free(*band)):
        bands = list(alike)
        rectangles += [np.array([left, bands[0][0], right, bands[-1][1]]) for left, right in spans]
    return rectangles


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
    found, people = frame.look.found, _people(line)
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


def _people(line: dict[str, Any]) -> list[str]:
    stated = line.get("people")
    return [*(people_among(line["classes"]) if stated is None else stated)] or [PERSON]


def _xywh(box: np.ndarray) -> list[float]:
    return xyxy_to_xywh(box[None])[0].round(2).tolist()


class _Split:
    """Gathers one split's images and annotations."""

    def __init__(self) -> None:
        self.images: list[dict[str, Any]] = []
        self.boxes: list[tuple[int, str, np.ndarray]] = []

    def add(self, image: dict[str, Any], labelled: Labelled, whole: bool) -> None:
        size_hw, margin = (image["height"], image["width"]), np.array([-1, -1, 1, 1])
        ignored = [box + margin * np.tile(box[2:] - box[:2], 2) / 4 for box in labelled.unjudged]
        if not whole:
            judged = *(box for _, box in labelled.objects), *labelled.false_alarms
            # Only the water that a contact's picture shows counts as looked at.
            seen = [np.tile(box[:2] + box[2:], 2) + crop_side(box) * margin for box in judged]
            ignored += outside(clip(np.array(seen) / 2, size_hw).round(), size_hw)
        alarms = [*map(_xywh, labelled.false_alarms)]
        self.images.append(image | {"partly_labelled": not whole, "false_alarms": alarms})
        for name, box in [*labelled.objects, *((IGNORED, box) for box in ignored)]:
            self.boxes.append((image["id"], name, clip(box[None], size_hw)[0]))

    def coco(self, classes: Sequence[str], name: str) -> dict[str, Any]:
        ids = dict(zip([*classes, IGNORED], count(1), strict=False))
        annotations = (
            {"image_id": image, "category_id": ids[kind], "bbox": _xywh(box)}
            | {"area": round(float(np.prod(box[2:] - box[:2])), 2), "iscrowd": int(kind == IGNORED)}
            for image, kind, box in self.boxes
        )
        return {
            "info": {"description": f"A detector's boxes in {name}, as an operator judged them"},
            "licenses": [],
            "categories": [{"id": number, "name": kind} for kind, number in ids.items()],
            "images": self.images,
            "annotations": [{"id": n} | each for n, each in enumerate(annotations, 1)],
        }


def _frames(archive: Archive, board: Board) -> Iterator[tuple[str, int, dict[str, Any], Labelled]]:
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


def write_dataset(
    archive: Archive, out: Path, whole_frames: bool = False
) -> dict[str, Counter[str]]:
    """Writes the data set, and returns each split's counts of frames, objects and false alarms.

    Args:
        whole_frames: The operator looked over all of the frame that was shown for each contact, so
            the rest of it is empty water.
    """
    if archive.is_old:
        raise InputError(f"{archive.folder} has format 1, which keeps no frames; survey it again")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose another --out")
    board, about = archive.board(), archive.findings().about
    frames = list(_frames(archive, board))
    for _, _, line, _ in frames:  # nothing is written unless all the footage is there
        archive.footage.find(frame_of(line).look, about)
    splits, counts = defaultdict[str, _Split](_Split), defaultdict[str, Counter[str]](Counter)
    classes: dict[str, None] = {}
    shown = {e["look"] for n, e in board.entries.items() if board.decisions.verdict(n)}
    for split, look, line, labelled in frames:
        picture, name = archive.image(look), f"{about['id']}_{look:06}.jpg"
        with atomic_write(out / "images" / split / name) as file:
            file.write(cv2.imencode(".jpg", picture, _JPEG)[1].tobytes())
        image = {
            "id": look + 1,
            "file_name": name,
            "height": len(picture),
            "width": picture.shape[1],
        }
        splits[split].add(image, labelled, whole_frames and look in shown)
        classes |= dict.fromkeys([*line["classes"], *_people(line)])
        counts[split].update(["frames", *(name for name, _ in labelled.objects)])
        counts[split]["false alarms"] += len(labelled.false_alarms)
    classes.pop(POSSIBLE_PERSON, None)
    for split, gathered in splits.items():
        write_json(
            out / "annotations" / f"instances_{split}.json",
            gathered.coco([*classes], about["name"]),
        )
    return counts
