"""Scores a colour model, by default the shipped `sea`, on what it was not trained on.

    python -m benchmarks.shipped --data DIR --out work_dirs/shipped

DIR holds the folders seadronessee, mobdrone, afo, land and visdrone.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from maritime_detr import Detector
from maritime_detr.checkpoints.config import load_config
from maritime_detr.core.images import read_image
from maritime_detr.core.tables import as_markdown
from maritime_detr.labels.records import IGNORED
from maritime_detr.registry import DATASETS

from . import scenes
from .conditions import CONDITIONS
from .people import finder_of, outcome
from .scenes import Scenes

_TRAINED_LAND, _UNSEEN_LAND = ("brighton_*", "caliterra_*"), "seneca_*"
_TILE_WH, _GRID = np.array([96, 86]), (25, 40)


def held_out(data: Path) -> Scenes:
    """The frames of SeaDronesSee and MOBDrone that the recipe of `sea` does not train on."""
    settings = load_config("shipped_sea").train_dataloader.dataset
    settings.data_root = [data / "seadronessee", data / "mobdrone"]
    settings.negatives = [data / "land" / site for site in _TRAINED_LAND]
    records = DATASETS.build(settings).held_out_records
    return Scenes([record for record in records if not record.negative], [0])


def _crowds(source: Scenes, folder: Path, count: int = 3) -> list[Scenes]:
    """4K frames that each show one person 1,000 times: those alone and nearest to 50 px long."""
    alone = []
    for record in source.records:
        centres = record.xywh[:, :2] + record.xywh[:, 2:] / 2
        for index in np.flatnonzero(np.isin(record.labels, source.people)):
            near = abs(centres - centres[index]) < (_TILE_WH + record.xywh[:, 2:]) / 2
            if near.all(1).sum() == 1:
                alone.append((abs(record.xywh[index, 2:].max() - 50), record, index))
    crowds = []
    for number, (_, record, index) in enumerate(sorted(alone, key=lambda each: each[0])[:count]):
        box, path = record.xywh[index], folder / f"crowd_{number}.jpg"
        tile = cv2.getRectSubPix(read_image(record.path), _TILE_WH.tolist(), box[:2] + box[2:] / 2)
        cv2.imwrite(str(path), np.tile(tile, (*_GRID, 1)))
        corners = np.indices(_GRID[::-1]).reshape(2, -1).T * _TILE_WH + (_TILE_WH - box[2:]) / 2
        xywh, zeros = np.hstack([corners, np.tile(box[2:], (1000, 1))]), np.zeros(1000, int)
        crowd = replace(record, path=path, xywh=xywh, labels=zeros, crowd=zeros > 0)
        crowds.append(Scenes([crowd], [0]))
    return crowds


def _streets(root: Path) -> Scenes:
    """Streets, where whatever is labelled, people too, counts neither way."""
    records = scenes.labelled(root, ["train"]).records
    return Scenes([replace(r, labels=np.full_like(r.labels, IGNORED)) for r in records], [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", default="sea")
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, help="generated frames are kept here")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    detector, full = Detector(args.model), finder_of(Detector(args.model, search="full"))
    find, threshold = finder_of(detector), detector.score_thr
    afo, own = scenes.labelled(args.data / "afo", ["test"]), held_out(args.data)
    unpeopled = [record for record in afo.records if not np.isin(record.labels, afo.people).any()]
    sets = {"AFO": afo, "AFO, without people": afo._replace(records=unpeopled)}
    sets["Unseen land"] = scenes.empty(args.data / "land" / _UNSEEN_LAND)
    sets["Streets"] = _streets(args.data / "visdrone")
    sets |= {f"Crowd {n + 1}": each for n, each in enumerate(_crowds(afo, args.out))}
    sets["Held out"] = own
    for name, source in ("Held out", own), ("AFO", afo):
        sets |= {f"{name}, {each}": scenes.under(each, source, args.out) for each in CONDITIONS}

    rows = [[f"At {threshold:g}", "Frames", "People", "AP", "Recall", "False alarms a frame"]]
    rows[0].append("Of the people whom a full search finds")
    for name, source in sets.items():
        result = outcome(find, source)
        people = len(result.found)
        scores = [f"{result.ap:.1f}", f"{result.recall(threshold):.1f}"] if people else ["", ""]
        alarms = f"{result.false_alarms(threshold):.1f}"
        in_full = outcome(full, source).found >= threshold
        kept = f"{(result.found[in_full] >= threshold).sum()} of {in_full.sum()}"
        rows.append([name, str(result.frames), str(people), *scores, alarms, kept])
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
