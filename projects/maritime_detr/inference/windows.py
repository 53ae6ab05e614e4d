"""Where a search looks: windows as (N, 4) corners, counted in blocks of the resized frame.

A window answers for its core, which leaves out one block along each side that is not the frame's
own edge. Since all windows start on a block, the network's strides fall alike in all of them.
"""

from itertools import product

import numpy as np

BLOCK = 32
"""In pixels; it is the networks' coarsest stride."""


def in_blocks(size_hw: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns of blocks that cover so many pixels."""
    return -(-size_hw[0] // BLOCK), -(-size_hw[1] // BLOCK)


def _spans(length: int, most: int) -> list[tuple[int, int]]:
    if length <= most:
        return [(0, length)]
    count = -(-(length - 2) // (most - 2))
    size = -(-(length - 2) // count) + 2
    starts = (min(index * (size - 2), length - size) for index in range(count))
    return [(start, start + size) for start in starts]


def tile(grid_hw: tuple[int, int], most: int) -> np.ndarray:
    """The fewest equal windows, of at most `most` blocks a side, whose cores cover the grid."""
    rows, columns = (_spans(length, most) for length in grid_hw)
    return np.array([(x1, y1, x2, y2) for (y1, y2), (x1, x2) in product(rows, columns)])


def split(window: np.ndarray, most: int) -> np.ndarray:
    """Returns the tiles of one window, whose cores together cover its own."""
    width, height = window[2:] - window[:2]
    return tile((height, width), most) + np.tile(window[:2], 2)


def core(window: np.ndarray, grid_hw: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of the grid that a window answers for."""
    x1, y1, x2, y2 = window.tolist()
    height, width = grid_hw
    return slice(y1 + (y1 > 0), y2 - (y2 < height)), slice(x1 + (x1 > 0), x2 - (x2 < width))


def area(windows: np.ndarray) -> int:
    """The blocks in all the windows together, which is what they cost."""
    return int((windows[..., 2:] - windows[..., :2]).prod(-1).sum())


def _patch_around(
    marks: np.ndarray, seed: np.ndarray, size: np.ndarray, grid_wh: np.ndarray
) -> np.ndarray:
    """The patch whose core holds `seed` and the most marks (N, 2), as near its middle as may be."""
    starts = []
    for axis in 0, 1:
        insets = sorted(range(1, max(2, size[axis] - 1)), key=lambda i: abs(2 * i + 1 - size[axis]))
        starts.append((seed[axis] - np.array(insets)).clip(0, grid_wh[axis] - size[axis]))
    near = marks[(np.abs(marks - seed) < size).all(1)]
    across, down = (
        (near[:, axis] > start[:, None]) & (near[:, axis] < start[:, None] + size[axis] - 1)
        for axis, start in enumerate(starts)
    )
    held = across.astype(int) @ down.T
    x, y = np.unravel_index(held.argmax(), held.shape)
    start = np.array([starts[0][x], starts[1][y]])
    return np.concatenate([start, start + size])


def _trimmed(window: np.ndarray, marks: np.ndarray, grid_wh: np.ndarray) -> np.ndarray:
    """Returns the smallest part of a window, of three blocks or more, whose core holds `marks`."""
    low = np.minimum(marks.min(0) - 1, grid_wh - 3)
    high = np.maximum(marks.max(0) + 2, 3)
    return np.concatenate([np.maximum(low, window[:2]), np.minimum(high, window[2:])])


def cover(alarms: np.ndarray, tiles: np.ndarray, patch: int, weak: float = 0.0) -> np.ndarray:
    """Windows whose cores hold every block where `alarms` (H, W) is above zero.

    They are patches of `patch` blocks a side, the strongest alarm first. A tile that would need
    patches of nearly its own area is taken whole, so a busy frame gets exactly `tiles`.

    Args:
        weak: A patch whose alarms are all below this is trimmed to one block around them.
    """
    alarms, windows = alarms.copy(), []
    grid_wh = np.array(alarms.shape[::-1])
    size = np.minimum(patch, grid_wh)
    for whole in tiles:
        rows, columns = core(whole, alarms.shape)
        marks = np.argwhere(alarms[rows, columns] > 0)[:, ::-1] + (columns.start, rows.start)
        chosen, spent = list[np.ndarray](), 0
        while len(marks):
            seed = marks[alarms[marks[:, 1], marks[:, 0]].argmax()]
            window = _patch_around(marks, seed, size, grid_wh)
            ys, xs = core(window, alarms.shape)
            held = ((marks >= (xs.start, ys.start)) & (marks < (xs.stop, ys.stop))).all(1)
            trim = alarms[seed[1], seed[0]] < weak
            chosen.append(_trimmed(window, marks[held], grid_wh) if trim else window)
            marks = marks[~held]
            if (spent := spent + area(chosen[-1])) > 0.8 * area(whole):
                chosen = [whole]
                break
        for window in chosen:
            alarms[core(window, alarms.shape)] = 0
        windows += chosen
    return np.array(windows, int).reshape(-1, 4)
