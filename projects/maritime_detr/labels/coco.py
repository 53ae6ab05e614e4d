"""COCO JSON, and the looser dialects of it that data sets and labelling tools write."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import read_json
from ..core.images import is_image, read_size
from ..core.memory import collector_paused
from .check import refuse_other_boxes
from .folders import SPLIT_NAMES, Finder, glob, image_id
from .json_entries import box_of, parse_each, whole_number
from .records import IGNORED, Entry, Fault, LabelSet, Reader, Row, Splits, make_records
from .telemetry import describe_flight
from .text_labels import read_records

# Categories that mark regions to ignore: SeaDronesSee's, HIT-UAV's, and converted VisDrone's.
_IGNORED_NAMES = {"ignored", "dontcare", "ignored regions"}


def _box(annotation: dict[str, Any]) -> tuple[int | str, int, Row]:
    """Returns an annotation's image id, its category id, and (x, y, w, h, crowd, area)."""
    x, y, w, h = box_of(annotation)
    area = float(annotation.get("area") or 0) or w * h
    marks = annotation.get("iscrowd"), annotation.get("ignore")
    crowd = any(marks) and any(json.loads(str(mark).lower()) for mark in marks if mark)
    # CVAT gives a turned box as it was before the turn, which is about its centre.
    extra = annotation.get("attributes")
    if isinstance(extra, dict) and "occluded" in extra and extra.get("rotation"):
        angle = math.radians(float(extra["rotation"]))
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        wide, high = w * cos + h * sin, w * sin + h * cos
        x, y, w, h = x + (w - wide) / 2, y + (h - high) / 2, wide, high
    category = whole_number(annotation["category_id"])
    return image_id(annotation["image_id"]), category, (x, y, w, h, crowd, area)


def _category(category: dict[str, Any]) -> tuple[int, str, str]:
    return (
        whole_number(category["id"]),
        str(category["name"]),
        str(category.get("supercategory", "")),
    )


def _image(image: dict[str, Any], finder: Finder, folders: list[Path]) -> tuple[str, Entry]:
    name = image.get("filename") or image["file_name"]  # the first: HIT-UAV
    file = finder.image(name, folders)
    height, width = (int(float(image.get(side) or 0)) for side in ("height", "width"))
    # Label Studio leaves out the size of an image that has no boxes.
    size_hw = (height, width) if height and width else read_size(file)
    entry = Entry(image_id(image["id"]), file, size_hw, [], **describe_flight(image))
    alarms = tuple(box_of({"bbox": box}) for box in image.get("false_alarms", ()))
    return name, entry._replace(partial=bool(image.get("partly_labelled")), alarms=alarms)


def _names(path: Path, categories: list[tuple[int, str, str]], used: set[int]) -> dict[int, str]:
    names: dict[int, str] = {}
    for key, name, _ in categories:
        if names.setdefault(key, name) != name:
            raise InputError(f"{path} gives the category id {key} to {names[key]} and to {name}")
    if unknown := used - names.keys():
        raise InputError(f"{path} has boxes of category {min(unknown)}, which it does not list")
    # Roboflow lists the project itself as category 0, the parent of the real ones.
    if 0 not in used and {parent for key, _, parent in categories if key} == {names.get(0)}:
        del names[0]
    return names


def _lists(path: Path, classes_from: Path | None) -> list[list[Any]]:
    data = read_json(path)
    if not isinstance(data, dict):
        raise InputError(f"{path} is not COCO labels: it is not an object that lists images")
    if classes_from and not data.get("categories"):
        data["categories"] = _lists(classes_from, None)[1]
    data["annotations"] = data.get("annotations") or data.get("annotation") or []  # or HIT-UAV's
    for key in (keys := ("images", "categories", "annotations")):
        if not isinstance(data.get(key), list):
            raise InputError(f"{path} is not COCO labels: it has no list named {key}")
    return [data[key] for key in keys]


