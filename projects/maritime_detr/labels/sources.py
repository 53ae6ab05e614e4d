"""Joins several data sets, and pictures with nothing in them, into one set of labels."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError, some_of
from .class_map import ClassMap, Ignore, check_class_map, ignore_in_files, map_classes
from .folders import SPLIT_NAMES, fold
from .layouts import UNNAMED, Named, Root, missing_split, read_split, recognise, root_folder
from .negatives import read_negatives
from .records import NO_CATEGORY, LabelSet, class_keys


def as_list(value: Any) -> list[Any]:
    """Returns a setting that takes one value or several as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def split_name(split: str | Sequence[str]) -> str:
    """Returns a name for one split or several, such as "train+val"."""
    return "+".join(as_list(split))


class _Source(NamedTuple):
    root: Root
    name: str
    layout: str
    splits: Collection[str]
    named: Named = UNNAMED

    def read(self, wanted: Sequence[str]) -> Iterator[tuple[str, LabelSet]]:
        """Yields the name and labels of each wanted split that this data set has."""
        for split in wanted:
            if split in self.splits:
                yield split, read_split(self.root, split, self.layout, self.named)


def _names(roots: Sequence[Root]) -> list[str]:
    """Returns each root's folder name, with its parents where two would have the same."""
    folders = [Path(os.path.abspath(root_folder(root))) for root in roots]
    real = [folder.resolve() for folder in folders]
    if twice := [root for root, path in zip(roots, real, strict=True) if real.count(path) > 1]:
        raise InputError(f"the data set {twice[0]} is given twice")

    def name(folder: Path) -> str:
        depth = 1
        while sum(other.parts[-depth:] == folder.parts[-depth:] for other in folders) > 1:
            depth += 1
        return Path(*folder.parts[-depth:]).as_posix()

    return [name(folder) for folder in folders]


def _find(roots: Sequence[Root], layout: str | Sequence[str], split: str) -> list[_Source]:
    if not roots:
        raise InputError("data_root names no data set")
    layouts = [layout] * len(roots) if isinstance(layout, str) else list(layout)
    if len(layouts) != len(roots):
        raise InputError(f"there are {len(layouts)} layouts for {len(roots)} data sets")
    sources = []
    for root, name, given in zip(roots, _names(roots), layouts, strict=True):
        found, splits = recognise(root, given)
        if not splits and len(roots) > 1 and isinstance(layout, str):
            found, splits = recognise(root)
        if not splits:
            hint = "; pictures with nothing in them go after --negatives" * (len(roots) > 1)
            raise InputError(missing_split(root, split, found, splits) + hint)
        sources.append(_Source(root, name, found, splits))
    return sources


def _refuse_unused(class_map: ClassMap, parts: Sequence[LabelSet], idle: list[_Source]) -> None:
    """Raises if the class map names a class that no data set has.

    `idle` lists the data sets that lack the wanted split. Their classes count too.
    """
    known = [name for part in parts for name in part.classes]
    if set(map(fold, class_map)) - set(map(fold, known)):
        known += [n for each in idle for n in next(each.read(list(SPLIT_NAMES)))[1].classes]
    if unknown := [key for key in class_map if fold(key) not in map(fold, known)]:
        raise InputError(
            f"the class map names {some_of(unknown)}, which no data set has; their classes are "
            f"{some_of(dict.fromkeys(known), 16)}; give the whole map with --class-map"
        )


def _union(parts: Sequence[LabelSet]) -> list[str]:
    """Returns every class once, in order of appearance and as it was first spelt."""
    names: dict[str, str] = {}
    for part, keys in zip(parts, class_keys(*(part.classes for part in parts)), strict=True):
        for key, name in zip(keys, part.classes, strict=True):
            names.setdefault(key, name)
    return list(names.values())


def _pinned(labels: LabelSet, classes: Sequence[str], advice: str, may_lack: bool) -> LabelSet:
    """Numbers the labels by `classes`. A refusal says how to map a class that is not among them."""
    if extra := [name for name in labels.classes if fold(name) not in map(fold, classes)]:
        advice += (
            f"; --class-map {extra[0]}=CLASS renames a class to one of {some_of(classes, 8)}, "
            f"and {extra[0]}=ignore ignores it"
        )
    return labels.with_classes(classes, advice, may_lack)


def _noting_unlabelled(labels: LabelSet, name: str) -> LabelSet:
    """Marks the images of one of several data sets with the classes that it does not label."""
    lacking = tuple(n for n, category in enumerate(labels.category_ids) if category == NO_CATEGORY)
    if not lacking:
        return labels
    note = f"{name} does not label {some_of([labels.classes[n] for n in lacking], 8)}"
    images = [replace(image, unlabelled=lacking) for image in labels.images]
    return replace(labels, images=images, notes=[*labels.notes, note])


