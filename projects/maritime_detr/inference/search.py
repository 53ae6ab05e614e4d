"""Finds objects in a frame of any size, with any engine that can run the network on windows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from ..core.boxes import clip, rescaled
from ..core.defaults import SCORE_THR
from ..core.detections import Detections, is_crowded, is_fading_crowd, is_saturated
from ..core.errors import InputError
from ..core.images import MOST_PIXELS
from ..core.resize import rescale, rescale_parts, scaled_size
from ..core.scale import COARSER, LARGEST_SHARE, ScaleRule, check_scale
from .merge import CREDIBLE, View, merge
from .windows import BLOCK, core, cover, in_blocks, split, tile

MODES = ("full", "sparse")

_LEAST_SCORE = 0.01
_CROWD_WINDOWS = (512, 256, 160)  # each is tried where the one before runs out of queries
_WEAK_ALARM = 0.7  # few objects get a lower score from a distilled scout
_SCOUTED_BLOCKS = 5  # the side of the scout's window around a point; its core is what counts
_LEAST_KEPT = 0.99
_LEAST_OBJECTS = 100  # fewer cannot show 99%
_MOST_SEARCHED = 0.8  # with more, the scout costs about what it saves


def batch_pixels(on_cpu: bool) -> int:
    """For an `Engine`. On a CPU more would leave the caches; elsewhere, more is faster."""
    return 2**19 if on_cpu else 2**22


class Engine(Protocol):
    """Runs the networks on (B, H, W, 3) uint8 RGB windows, whose sides are whole blocks."""

    @property
    def batch_pixels(self) -> int:
        """How many pixels to hand over at once. It bounds the memory."""

    def detect_windows(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's corners (B, Q, 4) in pixels, and its class scores (B, Q, classes)."""

    def scout_windows(self, rgb: np.ndarray) -> np.ndarray:
        """(B, rows, columns): for each block, a score that an object is there."""


class Calibration(NamedTuple):
    """The scout's threshold, and how a sparse search did with it on frames not trained on.

    Attributes:
        objects: How many labelled objects the full search found there; 0 if there was no trial.
        kept: The sparse search's recall as a share of the full search's.
        searched: The sparse search's window area as a share of the full search's.
    """

    threshold: float = 0.0
    objects: float = 0.0
    kept: float = 0.0
    searched: float = 1.0

    @property
    def objection(self) -> str | None:
        """Why sparse search is not the default, if it is not."""
        if self.objects < _LEAST_OBJECTS:
            return f"trusting sparse search takes a trial on {_LEAST_OBJECTS} objects or more"
        if self.kept < _LEAST_KEPT - 1e-6:
            return f"sparse search kept less than {_LEAST_KEPT:.0%}"
        return "sparse search saves too little" if self.searched > _MOST_SEARCHED else None


class _Seen(NamedTuple):
    """What one window holds, and whether it had too few queries for that."""

    window: np.ndarray
    view: View
    is_crowded: bool
    is_saturated: bool


