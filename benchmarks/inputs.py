"""Small and large inputs for `commands`, all made from AFO's frames, on which nothing was tuned."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.simulated_files import write_video
from maritime_detr.core.files import write_json
from maritime_detr.core.images import read_image
from maritime_detr.labels.text_labels import read_list
from maritime_detr.labels.yolo import parse_row

CLASSES = ("swimmer", "boat", "jetski", "life_saving_appliances", "buoy")
_HUMAN, _BUOY = 0, 3  # AFO's; its other four classes float, and count as boats here
_LARGE = {"train": 90_000, "val": 15_000, "test": 1_500}
_CROP_WH, _LEAST_IN_CROP = np.array([640, 512]), 6

Sample = tuple[Path, tuple[int, int], np.ndarray]
"""An image, its height and width, and rows of x, y, w, h and label."""


def _frames(afo: Path) -> list[Sample]:
    samples = []
    for path in sorted(afo.glob("PART_*/PART_*/images/*.jpg"))[:4]:
        size_hw = read_image(path).shape[:2]
        lines = read_list(afo / f"PART_1/PART_1/6categories/{path.stem}.txt")
        rows = np.array([parse_row(line, size_hw, 6)[:5] for line in lines]).reshape(-1, 5)
        rows[:, 4] = np.select([rows[:, 4] == _HUMAN, rows[:, 4] == _BUOY], [0, 4], 1)
        samples.append((path, size_hw, rows))
    return samples


def _saved(path: Path, image: np.ndarray, rows: np.ndarray) -> Sample:
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)
    return path, image.shape[:2], rows


def _crops(frame: Sample, folder: Path, count: int) -> list[Sample]:
    path, size_hw, rows = frame
    image, rng, crops = read_image(path), np.random.default_rng(0), []
    while len(crops) < count:
        x, y = corner = rng.integers(0, size_hw[::-1] - _CROP_WH)
        own = rows - (x, y, 0, 0, 0)
        own = own[((own[:, :2] >= 0) & (own[:, :2] + own[:, 2:4] <= _CROP_WH)).all(1)]
        if _LEAST_IN_CROP <= len(own) <= _LEAST_IN_CROP + 2:
            right, bottom = corner + _CROP_WH
            crops.append(_saved(folder / f"{len(crops)}.jpg", image[y:bottom, x:right], own))
    return crops


def _crowd(frame: Sample, path: Path) -> Sample:
    """One person, 1,000 times."""
    x, y, w, h, _ = min(frame[2][frame[2][:, 4] == 0], key=lambda row: abs(max(row[2:4]) - 50))
    left, top = round(x + w / 2) - 48, round(y + h / 2) - 43
    tile = read_image(frame[0])[top : top + 86, left : left + 96]
    rows = [(96 * i + x - left, 86 * j + y - top, w, h, 0) for i in range(40) for j in range(25)]
    return _saved(path, np.tile(tile, (25, 40, 1)), np.array(rows))


def _link(samples: Sequence[Sample], count: int, folder: Path) -> list[Sample]:
    """The samples over and over, as hard links."""
    folder.mkdir(parents=True)
    listed = [samples[index % len(samples)] for index in range(count)]
    for index, (path, _, _) in enumerate(listed):
        os.link(path, folder / f"{index}.jpg")
    return listed


def _write_coco(root: Path, samples: Sequence[Sample], counts: dict[str, int]) -> None:
    for split, count in counts.items():
        listed = list(enumerate(_link(samples, count, root / "images" / split)))
        images = [
            {"id": index, "file_name": f"{index}.jpg", "height": height, "width": width}
            for index, (_, (height, width), _) in listed
        ]
        boxes = [
            {"image_id": index, "category_id": int(label), "bbox": box}
            for index, (_, _, rows) in listed
            for *box, label in rows.round(1).tolist()
        ]
        categories = [{"id": label, "name": name} for label, name in enumerate(CLASSES)]
        labels = {"images": images, "annotations": boxes, "categories": categories}
        write_json(root / f"annotations/instances_{split}.json", labels)
        print(f"{root.name}, {split}: {len(images)} images and {len(boxes)} boxes")


def _write_yolo(root: Path, samples: Sequence[Sample], counts: dict[str, int]) -> None:
    for split, count in counts.items():
        (root / "labels" / split).mkdir(parents=True)
        for index, (_, size_hw, rows) in enumerate(_link(samples, count, root / "images" / split)):
            boxes = np.c_[rows[:, :2] + rows[:, 2:4] / 2, rows[:, 2:4]] / (size_hw[::-1] * 2)
            np.savetxt(root / f"labels/{split}/{index}.txt", np.c_[rows[:, 4], boxes], "%.6g")
    (root / "classes.txt").write_text("\n".join(CLASSES))


def _write_log(path: Path, count: int) -> None:
    """Lanes of 100 photos, which are 4 s and 30 m apart."""
    rows = (
        f"{4 * n + s},{54 + (n % 100 + s / 4) * 27e-5:.7f},{8 + n // 100 * 77e-5:.7f},60,0,-90,70\n"
        for n in range(count)
        for s in range(4)
    )
    path.write_text("time,lat,lon,height,gimbal_yaw,gimbal_pitch,fov\n" + "".join(rows))


def write_inputs(afo: Path, out: Path) -> None:
    """Fills the new folder `out`."""
    frames = [_saved(out / "made" / p.name, read_image(p), rows) for p, _, rows in _frames(afo)]
    busiest = max(frames, key=lambda frame: len(frame[2]))
    crops, image = _crops(busiest, out / "made", 200), read_image(busiest[0])
    _write_coco(out / "small", frames, {"train": 4, "val": 4})
    _write_coco(out / "crowd", [_crowd(busiest, out / "made/crowd.jpg")], {"train": 8, "val": 8})
    _write_coco(out / "large", crops, _LARGE)
    _write_yolo(out / "large_yolo", crops, _LARGE)
    _link(crops, 10_000, out / "photos")
    _write_log(out / "log.csv", 10_000)
    cv2.imwrite(str(out / "photo.jpg"), image)
    cv2.imwrite(str(out / "huge.jpg"), np.tile(image, (4, 3, 1)))
    write_video(out / "video.mp4", (image[n : n + 1080, n : n + 1920] for n in range(900)), 30)


if __name__ == "__main__":
    write_inputs(*map(Path, sys.argv[1:]))
