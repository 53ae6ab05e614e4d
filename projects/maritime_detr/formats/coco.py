"""COCO JSON, and the looser dialects of it that data sets and labelling tools write."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.images import is_image
from .folders import SPLIT_NAMES, ImageFinder, image_id
from .records import IGNORED, Fault, LabelSet, Splits, make_record
from .telemetry import describe_flight
from .text_labels import read_records

# Categories that mark regions to ignore: SeaDronesSee's, HIT-UAV's, and converted VisDrone's.
_IGNORED_NAMES = {"ignored", "dontcare", "ignored regions"}


def read_json(path: Path) -> Any:
    """Parses a JSON file in any of the encodings that JSON allows."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def read_coco(
    path: Path, image_folders: Iterable[Path] = (), classes_from: Path | None = None
) -> LabelSet:
    """Reads one annotation file. Classes are ordered by category id, and images by theirs.

    Args:
        classes_from: The file whose categories serve if this one lists none.
    """
    data = read_json(path)
    try:
        if classes_from and not data.get("categories"):
            data["categories"] = read_json(classes_from)["categories"]
        return _parse(path, data, ImageFinder([*image_folders] or [path.parent]))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not COCO labels: the key {error} is missing") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is not COCO labels: {error}") from error


def _parse(path: Path, data: dict[str, Any], finder: ImageFinder) -> LabelSet:
    annotations = data.get("annotations") or data.get("annotation") or []  # the second: HIT-UAV
    names = {int(category["id"]): str(category["name"]) for category in data["categories"]}
    used = {int(annotation["category_id"]) for annotation in annotations}
    if unknown := used - names.keys():
        raise InputError(f"{path} has boxes of category {min(unknown)}, which it does not list")
    # Roboflow lists the project itself as category 0, the parent of the real ones.
    parents = {c.get("supercategory") for c in data["categories"] if int(c["id"]) != 0}
    if 0 not in used and parents == {names.get(0, "")}:
        names.pop(0, None)
    ids = sorted(i for i, name in names.items() if name.lower() not in _IGNORED_NAMES)
    classes = tuple(names[i] for i in ids)
    if len(set(classes)) < len(classes):
        raise InputError(f"{path} lists the class {max(classes, key=classes.count)} twice")
    label_of = {category: label for label, category in enumerate(ids)}

    rows = defaultdict(list)
    for annotation in annotations:
        if len(annotation["bbox"]) != 4:
            raise ValueError(f"a bbox of image {annotation['image_id']} is {annotation['bbox']}")
        x, y, w, h = map(float, annotation["bbox"])
        label = label_of.get(int(annotation["category_id"]), IGNORED)
        crowd = label == IGNORED or any(int(annotation.get(k) or 0) for k in ("iscrowd", "ignore"))
        area = float(annotation.get("area") or w * h)
        rows[image_id(annotation["image_id"])].append((x, y, w, h, label, crowd, area))

    faults: list[Fault] = []
    images = {}
    named: dict[Path, str] = {}
    for entry in data["images"]:
        key = image_id(entry["id"])
        if key in images:
            raise InputError(f"{path} lists two images with the id {key}")
        name = entry.get("filename") or entry["file_name"]  # the first: HIT-UAV
        file = finder.find(name)
        if named.setdefault(file, name) != name:
            faults.append(Fault("one file for two images", f"{named[file]} and {name}", True))
        size_hw = int(float(entry["height"])), int(float(entry["width"]))
        record = make_record(key, file, size_hw, rows.pop(key, []), faults)
        images[key] = replace(record, **describe_flight(entry))
    faults += [Fault("boxes of an unlisted image", f"{path}, image {key}", True) for key in rows]
    ordered = [images[key] for key in sorted(images, key=lambda key: (isinstance(key, str), key))]
    ignored_ids = tuple(names.keys() - set(ids))
    return LabelSet(path, classes, tuple(ids), ordered, bool(annotations), faults, ignored_ids)


def _locate(root: Path) -> dict[str, tuple[Path, list[Path]]]:
    """Each split's annotation file under `root`, with the folders where its images may be."""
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
        searches = ((s, sorted(root.glob(p.format(s)))) for p in patterns for s in spellings)
        if found := next((search for search in searches if search[1]), None):
            name, files = found
            if len(files) > 1:
                raise InputError(f"both {files[0]} and {files[1].name} could be the {split} labels")
            full = files[0].stem.removeprefix("instances_")  # as in train2017
            folders = [f"images/{name}", f"{name}/images", name, f"images/{full}", full]
            folders += [f"compressed/images/{name}", "images", "."]
            located[split] = files[0], [root / folder for folder in folders]
    return located


def _read_bare_images(folder: Path, classes_from: Path) -> LabelSet:
    """A test split that has no list. An image's id is its name, as in SeaDronesSee."""
    pairs = [(image, None) for image in sorted(filter(is_image, folder.iterdir()))]
    images, faults = read_records(pairs, lambda line, size_hw: ())
    labels = read_coco(classes_from)
    return replace(labels, source=folder, images=images, labelled=False, faults=faults)


def find_splits(root: Path) -> Splits:
    """Readers for the files under `root`, or under `compressed/`, as SeaDronesSee may unpack."""
    located = _locate(root) or _locate(root / "compressed")
    splits: Splits = {split: partial(read_coco, *place) for split, place in located.items()}
    if known := located.get("val") or located.get("train"):
        bare = [root / "images" / "test", root / "compressed" / "images" / "test"]
        if "test" in located:
            splits["test"] = partial(read_coco, *located["test"], known[0])
        elif folder := next((folder for folder in bare if folder.is_dir()), None):
            splits["test"] = partial(_read_bare_images, folder, known[0])
    return splits
