"""Runs survey, review, label and tune on new water, with a data set's labels as the operator.

    python -m benchmarks.learning_loop --data DIR --out work_dirs/loop --water afo --score-thr 0.25
    python -m benchmarks.learning_loop --data DIR --out work_dirs/loop --water mobdrone --model M

DIR holds the folders seadronessee, mobdrone, afo and land. M must not have seen MOBDrone:
benchmarks.transfer trains one on SeaDronesSee.
"""

import argparse
import os
import shutil
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch

from maritime_detr import Detector
from maritime_detr.core.images import read_image
from maritime_detr.core.tables import as_markdown
from maritime_detr.detector import read_card
from maritime_detr.experiments.before_after import Frames, keeping_recall, scores_on
from maritime_detr.experiments.tune import tune
from maritime_detr.review.archive import Archive
from maritime_detr.review.dataset import write_dataset
from maritime_detr.scoring.people import judge_people
from maritime_detr.survey import survey
from maritime_detr.survey.verdicts import FALSE_ALARM, OTHER, PERSON

from . import scenes
from .scenes import Scenes

_VERDICTS, _STRIPES = 50, 8
_MISSED = 0.15  # at the high recall


def _by_time(source: Scenes) -> tuple[Scenes, Scenes]:
    """Gives each clip's first 55% to the operator, and keeps its last 35% for scoring."""
    clips = groupby(source.records, lambda record: record.path.stem.rpartition("_")[0])
    flown, kept = [], []
    for clip in (list(frames) for _, frames in clips):
        flown += clip[: round(0.55 * len(clip))]
        kept += clip[round(0.65 * len(clip)) :]
    return source._replace(records=flown), source._replace(records=kept)


def _by_stripes(source: Scenes, folder: Path) -> tuple[Scenes, Scenes]:
    """Makes two frames of each, which show alternate stripes of it and are blurred between."""
    folder.mkdir(parents=True, exist_ok=True)
    halves: tuple[list, list] = [], []
    for record in source.records:
        image, width = read_image(record.path), record.size_hw[1]
        blurred = cv2.resize(
            cv2.resize(image, (8, 4), interpolation=cv2.INTER_AREA), image.shape[1::-1]
        )
        for half, frames in enumerate(halves):
            shown = np.arange(width) * _STRIPES // width % 2 == half
            weight = cv2.erode(shown[None].astype(np.float32), np.ones((1, 17)))
            weight = cv2.blur(weight, (17, 1))[..., None]
            path = folder / f"{record.path.stem}_{half}.jpg"
            cv2.imwrite(str(path), (weight * image + (1 - weight) * blurred).astype(np.uint8))
            sides = np.column_stack([record.xywh[:, 0], record.xywh[:, ::2].sum(1)])
            whole = shown[sides.clip(0, width - 1).astype(int)].all(1)
            frames.append(replace(record, path=path, crowd=record.crowd | ~whole))
    return source._replace(records=halves[0]), source._replace(records=halves[1])


def review(archive: Archive, flown: Scenes, seed: int) -> list[str]:
    """Judges possible people, drawn from the whole queue, as the labels say."""
    records = {str(record.path): record for record in flown.records}
    queue = [entry for entry in archive.board().entries.values() if entry["person"]]
    verdicts = []
    for index in np.random.default_rng(seed).permutation(len(queue))[:_VERDICTS]:
        entry = queue[index]
        box = np.array([entry["box"]])
        judged = judge_people(records[entry["source"]], flown.people, box, np.ones(1))
        hit = (judged.found > 0).any()
        verdicts.append(PERSON if hit else FALSE_ALARM if len(judged.false) else OTHER)
        archive.journal.add({"do": "verdict", "id": entry["id"], "verdict": verdicts[-1]})
    return verdicts


def prepare(args: argparse.Namespace, folder: Path) -> Scenes:
    """Surveys, reviews and labels. Returns the frames that are kept for scoring."""
    shutil.rmtree(folder, ignore_errors=True)
    if args.water == "afo":
        flown, kept = _by_stripes(scenes.labelled(args.data / "afo", ["test"]), folder / "frames")
    else:
        flown, kept = _by_time(scenes.labelled(args.data / "mobdrone", ["train", "val"]))
    detector, photos = Detector(args.model, args.score_thr), [each.path for each in flown.records]
    survey(detector, photos, folder / "survey", notify=lambda _: None, imagery="colour")
    verdicts = review(archive := Archive(folder / "survey"), flown, args.seed)
    print({verdict: verdicts.count(verdict) for verdict in set(verdicts)})
    print(dict(write_dataset(archive, folder / "data")))
    return kept


def _compare(args: argparse.Namespace, tuned: Path, kept: Scenes) -> list[list[str]]:
    own = scenes.labelled(args.data / "seadronessee", ["val"])
    sets = [Frames("", *each) for each in (kept, own)]
    (old, old_own), (new, new_own) = (scores_on(model, sets) for model in (args.model, tuned))
    start, chosen = (read_card(model).score_thr for model in (args.model, tuned))
    low = np.sort(old.people)[round(_MISSED * len(old.people))]
    pairs = {
        "Equal recall": (start, keeping_recall([old], [new], start)),
        "Equal, high recall": (low, keeping_recall([old], [new], low)),
        "As tune set it": (start, chosen),
    }
    rows = [["", "Threshold", f"Found, of {len(old.people)}", "False alarms", "Original recall"]]
    for name, (first, second) in pairs.items():
        counts = zip(old.counts(first)[:2], new.counts(second)[:2], strict=True)
        recalls = (old_own.people >= first).mean(), (new_own.people >= second).mean()
        cells = [f"{first:.2f} to {second:.2f}", *(f"{a} to {b}" for a, b in counts)]
        rows.append([name, *cells, "{:.1%} to {:.1%}".format(*recalls)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--water", choices=["afo", "mobdrone"], required=True)
    parser.add_argument("--model", default="sea")
    parser.add_argument("--score-thr", type=float, help="of the survey; default: the model's")
    parser.add_argument("--seed", type=int, default=0, help="for the contacts that are judged")
    args = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    kept = prepare(args, folder := args.out / f"{args.water}_{args.seed}")
    began = os.times()
    report = tune([folder / "data"], folder / "tuned", args.model)
    minutes = (sum(os.times()[:4]) - sum(began[:4])) / 60
    print(f"{report}\ntune took {minutes:.1f} CPU minutes. On {len(kept.records)} other frames:")
    print(as_markdown(_compare(args, folder / "tuned/model.pth", kept)))


if __name__ == "__main__":
    main()
