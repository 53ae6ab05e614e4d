"""PR and F1 curves, the confusion matrix and training curves, as PNG files."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.defaults import SCORE_THR
from ..core.files import atomic_write
from .evaluation import Evaluation
from .matching import confusion_matrix
from .paper import CONFIDENCES, RECALLS

_CURVES = {
    "loss": "training loss",
    "lr": "learning rate",
    "coco/bbox_mAP_50": "validation mAP50 (COCO)",
    "coco/bbox_mAP": "validation mAP (COCO)",
}


@contextmanager
def _figure(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    with matplotlib.rc_context({"text.parse_math": False}):  # class names are plain text
        figure = Figure(size, dpi=130, layout="constrained")
        yield figure
        with atomic_write(path) as file:
            figure.savefig(file, format="png")


def _class_curves(axes: Axes, x: np.ndarray, curves: np.ndarray, names: list[str]) -> None:
    """One line for each class and a bold one for their mean, which `names` ends with."""
    lines = [*axes.plot(x, curves.T, linewidth=1.2), *axes.plot(x, curves.mean(0), "k", lw=2.5)]
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)


def _plot_confusion(axes: Axes, evaluation: Evaluation) -> None:
    counts = confusion_matrix(evaluation.pairs, len(evaluation.classes), SCORE_THR)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.6 else "black"
        text = f"{counts[row, column]}\n{shares[row, column]:.0%}"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    ticks = range(len(counts))
    axes.set_xticks(ticks, [*evaluation.classes, "missed"], rotation=35, ha="right")
    axes.set_yticks(ticks, [*evaluation.classes, "false alarm"])
    title = f"At IoU 0.5 and a score of {SCORE_THR}; shares are of each row"
    axes.set(xlabel="found as", ylabel="labelled as", title=title)


def plot_evaluation(evaluation: Evaluation, folder: Path) -> None:
    """Writes `pr_curve.png`, `f1_curve.png` and `confusion_matrix.png`."""
    paper = evaluation.paper
    names = [*(evaluation.classes[label] for label in paper.labels), "all classes"]
    with _figure(folder / "pr_curve.png", (8.5, 5)) as figure:
        axes = figure.subplots()
        aps = [paper.summary(label)["mAP50"] for label in [*paper.labels, None]]
        labelled = [f"{name}: AP50 {ap:.3f}" for name, ap in zip(names, aps, strict=True)]
        _class_curves(axes, RECALLS, paper.envelope[:, 0], labelled)
        axes.set(xlabel="recall", ylabel="precision", title="At IoU 0.5, by the papers' protocol")
    with _figure(folder / "f1_curve.png", (8.5, 5)) as figure:
        axes, best = figure.subplots(), paper.operating_point
        _class_curves(axes, CONFIDENCES, paper.f1, names)
        axes.axvline(CONFIDENCES[best], color="k", linestyle=":")
        title = f"Mean F1 {paper.f1[:, best].mean():.3f} at a score of {CONFIDENCES[best]:.3f}"
        axes.set(xlabel="score threshold", ylabel="F1", title=title)
    side = min(20, 4 + 0.45 * len(evaluation.classes))
    with _figure(folder / "confusion_matrix.png", (side + 1, side)) as figure:
        _plot_confusion(figure.subplots(), evaluation)


def read_curves(work_dir: Path) -> dict[str, dict[int, float]]:
    """Each logged figure by step. Where a resumed run repeated steps, the later log wins."""
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for log in sorted(work_dir.glob("*/vis_data/scalars.json")):
        for line in log.read_text().splitlines():
            if line.endswith("}"):  # a killed run may have left half a line
                values = json.loads(line)
                for key in _CURVES.keys() & values.keys():
                    curves[key][values["step"]] = values[key]
    return curves


def plot_training(runs: Mapping[str, Path], path: Path) -> None:
    """The loss, learning rate and validation scores of some named work directories."""
    with _figure(path, (10, 7 + 0.1 * len(runs))) as figure:
        panels = dict(zip(_CURVES, figure.subplots(2, 2, sharex=True).flat, strict=True))
        lines = []
        for work_dir in runs.values():
            curves = read_curves(work_dir)
            for key, axes in panels.items():
                steps = sorted(curves[key])
                (line,) = axes.plot(steps, [curves[key][step] for step in steps], ".-", ms=3)
            lines.append(line)
        for key, axes in panels.items():
            axes.set(title=_CURVES[key], xlabel="step")
            axes.grid(alpha=0.3)
        figure.legend(lines, list(runs), loc="outside lower center", ncols=2, frameon=False)
