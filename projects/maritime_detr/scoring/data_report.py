"""What a data set holds, and whether training would accept it."""

import os
from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

from ..core.errors import InputError, some_of
from ..core.resize import stretch_factor
from ..core.tables import as_markdown
from ..labels.check import find_faults, nothing_to_learn, summarise
from ..labels.copies import copies
from ..labels.layouts import missing_split, recognise
from ..labels.records import LabelSet

_TINY_PX = 8
_COPIED = "images as identical files under other names"


def _describe(labels: LabelSet, size_hw: tuple[int, int]) -> dict[str, Any]:
    images = labels.images
    counts = [int((~image.crowd).sum()) for image in images]
    classes = np.concatenate([[], *(image.labels[~image.crowd] for image in images)])
    sides = np.concatenate([np.zeros((0, 2)), *(im.xywh[~im.crowd, 2:] for im in images)])
    factors = np.array([stretch_factor(im.size_hw, size_hw) for im in images]).reshape(-1, 2)
    native, scaled = np.sqrt(sides.prod(1)), np.sqrt((sides * factors.repeat(counts, 0)).prod(1))

    def sizes(own: np.ndarray) -> dict[str, Any]:
        return {
            "objects": int(own.sum()),
            "median_px": round(float(np.median(native[own])), 1) if own.any() else None,
            "median_px_at_input": round(float(np.median(scaled[own])), 1) if own.any() else None,
            f"under_{_TINY_PX}_px_at_input": int((scaled[own] < _TINY_PX).sum()),
        }

    frame_sizes = Counter(f"{image.size_hw[1]}x{image.size_hw[0]}" for image in images)
    return {
        "source": str(labels.source),
        "labelled": labels.labelled,
        "images": len(images),
        "objects": sum(counts),
        "empty_images": counts.count(0),
        "most_objects_in_an_image": max(counts, default=0),
        "ignored_regions": sum(int(image.crowd.sum()) for image in images),
        "image_sizes": dict(frame_sizes.most_common()),
        "classes": {name: sizes(classes == label) for label, name in enumerate(labels.classes)},
    }


def _shared(splits: dict[str, LabelSet], field: str) -> dict[str, list[str]]:
    values = {
        split: {str(value) for image in labels.images if (value := getattr(image, field))}
        for split, labels in splits.items()
    }
    pairs = {f"{a} and {b}": sorted(values[a] & values[b]) for a, b in combinations(values, 2)}
    return {pair: shared for pair, shared in pairs.items() if shared}


def check_data(root: str | os.PathLike[str], size_hw: tuple[int, int]) -> dict[str, Any]:
    """The report. `refusals` lists what would stop training; object sizes are at `size_hw`."""
    layout, readers = recognise(root)
    if not readers:
        raise InputError(missing_split(root, "train", layout, readers))
    needed = ("train", "val")
    refusals = [missing_split(root, s, layout, readers) for s in needed if s not in readers]
    splits: dict[str, LabelSet] = {}
    faults = []
    for split, read in readers.items():
        try:
            splits[split] = labels = read()
            found = find_faults(labels)
            faults += [{"split": split, **fault._asdict()} for fault in found]
            causes = summarise(fault for fault in found if fault.fatal)
            labels.with_classes(next(iter(splits.values())).classes)
            causes += filter(None, [nothing_to_learn(labels)])
        except InputError as error:
            causes = [str(error)]
            faults.append({"split": split, "kind": "labels", "where": str(error), "fatal": True})
        if split in needed:
            refusals += [f"{split}: {cause}" for cause in causes]
    return {
        "layout": layout,
        "input_size": list(size_hw),
        "splits": {split: _describe(labels, size_hw) for split, labels in splits.items()},
        "shared_videos": _shared(splits, "video"),
        "shared_images": _shared(splits, "path"),
        "copied_images": copies({s: [im.path for im in x.images] for s, x in splits.items()}),
        "faults": faults,
        "refusals": refusals,
    }


def report_text(report: dict[str, Any]) -> str:
    """The report for a terminal, without its `refusals`."""
    height, width = report["input_size"]
    header = [
        "class",
        "objects",
        "median side (px)",
        f"at {width}x{height}",
        f"under {_TINY_PX} px there",
    ]
    parts = [f"Layout: {report['layout']}"]
    for split, facts in report["splits"].items():
        sizes = some_of(f"{count} of {size}" for size, count in facts["image_sizes"].items())
        parts.append(f"\n{split}: {facts['images']} images ({sizes or 'none readable'})")
        if not facts["labelled"]:
            parts.append("It has no labels.")
        if not (facts["labelled"] and facts["images"]):
            continue
        rows = [
            [name, *(f"{v:.1f}" if isinstance(v, float) else v for v in figures.values())]
            for name, figures in facts["classes"].items()
        ]
        parts += [
            f"{facts['objects']} objects, at most {facts['most_objects_in_an_image']} in an image; "
            f"{facts['empty_images']} empty images; {facts['ignored_regions']} ignored regions",
            as_markdown([header, *rows]),
        ]
    parts.append("")
    kinds = dict(shared_videos="videos", shared_images="images", copied_images=_COPIED)
    leaks = [
        f"{pair} share {len(shared)} {kind}, which flatters scores: {some_of(shared)}"
        for key, kind in kinds.items()
        for pair, shared in report[key].items()
    ]
    parts += leaks
    lines = Counter(f"{f['split']}: {f['kind']}: {f['where']}" for f in report["faults"])
    parts += [line + (f" ({count} times)" if count > 1 else "") for line, count in lines.items()]
    return "\n".join(parts if lines or leaks or report["refusals"] else [*parts, "No faults."])
