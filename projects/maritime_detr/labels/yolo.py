"""YOLO data sets: a `data.yaml` or a list of classes, and a text file for each image."""

import math
import re
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from ..core.errors import InputError, first_line
from ..core.files import read_text
from ..core.images import files_under, is_image
from .folders import SPLIT_NAMES, Finder, Match, glob, parts_of, split_paths
from .records import Fault, LabelSet, Reader, Row, Splits
from .text_labels import LabelFinder, numbers, orphans, read_list, read_records

_SURELY_PIXELS = 1.5  # labelling tools overshoot 1 a little
_QUOTED_COMMA = re.compile(r'"(-?\d+),(\d+)"')
_COMMA_SEPARATED = re.compile(r'\s*"?[\d.]+"?\s*,')


def parse_row(
    line: str, size_hw: tuple[int, int], num_classes: int, keypoints: bool = False
) -> Row:
    """Parses one line of a YOLO label file into a row in pixels.

    The line has a class, and then either a polygon or a box's centre and size with an optional
    score. Coordinates are fractions of the image.
    """
    if "," in line:
        separated = _COMMA_SEPARATED.match(line)
        line = _QUOTED_COMMA.sub(r"\1.\2", line) if separated else line.replace(",", ".")
    label, *values = numbers(" ".join(line.split()))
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
    if not math.isfinite(sum(values)) or max(values) > _SURELY_PIXELS:
        raise ValueError("coordinates must be fractions of the image")
    height, width = size_hw
    return x * width, y * height, w * width, h * height, label, 0, w * width * h * height


def _resolve(entry: str, bases: list[Path], finder: Finder) -> Path:
    """Finds a path that the data set names.

    If it does not exist as written, its leading folders are dropped one by one, since it may come
    from Roboflow or from another machine.
    """
    given = parts_of(str(entry))
    inside = [part for part in given if part not in ("..", "/")]
    tails = (inside[start:] for start in range(max(1, len(inside) - 1)))
    tries = product((Match.EXACT, Match.FOLDED), (given, *tails), bases)
    found = (finder.find(base, parts, match) for match, parts, base in tries)
    return next(filter(None, found), None) or bases[-1].joinpath(*given)


def _list_images(entries: Any, bases: list[Path], finder: Finder) -> list[Path]:
    images: list[Path] = []
    entries = entries if isinstance(entries, list) else [entries]
    paths = [_resolve(entry, bases, finder) for entry in entries]
    for entry, path in zip(entries, paths, strict=True):
        if paths.count(path) > 1:
            raise InputError(f"the data set names {' and '.join(entries)}, but has only {path}")
        if path.is_dir():
            images += filter(is_image, files_under(path))
        elif path.is_file():
            near = [*dict.fromkeys([path.parent, *bases])]
            images += [_resolve(line, near, finder) for line in read_list(path)]
        else:
            raise InputError(f"the data set names {entry}, but there is no {path}")
    return images


def _label_folders(folder: Path, finder: Finder) -> list[Path]:
    """Returns the folders that may hold the labels of the images in `folder`.

    The first has `labels` in place of the last `images`, if it exists. The last is `folder` itself.
    """
    parts = folder.parts
    last = [index for index, part in enumerate(parts) if part.lower() == "images"][-1:]
    name = "Labels" if last and parts[last[0]] == "Images" else "labels"
    swapped = (finder.find(Path(*parts[:i]), [name, *parts[i + 1 :]]) for i in last)
    return [*filter(None, swapped), folder]


def _classes(source: Path, names: Any) -> list[str]:
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(f"{source} must give its names as 0: first, 1: second, without gaps")
        names = [names[str(label)] for label in range(len(names))]
    named = isinstance(names, list) and names and all(n and isinstance(n, str) for n in names)
    if not named or len(set(names)) < len(names):
        raise InputError(f"{source} must list the class names, each once and none empty")
    return names


def _read(root: Path, source: Path, settings: dict[str, Any], entries: Any) -> LabelSet:
    names, finder = _classes(source, settings["names"]), Finder()
    bases = [root.joinpath(*parts_of(str(settings.get("path") or ""))), root]
    listed = _list_images(entries, bases, finder)
    folders_of, label_file = cache(partial(_label_folders, finder=finder)), LabelFinder(listed)
    pairs = [(image, label_file(image, folders_of(image.parent))) for image in listed]
    parse = partial(parse_row, num_classes=len(names), keypoints="kpt_shape" in settings)
    images, faults = read_records(pairs, parse)
    found = [label for _, label in pairs if label]
    folders = {label.parent for label in found}
    lists = [own for folder in folders if (own := finder.find(folder, ["classes.txt"]))]
    for own in lists:  # as LabelImg leaves them
        if read_list(own) != names:
            raise InputError(f"{own} and {source} list different classes; keep the right one")
    if found:
        kind = "image without a label file, taken as empty"
        faults += [Fault(kind, str(image)) for image, label in pairs if not label]
    if not str(entries).lower().endswith(".txt"):  # a list may pick some files of a folder
        faults += orphans(folders, found + lists, fatal=False)
    labels = LabelSet(source, tuple(names), tuple(range(len(names))), images, bool(found), faults)
    return replace(labels, images_checked=True)


def _settings(root: Path) -> tuple[Path, dict[str, Any]] | None:
    """Returns the file that names the classes and its settings, or None."""
    for path in dict.fromkeys(glob(root, "data.y*ml") + glob(root, "*.y*ml")):
        try:
            settings = yaml.load(read_text(path), yaml.BaseLoader)  # a class named "no" stays text
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
            raise InputError(f"{path}{line} is not valid YAML: {error.problem}") from error
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {first_line(error)}") from error
        if isinstance(settings, dict):
            settings = {key.lower(): value for key, value in settings.items()} | settings
            if "names" in settings:
                return path, settings
    patterns = "classes.txt", "*.names", "labels/*/classes.txt", "*/labels/classes.txt"
    for pattern in *patterns, "*/_darknet.labels":
        for path in glob(root, pattern):
            return path, {"names": read_list(path)}
    return None


def find_splits(root: Path) -> Splits:
    """Returns readers for the splits that the YAML file names, or else for the usual folders."""
    if not (found := _settings(root)):
        return {}
    source, settings = found
    splits: Splits = {}
    for split, spellings in SPLIT_NAMES.items():
        named = (settings[n] for n in spellings if settings.get(n) not in (None, "", "null", "~"))
        usual = split_paths(root, split, "images/{}", "{}/images", "{}.txt", "{}")
        if entries := next(named, None) or next((p.relative_to(root) for p in usual), None):
            splits[split] = partial(_read, root, source, settings, entries)
    return splits


def find_export(folder: Path) -> Reader | None:
    """Returns a reader for one unsplit export of Label Studio or CVAT, or None."""
    if len(splits := find_splits(folder)) == 1:
        return splits.popitem()[1]
    found, images = _settings(folder), glob(folder, "images")
    if splits or not found:
        return None
    return partial(_read, folder, *found, images[0].name if images else ".")
