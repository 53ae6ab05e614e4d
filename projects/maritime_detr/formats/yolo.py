"""YOLO data sets: a `data.yaml` or a list of classes, and a text file for each image."""

import math
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from ..core.errors import InputError, first_line
from ..core.images import files_under, is_image
from .folders import SPLIT_NAMES
from .records import Fault, LabelSet, Splits
from .text_labels import orphans, read_list, read_records, read_text

_LABEL_FOLDERS = {"images": "labels", "Images": "Labels"}
_SURELY_PIXELS = 1.5  # labelling tools overshoot 1 a little


def parse_row(
    line: str, size_hw: tuple[int, int], num_classes: int, keypoints: bool = False
) -> list[float]:
    """A class and then, in fractions, a centre-size box with an optional score, or a polygon."""
    label, *values = map(float, line.split())
    if not (label.is_integer() and 0 <= label < num_classes):
        raise ValueError(f"class {label:g} is not one of 0 to {num_classes - 1}")
    if len(values) in (4, 5) or (keypoints and len(values) > 4):
        values = values[:4]
        x, y, w, h = values[0] - values[2] / 2, values[1] - values[3] / 2, values[2], values[3]
    elif len(values) >= 6 and len(values) % 2 == 0:
        x, y = min(values[::2]), min(values[1::2])
        w, h = max(values[::2]) - x, max(values[1::2]) - y
    else:
        raise ValueError(f"{len(values)} numbers after the class are neither a box nor a polygon")
    if not all(math.isfinite(value) and value <= _SURELY_PIXELS for value in values):
        raise ValueError("coordinates must be fractions of the image")
    height, width = size_hw
    return [x * width, y * height, w * width, h * height, label, 0, w * width * h * height]


def _resolve(entry: str, bases: list[Path]) -> Path:
    """The path as written or, failing that, its end: it may be Roboflow's or another machine's."""
    given = PurePosixPath(str(entry).replace("\\", "/"))
    inside = [part for part in given.parts if part not in ("..", "/")]
    tails = [Path(*inside[start:]) for start in range(max(1, len(inside) - 1))]
    candidates = [base / path for path in (given, *tails) for base in bases]
    return next((path for path in candidates if path.exists()), bases[-1] / given)


def _list_images(entries: Any, bases: list[Path]) -> list[Path]:
    images: list[Path] = []
    entries = entries if isinstance(entries, list) else [entries]
    paths = [_resolve(entry, bases) for entry in entries]
    for entry, path in zip(entries, paths, strict=True):
        if paths.count(path) > 1:
            raise InputError(f"the data set names {' and '.join(entries)}, but has only {path}")
        if path.is_dir():
            images += filter(is_image, files_under(path))
        elif path.is_file():
            images += [_resolve(line, [path.parent, *bases]) for line in read_list(path)]
        else:
            raise InputError(f"the data set names {entry}, but there is no {path}")
    return images


def _label_file(image: Path) -> Path | None:
    """It lies under `labels` in place of the last `images`, or beside the image."""
    parts = image.parent.parts
    swapped = [
        Path(*parts[:i], _LABEL_FOLDERS[part], *parts[i + 1 :])
        for i, part in enumerate(parts)
        if part in _LABEL_FOLDERS
    ]
    files = (f / (image.stem + s) for f in (*swapped[-1:], image.parent) for s in (".txt", ".TXT"))
    return next((path for path in files if path.is_file()), None)


def _read(root: Path, source: Path, settings: dict[str, Any], entries: Any) -> LabelSet:
    names = settings["names"]
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(f"{source} must give its names as 0: first, 1: second, without gaps")
        names = [names[str(label)] for label in range(len(names))]
    if not isinstance(names, list) or not names or len(set(names)) < len(names):
        raise InputError(f"{source} must list the class names, each once")
    bases = [root / str(settings.get("path") or ""), root]
    pairs = [(image, _label_file(image)) for image in _list_images(entries, bases)]
    parse = partial(parse_row, num_classes=len(names), keypoints="kpt_shape" in settings)
    images, faults = read_records(pairs, parse)
    found = [label for _, label in pairs if label]
    folders = {label.parent for label in found}
    for own in (folder / "classes.txt" for folder in folders):  # as LabelImg leaves it
        if own.is_file() and read_list(own) != names:
            raise InputError(f"{own} and {source} list different classes; keep the right one")
    if found:
        kind = "image without a label file, taken as empty"
        faults += [Fault(kind, str(image)) for image, label in pairs if not label]
    if not str(entries).endswith(".txt"):  # a list may pick some files of a folder
        present = (p for f in folders for p in f.glob("[!.]*.txt") if p.name != "classes.txt")
        faults += orphans(present, found, fatal=False)
    classes = tuple(map(str, names))
    return LabelSet(source, classes, tuple(range(len(classes))), images, bool(found), faults)


def _settings(root: Path) -> tuple[Path, dict[str, Any]] | None:
    """The file that names the classes, and what it says."""
    for path in dict.fromkeys([*root.glob("data.y*ml"), *sorted(root.glob("*.y*ml"))]):
        try:
            settings = yaml.load(read_text(path), yaml.BaseLoader)  # a class named "no" stays text
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {first_line(error)}") from error
        if isinstance(settings, dict) and "names" in settings:
            return path, settings
    patterns = "classes.txt", "*.names", "labels/*/classes.txt", "*/labels/classes.txt"
    for path in (
        p for pattern in (*patterns, "*/_darknet.labels") for p in sorted(root.glob(pattern))
    ):
        return path, {"names": read_list(path)}
    return None


def find_splits(root: Path) -> Splits:
    """Readers for the splits that the YAML file names, or else for the usual folders."""
    if not (found := _settings(root)):
        return {}
    source, settings = found
    splits: Splits = {}
    for split, spellings in SPLIT_NAMES.items():
        named = [
            settings[name] for name in spellings if settings.get(name) not in (None, "", "null")
        ]
        usual = [
            p.format(n)
            for n in spellings
            for p in ("images/{}", "Images/{}", "{}/Images", "{}/images", "{}.txt", "{}")
        ]
        if entries := named or [entry for entry in usual if (root / entry).exists()]:
            splits[split] = partial(_read, root, source, settings, entries[0])
    return splits
