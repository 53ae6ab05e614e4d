"""Flights over real water, with real swimmers pasted at known places."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.scenes import Scenes
from benchmarks.simulator import homography
from maritime_detr.core.boxes import xywh_to_xyxy
from maritime_detr.core.images import read_image
from maritime_detr.survey import read_survey

WATERS = {
    "blue": ("iv_272.jpg", 0.5, 0.1),
    "green": ("k8_241.jpg", 0.95, 0.95),
    "weed": ("a_303.jpg", 0.9, 0.9),
    "dark": ("k5_20.jpg", 0.95, 0.95),
}
"""Squares of AFO's frames with nobody in them, by how far down and right they lie."""

_TEXEL_M, _PATCH_PX, _SEA_PX = 0.03, 512, 4096
_BENDS, _BEND_PX = 24, 18
PERIOD_M = _TEXEL_M * _SEA_PX
"""The water repeats after this."""

_PYRAMID, _LEAST_PX = 4, 14
_SURROUND = 1.6  # a swimmer is cut out with the water around, in a box of so many times theirs
_SIZE_M, _SIZE_SPREAD = 0.88, 0.4  # log-normal, as SeaDronesSee's swimmers are
_UPRIGHT = 0.3  # of a swimmer's length shows above the water


def _tiled(
    tile: np.ndarray, xs: np.ndarray, ys: np.ndarray, how: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Samples a square that repeats. With cubic interpolation, OpenCV does not wrap."""
    xs, ys = ((each % len(tile)).astype(np.float32) for each in (xs, ys))
    return cv2.remap(tile, xs, ys, how, borderMode=cv2.BORDER_WRAP)


def open_water(afo: Path, name: str) -> np.ndarray:
    """Returns one of the `WATERS`, mirrored into tiles, and bent so that no two of them match."""
    file, *shares = WATERS[name]
    image = read_image(next(afo.rglob(file)))
    top, left = (np.subtract(image.shape[:2], _PATCH_PX) * shares).astype(int)
    patch = image[top : top + _PATCH_PX, left : left + _PATCH_PX]
    patch = np.hstack([patch, patch[:, ::-1]])
    bends = np.random.default_rng(0).normal(0, _BEND_PX, (2, _BENDS, _BENDS)).astype(np.float32)
    ys, xs = np.indices((_SEA_PX, _SEA_PX), np.float32)
    coarse = xs * (_BENDS / _SEA_PX), ys * (_BENDS / _SEA_PX)
    across, down = (_tiled(each, *coarse, cv2.INTER_CUBIC) for each in bends)
    return _tiled(np.vstack([patch, patch[::-1]]), xs + across, ys + down, cv2.INTER_CUBIC)


def swimmers(source: Scenes) -> list[np.ndarray]:
    """Cuts out each labelled person who is alone and large enough."""
    cuts = []
    for record in source.records:
        xyxy, image = xywh_to_xyxy(record.xywh), None
        for box, own in zip(xyxy, record.labels, strict=True):
            middle, half = (box[:2] + box[2:]) / 2, _SURROUND * (box[2:] - box[:2]) / 2
            low, high = np.round([middle - half, middle + half]).astype(int)
            touched = ((xyxy[:, :2] < high) & (xyxy[:, 2:] > low)).all(1).sum()
            inside = (low >= 0).all() and (high <= record.size_hw[::-1]).all()
            if (
                own in source.people
                and touched == 1
                and inside
                and min(box[2:] - box[:2]) >= _LEAST_PX
            ):
                image = read_image(record.path) if image is None else image
                cuts.append(image[low[1] : high[1], low[0] : high[0]].astype(np.float32))
    return cuts


def people_at(places: np.ndarray, cuts: Sequence[np.ndarray], rng: np.random.Generator) -> list:
    """Returns a swimmer of a random size and look for each north and east."""
    sizes = _SIZE_M * np.exp(_SIZE_SPREAD * rng.standard_normal(len(places)).clip(-2, 2))
    return [
        (*at, size, cuts[rng.integers(len(cuts))]) for at, size in zip(places, sizes, strict=True)
    ]


def people_found(folder: Path, boxes: Callable[[dict], dict]) -> dict[int, set[str]]:
    """Returns the contacts of each person whom a survey saw as one; the false ones are under -1.

    Args:
        boxes: Gives each person's true box in the frame of a sighting.
    """
    stored, found = read_survey(folder), defaultdict(set)
    persons = {str(row["id"]) for row in stored.contacts if row["person"]}
    for row in (row for row in stored.sightings() if row["contact"] in persons):
        middle = np.array([row[n] for n in ("x1", "y1", "x2", "y2")], float).reshape(2, 2).mean(0)
        inside = [
            index
            for index, box in boxes(row).items()
            if ((box[:2] - 2 < middle) & (middle < box[2:] + 2)).all()
        ]
        for index in inside or [-1]:
            found[index].add(row["contact"])
    return found


class PastedSea:
    """Draws a sea from a pose.

    Args:
        people: Each one's north, east, size in metres (the root of the box's area) and picture.
    """

    def __init__(
        self, water: np.ndarray, people: Sequence[tuple], size_hw: tuple[int, int]
    ) -> None:
        self._levels, self._people, self._size_hw = [water], people, size_hw
        for _ in range(_PYRAMID - 1):
            self._levels.append(cv2.pyrDown(self._levels[-1]))

    def _water(self, matrix: np.ndarray, focal: float) -> np.ndarray:
        """Draws each strip of rows from the level that suits its distance."""
        rows, columns = self._size_hw
        image, inverse = np.empty((rows, columns, 3), np.uint8), np.linalg.inv(matrix)
        for top in range(0, rows, step := rows // 12):
            nearness = max((inverse @ [columns / 2, top + step / 2, 1])[2], 1e-4)
            level = int(np.clip(np.log2(1 / (nearness * focal * _TEXEL_M)) + 0.5, 0, _PYRAMID - 1))
            xs, ys = np.arange(columns), np.arange(top, min(top + step, rows))[:, None]
            north, east, depth = (a * xs + b * ys + c for a, b, c in inverse)
            texels = np.maximum(depth, 1e-5) * _TEXEL_M * 2**level
            image[top : top + step] = _tiled(self._levels[level], east / texels, -north / texels)
        return image

    def __call__(
        self, pose: np.ndarray, under: Collection[int] = ()
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Returns the picture, and the box of each person who is wholly in it and not `under`."""
        matrix = homography(pose, self._size_hw)
        focal = self._size_hw[1] / 2 / np.tan(np.radians(pose[6] / 2))
        image, boxes = self._water(matrix, focal), {}
        for index, (north, east, size_m, cut) in enumerate(self._people):
            *pixel, depth = matrix @ [north, east, 1]
            if depth < 1 or index in under:
                continue
            slope = pose[2] / np.linalg.norm([north - pose[0], east - pose[1], pose[2]])
            scale = _SURROUND * size_m * focal / depth / np.sqrt(np.prod(cut.shape[:2]))
            flat = min(1, slope + _UPRIGHT * np.sqrt(1 - slope**2))
            size = np.maximum(2, np.round(scale * np.multiply(cut.shape[1::-1], (1, flat)))).astype(
                int
            )
            low = np.round(np.divide(pixel, depth) - size / 2).astype(int)
            if (low >= 0).all() and (low + size <= self._size_hw[::-1]).all():
                _paste(image[low[1] : low[1] + size[1], low[0] : low[0] + size[0]], cut)
                half = size / _SURROUND / 2
                boxes[index] = np.concatenate([low + size / 2 - half, low + size / 2 + half])
        return image, boxes


def _paste(water: np.ndarray, cut: np.ndarray) -> None:
    """Blends a swimmer in. Only the water in the cut takes on the new water's colour."""
    edge = np.concatenate([cut[0], cut[-1], cut[:, 0], cut[:, -1]])
    own = np.median(edge, 0)
    spread = np.percentile(np.linalg.norm(edge - own, axis=1), 90) + 10
    unlike = np.linalg.norm(cut - own, axis=2, keepdims=True) / (3 * spread)
    tinted = cut + (np.median(water, (0, 1)) - own) * (1 - unlike.clip(0, 1))
    ramps = [np.clip(5 * (1 - abs(np.linspace(-1, 1, n))) - 0.5, 0, 1) for n in cut.shape[:2]]
    layers = np.dstack([tinted, np.outer(*ramps)]).astype(np.float32)
    layers = cv2.resize(layers, water.shape[1::-1], interpolation=cv2.INTER_AREA)
    water[:] = (water + (layers[..., :3] - water) * layers[..., 3:]).clip(0, 255)
