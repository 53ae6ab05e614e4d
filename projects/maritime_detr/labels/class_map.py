"""Renames, merges and ignores the classes of a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from ..core.errors import InputError, some_of
from .folders import fold
from .records import IGNORED, ImageRecord, LabelSet, class_keys

ClassMap = Mapping[str, str | None]
"""The new name of each class that changes. None turns its boxes into regions to ignore."""

Ignore = Mapping[str, str | Sequence[str]]
"""For each pattern of file names, the classes whose boxes are regions to ignore there."""


def check_class_map(class_map: object) -> None:
    """Raises unless `class_map` maps each class name to a new name or None."""
    if not isinstance(class_map, Mapping) or not all(
        isinstance(old, str) and (new is None or (isinstance(new, str) and new.strip()))
        for old, new in class_map.items()
    ):
        raise InputError(
            f"class_map gives each class a new name or None, as in dict(person='swimmer', "
            f"wood=None), not {class_map!r}"
        )


def new_names(classes: Sequence[str], class_map: ClassMap) -> list[str | None]:
    """Returns what each class is called under the map."""
    own, keys = class_keys(classes, list(class_map))
    by_key = dict(zip(keys, class_map.values(), strict=True))
    return [by_key.get(key, name) for key, name in zip(own, classes, strict=True)]


def _relabelled(image: ImageRecord, new_label: np.ndarray) -> ImageRecord:
    labels = new_label[image.labels]
    return replace(image, labels=labels, crowd=image.crowd | (labels == IGNORED))


def map_classes(labels: LabelSet, class_map: ClassMap) -> LabelSet:
    """Returns the labels under their new names. Classes that get one name become one class."""
    names = new_names(labels.classes, class_map)
    if tuple(names) == labels.classes:
        return labels
    key_of = fold if class_keys(labels.classes) == [[*map(fold, labels.classes)]] else str
    classes: dict[str, tuple[str, int]] = {}
    for old, new, category in zip(labels.classes, names, labels.category_ids, strict=True):
        if new is not None and (new == old or key_of(new) not in classes):
            classes[key_of(new)] = new, category
    order = list(classes)
    new_label = np.array([IGNORED if n is None else order.index(key_of(n)) for n in [*names, None]])
    dropped = (id_ for id_, name in zip(labels.category_ids, names, strict=True) if name is None)
    return replace(
        labels,
        classes=tuple(name for name, _ in classes.values()),
        category_ids=tuple(category for _, category in classes.values()),
        images=[_relabelled(image, new_label) for image in labels.images],
        ignored_ids=(*labels.ignored_ids, *dropped),
    )


def ignore_in_files(labels: LabelSet, ignore: Ignore, class_map: ClassMap) -> LabelSet:
    """Returns the labels with those boxes as regions to ignore.

    A pattern is matched against the end of an image's path, in any letter case. A class goes by
    its own name, or by the one that `class_map` will give it.
    """
    if not isinstance(ignore, Mapping) or not all(ignore):
        raise InputError(
            f"ignore gives each pattern of file names its classes, as in {{'DJI_0804*': "
            f"['person']}}, not {ignore!r}"
        )
    renamed = new_names(labels.classes, class_map)
    spellings = [{fold(a), fold(b or a)} for a, b in zip(labels.classes, renamed, strict=True)]
    images, notes = list(labels.images), list(labels.notes)
    for pattern, given in ignore.items():
        matching = [
            index
            for index, image in enumerate(images)
            if PurePath(str(image.path).lower()).match(pattern.lower())
        ]
        if not matching:
            continue
        names = [given] if isinstance(given, str) else given
        if unknown := [n for n in names if not any(fold(n) in each for each in spellings)]:
            raise InputError(
                f"ignore names {some_of(unknown)} in the files {pattern}, but the classes of "
                f"{labels.source} are {some_of(labels.classes, 8)}"
            )
        keys = set(map(fold, names))
        new_label = [IGNORED if keys & each else label for label, each in enumerate(spellings)]
        for index in matching:
            images[index] = _relabelled(images[index], np.array([*new_label, IGNORED]))
        notes.append(f"{', '.join(names)} is ignored in the {len(matching)} images {pattern}")
    return replace(labels, images=images, notes=notes)
