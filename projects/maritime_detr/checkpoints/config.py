"""Loads a config and applies the command line to it."""

import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb
from typing import Any

from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmengine.runner import Runner

from ..core.configs import config_path, find_config
from ..core.errors import InputError, first_line, some_of
from ..inference.pipeline import search_overrides
from ..labels.check import nothing_to_learn, refuse_fatal
from ..labels.class_map import ClassMap
from ..labels.layouts import Named, Root
from ..labels.records import SAME_CLASSES, LabelSet
from ..labels.sources import as_list, read_sources, split_name
from ..models import SearchDetector

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
SETTINGS = frozenset(
    (
        *inspect.signature(Runner).parameters,
        *("load_parts", "channels_last", "cuda_graphs", "custom_imports", "compile", "sync_bn"),
        *("find_unused_parameters", "model_wrapper_cfg", "activation_checkpointing", "card"),
        *("fine_tune", "runner_type", "efficient_conv_bn_eval"),
    )
)
"""The top-level keys that a run reads. A config's others are variables that it was built from."""

_HEAD_SETTINGS = {"train_cfg": ("matcher",), "test_cfg": ("max_per_img", "multi_label")}
_CROPS = "maritime_detr.CropDataset"
_DATASETS = ("maritime_detr.DroneDataset", _CROPS)
_STRETCHES = ("maritime_detr.Stretch", "maritime_detr.LoadStretched")


@contextmanager
def config_errors(source: object) -> Iterator[None]:
    """Reports a failure to build from a config as the user's mistake, which it nearly always is.

    A failed look-up in the label readers is not: they report bad files and settings themselves.
    """
    try:
        yield
    except InputError:
        raise
    except (AssertionError, AttributeError, LookupError, NameError, SyntaxError) as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
        if any(name.startswith("maritime_detr.labels.") for name in modules):
            raise
        raise InputError(f"{source}: {first_line(error).split('. Please check')[0]}") from error
    except (FileNotFoundError, ModuleNotFoundError, TypeError, ValueError) as error:
        raise InputError(f"{source}: {first_line(error)}") from error


def nested_dicts(node: Any) -> Iterator[dict[str, Any]]:
    """Every dictionary in a config's tree."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from nested_dicts(child)


def _in_loaders(cfg: Config) -> list[dict[str, Any]]:
    return list(nested_dicts([cfg.get(loader) for loader in _LOADERS]))


def own_datasets(cfg: Config) -> list[dict[str, Any]]:
    """The configs of the loaders' `DroneDataset`s, the training one first."""
    return [node for node in _in_loaders(cfg) if node.get("type") in _DATASETS]


def input_size(cfg: Config) -> tuple[int, int] | None:
    """The height and width that the test pipeline stretches to, if it does."""
    nodes = nested_dicts(cfg.get("test_dataloader"))
    return next((tuple(node["size_hw"]) for node in nodes if node.get("type") in _STRETCHES), None)


def set_input_size(cfg: Config, size_hw: Sequence[int]) -> None:
    """Makes every pipeline stretch to this height and width."""
    stretches = [node for node in _in_loaders(cfg) if node.get("type") in _STRETCHES]
    if not stretches:
        raise InputError(
            "--input-size needs a config whose pipelines use maritime_detr.Stretch; "
            "a full-resolution one takes --scale"
        )
    for node in stretches:
        node["size_hw"] = tuple(size_hw)


def searches(cfg: Config) -> bool:
    """Whether the config's model is a `SearchDetector`, or of a class derived from it."""
    kind = cfg.model.get("type")
    kind = MODELS.get(kind) if isinstance(kind, str) else kind
    return isinstance(kind, type) and issubclass(kind, SearchDetector)


def set_search(cfg: Config, mode: str | None, scale: float | None) -> None:
    """Gives the model, and the crops that it trains on, the settings that are not None."""
    if mode is None and scale is None:
        return
    given = search_overrides(searches(cfg), mode, scale)
    cfg.model["search"] = {**(cfg.model.get("search") or {}), **given}
    for dataset in own_datasets(cfg):
        if scale and dataset["type"] == _CROPS:
            dataset["scale"] = scale