def _joined(parts: Sequence[LabelSet], category_ids: tuple[int, ...]) -> LabelSet:
    """Joins labels, whose boxes are numbered by the first one's classes."""
    return replace(
        parts[0],
        category_ids=category_ids,
        images=[image for part in parts for image in part.images],
        faults=[fault for part in parts for fault in part.faults],
        notes=[note for part in parts for note in part.notes],
        images_checked=all(part.images_checked for part in parts),
    )


def _negatives(patterns: Sequence[Root], sources: Sequence[_Source]) -> LabelSet:
    """Reads the negatives, and refuses a picture in which a data set labels an object."""
    negatives = read_negatives(patterns)
    names = {image.path.name for image in negatives.images}
    labelled = {
        image.path.resolve()
        for source in sources
        for _, labels in source.read(["train", "val"])
        for image in labels.images
        if image.path.name in names and not image.is_empty
    }
    if both := [image.path for image in negatives.images if image.path.resolve() in labelled]:
        raise InputError(f"negatives must show nothing to find, but {some_of(both)} has labels")
    return negatives


def read_sources(
    roots: Root | Sequence[Root],
    split: str | Sequence[str],
    layout: str | Sequence[str] = "auto",
    classes: Sequence[str] | None = None,
    class_map: ClassMap | None = None,
    ignore: Ignore | None = None,
    negatives: Root | Sequence[Root] | None = (),
    *,
    named: Named = UNNAMED,
    may_lack: bool = False,
    advice: str = "the classes are pinned",
) -> LabelSet:
    """Reads one data set or several as one.

    Images keep their ids if they are of one split of one data set. Otherwise an id is
    `source/split/id`, and with several data sets the category ids count from 1.

    Args:
        split: One split or several. Each data set gives those that it has.
        layout: One for each root, or one for all. Of several roots, one that does not follow the
            common layout is recognised by itself.
        classes: Pins the classes and their order. By default they are those of all the data sets.
        class_map: Is applied first. Names match in any letter case.
        ignore: See `ignore_in_files`.
        negatives: Folders or glob patterns of pictures with nothing to find. They join only the
            train split.
        named: Takes the place of the one split of the one data set.
        may_lack: Lets a single data set without a class map lack pinned classes, as others may.
        advice: What to tell the user if the classes are not the pinned ones.
    """
    wanted, class_map = list(dict.fromkeys(as_list(split))), class_map or {}
    if not wanted or any(each not in SPLIT_NAMES for each in wanted):
        raise InputError(f"a split is train, val or test, or a list of them, not {split!r}")
    check_class_map(class_map)
    if not any(named):
        sources = _find(as_list(roots), layout, wanted[0])
    elif len(roots := as_list(roots)) == len(wanted) == 1:
        sources = [_Source(roots[0], _names(roots)[0], "coco", wanted, named)]
    else:
        raise InputError("ann_file and data_prefix need one data_root and one split")
    read = [(source, *found) for source in sources for found in source.read(wanted)]
    if not read:
        first = sources[0]
        others = ", and no other data set has any" * (len(sources) > 1)
        raise InputError(missing_split(first.root, wanted[0], first.layout, first.splits) + others)
    idle = [source for source in sources if not set(source.splits) & set(wanted)]
    _refuse_unused(class_map, [labels for _, _, labels in read], idle)

    parts = []
    for source, name, labels in read:
        if not labels.labelled and any(other.labelled for _, _, other in read):
            raise InputError(f"the {name} split of {source.root} has no labels, as the others do")
        prefix = f"{source.name}/{name}/" * (len(read) > 1)
        images = [
            replace(image, source=source.name, id=f"{prefix}{image.id}" if prefix else image.id)
            for image in labels.images
        ]
        labels = ignore_in_files(replace(labels, images=images), ignore or {}, class_map)
        parts.append(map_classes(labels, class_map))

    may_lack = may_lack or len(sources) > 1 or bool(class_map)
    classes = classes or _union(parts)
    parts = [_pinned(part, classes, advice, may_lack) for part in parts]
    if len(sources) > 1:
        parts = [_noting_unlabelled(p, each[0].name) for p, each in zip(parts, read, strict=True)]
    ids = parts[0].category_ids if len(sources) == 1 else tuple(range(1, len(classes) + 1))
    if "train" in wanted and (patterns := as_list(negatives)):
        parts.append(_negatives(patterns, sources))
    labels = _joined(parts, ids)
    labels.notes.extend(f"{source.root} has no such split" for source in idle)
    return labels