@collector_paused()
def read_coco(
    path: Path, image_folders: Iterable[Path] = (), classes_from: Path | None = None
) -> LabelSet:
    """Reads one annotation file. Classes are ordered by category id, and images by theirs.

    Args:
        classes_from: The file whose categories serve if this one lists none.
    """
    listed, categories, boxes = _lists(path, classes_from)
    complaint = f"{path} is not COCO labels"
    boxes = parse_each(boxes, _box, complaint)
    names = _names(path, parse_each(categories, _category, complaint), {box[1] for box in boxes})
    ids = sorted(i for i, name in names.items() if name.lower() not in _IGNORED_NAMES)
    classes = tuple(names[i] for i in ids)
    if len(set(classes)) < len(classes):
        raise InputError(f"{path} lists the class {max(classes, key=classes.count)} twice")
    label_of, rows = {category: label for label, category in enumerate(ids)}, defaultdict(list)
    for key, category, (x, y, w, h, crowd, area) in boxes:
        label = label_of.get(category, IGNORED)
        rows[key].append((x, y, w, h, label, crowd or label == IGNORED, area))

    faults: list[Fault] = []
    entries, named = {}, dict[Path, str]()
    folders = [*image_folders] or [path.parent, path.with_name("images")]
    parse = partial(_image, finder=Finder(), folders=folders)
    for name, entry in parse_each(listed, parse, complaint):
        if entry.id in entries:
            raise InputError(f"{path} lists two images with the id {entry.id}")
        if (other := named.setdefault(entry.path, name)) != name:
            faults.append(Fault("one file for two images", f"{other} and {name}", True))
        entries[entry.id] = entry._replace(rows=rows.pop(entry.id, []))
    faults += [Fault("boxes of an unlisted image", f"{path}, image {key}", True) for key in rows]
    ordered = [entries[key] for key in sorted(entries, key=lambda key: (isinstance(key, str), key))]
    refuse_other_boxes(((entry.rows, entry.size_hw) for entry in ordered), path)
    images, ignored_ids = make_records(ordered, faults), tuple(names.keys() - set(ids))
    return LabelSet(path, classes, tuple(ids), images, bool(boxes), faults, ignored_ids)


def _only(files: list[Path], split: str) -> Path:
    if len(files) > 1:
        raise InputError(f"both {files[0]} and {files[1].name} could be the {split} labels")
    return files[0]


def _folders(root: Path, *names: str) -> list[Path]:
    found = [*filter(None, (Finder().find(root, name.split("/")) for name in names))]
    return [*(found or [root / names[0]]), root]


def _subset(file: Path) -> str:
    """Returns the subset in a file's name, such as train2017 in instances_train2017.json."""
    return re.sub("(?i)^instances_", "", file.stem)


def _locate(root: Path) -> dict[str, tuple[Path, list[Path]]]:
    """Returns each split's annotation file under `root`, and where its images may be."""
    patterns = (
        "annotations/instances_{}.json",
        "annotations/{}.json",
        "annotations/instances_{}*.json",
        "{}/_annotations.coco.json",
        "{}/annotations.json",
        "instances_{}.json",
        "{}.json",
    )
    located = {}
    for split, spellings in SPLIT_NAMES.items():
        searches = ((s, glob(root, p.format(s))) for p in patterns for s in spellings)
        if found := next((search for search in searches if search[1]), None):
            name, file = found[0], _only(found[1], split)
            full = _subset(file)
            folders = [f"images/{name}", f"{name}/images", name, f"images/{full}", full]
            located[split] = file, _folders(root, *folders, f"compressed/images/{name}", "images")
    return located


def _read_bare_images(folder: Path, classes_from: Path) -> LabelSet:
    """Reads a test split that has no label file. An image's id is its name."""
    pairs = [(image, None) for image in sorted(filter(is_image, folder.iterdir()))]
    images, faults = read_records(pairs, lambda line, size_hw: ())
    labels = read_coco(classes_from)
    return replace(labels, source=folder, images=images, labelled=False, faults=faults)


def find_splits(root: Path) -> Splits:
    """Returns a reader for each split under `root`, or under SeaDronesSee's `compressed/`."""
    located = _locate(root) or _locate(root / "compressed")
    splits: Splits = {split: partial(read_coco, *place) for split, place in located.items()}
    if known := located.get("val") or located.get("train"):
        if "test" in located:
            splits["test"] = partial(read_coco, *located["test"], known[0])
        elif bare := glob(root, "images/test") + glob(root, "compressed/images/test"):
            splits["test"] = partial(_read_bare_images, bare[0], known[0])
    return splits


def find_named(root: Path, split: str, file: Path | None, images: Path | None) -> Reader:
    """Returns a reader for the labels in `file`, of the images in that folder.

    Either defaults to the split's own. A file that is another split's has that split's images.
    """
    located = _locate(root) or _locate(root / "compressed")
    own_file, folders = located.get(split, (None, []))
    if (file := file or own_file) is None:
        raise InputError(f"{root} has no COCO {split} labels for data_prefix; give ann_file too")
    if not file.is_file():
        raise InputError(f"ann_file {file} does not exist")
    if images and not images.is_dir():
        raise InputError(f"data_prefix {images} is not a folder")
    name = _subset(file)
    elsewhere = [*_folders(root, f"images/{name}", name, "images"), file.parent]
    folders = next(
        (f for known, f in located.values() if known.samefile(file)), folders + elsewhere
    )
    return partial(read_coco, file, [images] if images else folders)


def find_export(folder: Path) -> Reader | None:
    """Returns a reader for one unsplit export of Label Studio, CVAT or Roboflow, or None."""
    for pattern in "result.json", "annotations/instances_*.json", "_annotations.coco.json":
        if files := glob(folder, pattern):
            file = _only(files, folder.name)
            return partial(read_coco, file, _folders(folder, f"images/{_subset(file)}", "images"))
    return None