def _datasets_for(cfg: Config, option: str) -> list[dict[str, Any]]:
    """Returns `own_datasets`, and refuses the option if the config has any other kind."""
    own = own_datasets(cfg)
    if not own or any("data_root" in node and node not in own for node in _in_loaders(cfg)):
        raise InputError(f"{option} needs a config whose data sets are maritime_detr.DroneDataset")
    return own


def _set_data_roots(cfg: Config, roots: Sequence[str]) -> None:
    for dataset in own_datasets(cfg):
        if not isinstance(dataset.get("layout", "auto"), str):  # they were of the config's roots
            dataset["layout"] = "auto"
    if len(roots) > 1:
        for dataset in _datasets_for(cfg, "--data-root with several folders"):
            dataset["data_root"] = list(roots)
        return
    (root,) = roots
    datasets = [node for node in _in_loaders(cfg) if "data_root" in node]
    # MMDetection's own metrics hold the root as part of a path.
    for metric in nested_dicts([cfg.get("val_evaluator"), cfg.get("test_evaluator")]):
        file, before = Path(metric.get("ann_file") or ""), datasets and datasets[0]["data_root"]
        if metric.get("ann_file") and isinstance(before, str) and file.is_relative_to(before):
            metric["ann_file"] = os.path.join(root, file.relative_to(before))
    for dataset in datasets:
        dataset["data_root"] = root


def _refuse_idle_options(cfg: Config, options: Mapping[str, Any]) -> None:
    """Refuses the keys that nothing reads, such as the variables that a config was built from."""
    for key in options:
        if (name := key.split(".")[0]) in SETTINGS:
            continue
        cause = f"has no setting {key}"
        if name in cfg:
            cause = f"has made its copies of {name} already, so changing it does nothing"
        raise InputError(
            f"the config {cause}; give whole keys, as in train_cfg.max_epochs=50 or "
            "train_dataloader.batch_size=8"
        )


def _has_our_head(cfg: Config) -> bool:
    return (cfg.model.get("bbox_head") or {}).get("type") == "maritime_detr.RTDETRHead"


def _refuse_idle_head_settings(cfg: Config) -> None:
    for part, read in _HEAD_SETTINGS.items() if _has_our_head(cfg) else ():
        if idle := [key for key in cfg.model.get(part) or {} if key not in read]:
            raise InputError(f"model.{part} takes {' and '.join(read)}, not {some_of(idle)}")


def _apply_recipe(cfg: Config, name: str) -> None:
    """Lays a schedule over the config. A detector with another head keeps its own losses."""
    if searches(cfg):
        raise InputError(f"--recipe {name} is for whole frames; a fullres_* config has its own")
    _datasets_for(cfg, f"--recipe {name}")
    recipe = Config.fromfile(config_path(f"_base_/schedules/{name}"))[name]
    if not _has_our_head(cfg):
        del recipe.model["bbox_head"], recipe.model["train_cfg"]
    hooks = cfg.get("custom_hooks") or []
    recipe.custom_hooks += [hook for hook in hooks if not str(hook["type"]).endswith("EMAHook")]
    cfg.merge_from_dict(recipe)