@dataclass(frozen=True)
class Search:
    """Resizes a frame to its working scale, detects in windows and coarse views, and merges.

    Attributes:
        crop: The side of the training crops.
        window: The longest side of a full search's windows.
        patch: The side of a sparse search's windows.
        mode: "full" or "sparse", or None for sparse where the calibration allows it.
        scale: One scale for every frame, instead of the `rule`.
        distilled: The scout learnt from this very detector's output. It then holds at any scale
            and for the coarse views, and its weak alarms get smaller patches.
        multi_label: Lists an object under each class, as benchmarks expect, not only its best.
        score_thr: The caller will drop less confident objects, so they need not all be merged.
    """

    engine: Engine
    rule: ScaleRule = field(default_factory=ScaleRule)
    calibration: Calibration = field(default_factory=Calibration)
    crop: int = 160
    window: int = 2048
    patch: int = 160
    mode: str | None = None
    scale: float | None = None
    distilled: bool = False
    multi_label: bool = False
    score_thr: float = 0.0

    def __post_init__(self) -> None:
        for name, side in ("window", self.window), ("patch", self.patch):
            if side % BLOCK or side < 3 * BLOCK:
                raise InputError(f"a {name} is a multiple of {BLOCK} from {3 * BLOCK}, not {side}")
        if self.mode not in (None, *MODES):
            raise InputError(f"search is {' or '.join(MODES)}, not {self.mode!r}")
        check_scale(self.scale)
        if self.mode == "sparse" and not self.calibration.objects:
            raise InputError(
                "this model is not calibrated for sparse search; run maritime-detr calibrate, "
                "or search in full"
            )

    @property
    def settings(self) -> dict[str, Any]:
        """As plain data, all that a model says about its search."""
        names = "crop", "window", "patch", "mode", "scale", *["distilled"] * self.distilled
        plain = {name: getattr(self, name) for name in names}
        return plain | {"rule": self.rule._asdict(), "calibration": self.calibration._asdict()}

    @classmethod
    def from_settings(cls, engine: Engine, settings: dict[str, Any]) -> "Search":
        """The inverse of `settings`."""
        rule, calibration = ScaleRule(**settings["rule"]), Calibration(**settings["calibration"])
        plain = {key: settings[key] for key in settings.keys() - {"rule", "calibration"}}
        return cls(engine, rule, calibration, **plain)

    @property
    def is_sparse(self) -> bool:
        """Whether the scout chooses the windows. Unless distilled, it holds at one scale only."""
        if self.mode:
            return self.mode == "sparse"
        own_scale = self.scale is None or np.allclose(self.rule, ScaleRule(self.scale))
        return bool(own_scale or self.distilled) and not self.calibration.objection

    def __str__(self) -> str:
        scale = ScaleRule(self.scale) if self.scale else self.rule
        return f"{'sparse' if self.is_sparse else 'full'} search, with a working scale of {scale}"

    def resize(self, frame: np.ndarray) -> np.ndarray:
        """The frame at its working scale."""
        scale = self.scale or self.rule(frame.shape)
        if frame.shape[0] * frame.shape[1] * scale**2 > MOST_PIXELS:
            raise InputError(
                f"a frame of {frame.shape[1]}x{frame.shape[0]} at scale {scale:g} is over the "
                f"limit of {MOST_PIXELS // 10**6} megapixels; lower the scale"
            )
        return rescale(frame, scale)

    def tiles(self, image: np.ndarray) -> np.ndarray:
        """A full search's windows on a resized frame."""
        return tile(in_blocks(image.shape), self.window // BLOCK)

    def scout(self, image: np.ndarray, windows: np.ndarray | None = None) -> np.ndarray:
        """Returns the scout's score for each block of a resized frame, or only in some windows."""
        grid = in_blocks(image.shape)
        heat, seen = np.zeros(grid, np.float32), np.zeros(grid, np.float32)
        for batch, rgb in self.batches(image, self.tiles(image) if windows is None else windows):
            for window, scores in zip(batch, self.engine.scout_windows(rgb), strict=True):
                seen[window[1] : window[3], window[0] : window[2]] = scores
                heat[core(window, grid)] = seen[core(window, grid)]
        return heat

    def _cover(self, heat: np.ndarray) -> np.ndarray:
        """Returns the windows that hold every block whose heat is an alarm."""
        threshold = self.calibration.threshold
        # A score that is not a number must raise the alarm, not hide a block.
        alarms = np.nan_to_num(heat, nan=1.0) - threshold
        tiles = tile((len(heat), heat.shape[1]), self.window // BLOCK)
        return cover(alarms, tiles, self.patch // BLOCK, (_WEAK_ALARM - threshold) * self.distilled)

    def windows(self, image: np.ndarray) -> np.ndarray:
        """Returns where the detector will look in a resized frame."""
        return self._cover(self.scout(image)) if self.is_sparse else self.tiles(image)

    def __call__(self, frame: np.ndarray) -> Detections:
        """The objects in a BGR frame, without their classes' names."""
        image = self.resize(frame)
        return self.detect(image, self.windows(image), frame.shape[:2])

    def around(self, frame: np.ndarray, points: np.ndarray) -> Detections:
        """Returns the small objects near some (N, 2) pixels of a BGR frame.

        A sparse search chooses its patches there as it would in the whole frame, so that the scores
        are alike.
        """
        scale = self.scale or self.rule(frame.shape)
        heat = np.zeros(grid := in_blocks(scaled_size(frame.shape, scale)))
        blocks = (points * scale // BLOCK).clip(0, np.subtract(grid[::-1], 1)).astype(int)
        heat[blocks[:, 1], blocks[:, 0]] = 1
        if self.is_sparse:
            sides = np.minimum(_SCOUTED_BLOCKS, grid[::-1])
            starts = (blocks - sides // 2).clip(0, grid[::-1] - sides)
            parts = np.hstack([starts, starts + sides])
            scouted = self.scout(rescale_parts(frame, scale, parts * BLOCK), parts)
            heat = scouted * cv2.dilate(heat, np.ones((3, 3), np.uint8))
        windows = self._cover(heat)
        image = rescale_parts(frame, scale, windows * BLOCK)
        views = list(self._views(image, windows, 1, image.shape[:2]))
        return self._merged(views, image.shape[:2], frame.shape[:2])

    def detect(
        self, image: np.ndarray, windows: np.ndarray, size_hw: tuple[int, int]
    ) -> Detections:
        """Returns the objects in some windows of a resized frame and in its coarse views.

        Args:
            size_hw: The frame's own size, in whose pixels the boxes are given.
        """
        working_hw, views, zoom = image.shape[:2], self._fine_views(image, windows), 1
        while max(image.shape[:2]) > 2 * LARGEST_SHARE * self.crop:
            image, zoom = rescale(image, 1 / COARSER), zoom * COARSER
            windows = self.windows(image) if self.distilled else self.tiles(image)
            views += self._views(image, windows, zoom, working_hw)
        return self._merged(views, working_hw, size_hw)

    def _merged(
        self, views: list[_Seen], working_hw: tuple[int, int], size_hw: tuple[int, int]
    ) -> Detections:
        """Returns one detection for each object that the views hold, the most confident first."""
        if not views:
            empty = np.zeros((0, 4), np.float32)
            return Detections(empty, empty[:, 0], np.zeros(0, np.int64), ())
        xyxy, scores = merge([each.view for each in views], LARGEST_SHARE * self.crop)
        saturated = any(each.is_saturated for each in views if each.view.zoom == 1)
        saturated |= is_fading_crowd(scores.max(1), self.score_thr)

        shown = scores >= (_LEAST_SCORE if self.multi_label else scores.max(1, keepdims=True))
        rows, labels = np.nonzero(shown)
        order = np.argsort(-scores[rows, labels], kind="stable")
        rows, labels = rows[order], labels[order]
        xyxy = clip(rescaled(xyxy[rows], working_hw, size_hw), size_hw)
        return Detections(
            xyxy.astype("f"), scores[rows, labels], labels, (), saturated, scores[rows]
        )

    def _fine_views(self, image: np.ndarray, windows: np.ndarray) -> list[_Seen]:
        """Looks in the windows, and again in smaller ones wherever a crowd uses up the queries."""
        look = partial(self._views, image, zoom=1, working_hw=image.shape[:2])
        views, tiles = list(look(windows)), self.tiles(image)
        # A smaller window would get fewer queries, so it is padded to the first one's size.
        padded = min(self.window, _CROWD_WINDOWS[0])
        if not any(each.is_crowded for each in views) or self._crowds_blank(image, padded):
            return views
        if not np.array_equal(windows, tiles):
            views = list(look(tiles))
        for side in (side for side in _CROWD_WINDOWS if side < self.window):
            parts = [split(each.window, side // BLOCK) for each in views if each.is_crowded]
            if parts:
                views = [each for each in views if not each.is_crowded]
                views += look(np.concatenate(parts), least_side=padded)
        return views

    def _crowds_blank(self, image: np.ndarray, side: int) -> bool:
        """Whether the model sees a crowd in plain water too, as a barely trained one does."""
        blank = np.full((1, side, side, 3), np.median(image[::8, ::8, ::-1], (0, 1)), np.uint8)
        return is_crowded(self.engine.detect_windows(blank)[1][0].max(1))

    def _views(
        self,
        image: np.ndarray,
        windows: np.ndarray,
        zoom: int,
        working_hw: tuple[int, int],
        least_side: int = 0,
    ) -> Iterator[_Seen]:
        """Yields what each window holds. See `batches` for `least_side`."""
        to_working = partial(rescaled, from_hw=image.shape, to_hw=working_hw)
        least = max(_LEAST_SCORE, CREDIBLE * min(self.score_thr, SCORE_THR))
        ends = (0, 0, *in_blocks(image.shape)[::-1])
        for batch, rgb in self.batches(image, windows, least_side):
            for window, xyxy, scores in zip(batch, *self.engine.detect_windows(rgb), strict=True):
                pixels, best = window * BLOCK, scores.max(1)
                width, height = pixels[2:] - pixels[:2]
                xyxy = clip(xyxy, (height, width)) + np.tile(pixels[:2], 2)
                xyxy = clip(xyxy, image.shape[:2])
                kept = (best >= least) & (xyxy[:, 2:] > xyxy[:, :2]).all(1)
                bounds = np.where(window == ends, [-np.inf] * 2 + [np.inf] * 2, to_working(pixels))
                view = View(bounds, zoom, to_working(xyxy[kept]), scores[kept])
                yield _Seen(window, view, is_crowded(best), is_saturated(best, len(best)))

    def batches(
        self, image: np.ndarray, windows: np.ndarray, least_side: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Windows of one shape at a time, with their pixels as an engine takes them.

        Args:
            least_side: A smaller window is padded to this, with its median colour.
        """
        sizes = (windows[:, 2:] - windows[:, :2]) * BLOCK
        for width, height in sorted({*map(tuple, sizes.tolist())}):
            alike = windows[(sizes == (width, height)).all(1)]
            padded_hw = max(height, least_side), max(width, least_side)
            step = max(1, self.engine.batch_pixels // math.prod(padded_hw))
            for start in range(0, len(alike), step):
                batch = alike[start : start + step]
                rgb = np.empty((len(batch), *padded_hw, 3), np.uint8)
                for padded, (x1, y1, x2, y2) in zip(rgb, batch * BLOCK, strict=True):
                    part, pixels = image[y1:y2, x1:x2], padded[:height, :width]
                    if padded.shape != pixels.shape:
                        padded[:] = np.median(part[::4, ::4, ::-1], (0, 1))
                    rows, columns, _ = part.shape
                    cv2.cvtColor(part, cv2.COLOR_BGR2RGB, pixels[:rows, :columns])
                    # Repeating the frame's edge draws no line for the network to mistake.
                    pixels[:rows, columns:] = pixels[:rows, columns - 1 : columns]
                    pixels[rows:] = pixels[rows - 1]
                yield batch, rgb