def test_pipeline(cfg: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The steps that take a decoded image to the model."""
    loader = cfg.get("test_dataloader") or cfg.get("val_dataloader")
    steps = next((node["pipeline"] for node in nested_dicts(loader) if "pipeline" in node), None)
    if steps is None:
        raise InputError("the config has no test pipeline")
    steps = [
        {"type": _STRETCHES[0], "size_hw": step["size_hw"]} if step["type"] in _STRETCHES else step
        for step in steps
    ]
    return [step for step in steps if "Load" not in step["type"]]


def load_config(
    name: str | os.PathLike[str],
    data_root: Root | Sequence[Root] | None = None,
    size_hw: Sequence[int] | None = None,
    options: Mapping[str, Any] | None = None,
    own_classes: bool = False,
    scale: float | None = None,
    search: str | None = None,
    class_map: ClassMap | None = None,
    negatives: Sequence[Root] = (),
    recipe: str | None = None,
) -> Config:
    """Reads a config file, or a shipped config by its name.

    Args:
        data_root: One data set's folder or several, instead of the config's.
        options: Values by dotted key, as `--cfg-options` gives them.
        own_classes: Takes the layout and the classes from the data instead of the config.
        scale: A full-resolution model's working scale, for training too.
        search: "full" or "sparse", for scoring a full-resolution model.
        class_map: Instead of the config's, for every split.
        negatives: Folders of pictures with nothing to find, instead of the config's.
        recipe: "fast" lays that schedule over the config, before the `options`.
    """
    path = find_config(name)
    if Path(path).suffix not in (".py", ".json", ".yaml", ".yml"):
        raise InputError(f"{path} is not a config; give a .py file or a shipped config's name")
    with config_errors(path):
        cfg = Config.fromfile(path)
        if recipe:
            _apply_recipe(cfg, recipe)
        _refuse_idle_options(cfg, options or {})
        cfg.merge_from_dict(dict(options or {}))
    if "model" not in cfg:
        raise InputError(f"{path} defines no model; give a whole config, not one of its bases")
    _refuse_idle_head_settings(cfg)
    if roots := as_list(data_root):
        _set_data_roots(cfg, [os.path.expanduser(root) for root in roots])
    for dataset in _datasets_for(cfg, "--class-map") if class_map else []:
        dataset["class_map"] = dict(class_map or {})
    for dataset in _datasets_for(cfg, "--negatives") if negatives else []:
        if not dataset.get("test_mode"):
            dataset["negatives"] = [os.fspath(each) for each in negatives]
    for dataset in own_datasets(cfg) if own_classes else []:
        dataset.update(layout="auto", metainfo=None, drop_empty=False)
        dataset.pop("paint_ignored", None)
    if size_hw is not None:
        set_input_size(cfg, size_hw)
    set_search(cfg, search, scale)
    init_default_scope(cfg.setdefault("default_scope", "mmdet"))
    return cfg


def set_classes(cfg: Config, classes: Sequence[str]) -> None:
    """Pins the data sets to `classes` and sizes every head for them."""
    for dataset in own_datasets(cfg):
        dataset["metainfo"] = {**(dataset.get("metainfo") or {}), "classes": tuple(classes)}
    for node in nested_dicts(cfg.model):
        if "num_classes" in node:
            node["num_classes"] = len(classes)
        node.pop("classes_from_checkpoint", None)


def read_labels(dataset: Mapping[str, Any], **pinning: Any) -> LabelSet:
    """Returns the labels that a `DroneDataset`'s config points at, if they can be used.

    Args:
        pinning: `classes`, `may_lack` and `advice`, as `read_sources` takes them.
    """
    settings = {key: dataset[key] for key in ("layout", "class_map", "ignore") if key in dataset}
    named = Named.of(dataset.get("ann_file"), dataset.get("data_prefix"))
    labels = read_sources(
        dataset["data_root"], dataset["split"], named=named, **settings, **pinning
    )
    refuse_fatal(labels.faults, f"the {split_name(dataset['split'])} split")
    return labels


def settle_classes(cfg: Config) -> None:
    """Checks the labels against the classes that the config pins, or takes the labels' own.

    It reads the training and validation labels, so a wrong path fails before anything is built.
    """
    advice, datasets = "to train on its own, use a <model>_custom config", own_datasets(cfg)
    for dataset in datasets[:2]:
        pinned = (dataset.get("metainfo") or {}).get("classes")
        elsewhere = dataset["data_root"] != datasets[0]["data_root"]
        labels = read_labels(dataset, classes=pinned, advice=advice, may_lack=elsewhere)
        if cause := nothing_to_learn(labels):
            raise InputError(f"the {split_name(dataset['split'])} split cannot be used: {cause}")
        set_classes(cfg, labels.classes)
        advice = SAME_CLASSES
