"""Holds a config's input size and windows against those that a checkpoint was trained with."""

from typing import Any

from mmengine.config import Config

from ..inference.search import Search
from .config import input_size, searches, set_input_size
from .format import description

_OF_THE_SEARCH = ("window", "patch")


def _view(cfg: Config) -> dict[str, Any]:
    if not searches(cfg):
        return {"--input-size": input_size(cfg)}
    search = cfg.model.get("search") or {}
    return {f"model.search.{key}": search.get(key, getattr(Search, key)) for key in _OF_THE_SEARCH}


def compare_views(cfg: Config, checkpoint: dict[str, Any], follow: bool) -> list[str]:
    """Returns a sentence on each difference. With `follow`, the config takes the trained sizes."""
    if not (stored := description(checkpoint).get("config")):
        return []
    if searches(cfg) and (stored["model"].get("search") or {}).get("distilled"):
        cfg.merge_from_dict({"model.search.distilled": True})  # that is a fact about its weights
    notices, trained = [], _view(Config(stored))
    for key, value in _view(cfg).items():
        if None in (value, trained.get(key)) or value == trained[key]:
            continue
        if follow and searches(cfg):
            cfg.merge_from_dict({key: trained[key]})
        elif follow:
            set_input_size(cfg, trained[key])
        outcome = "so, and not" if follow else "at another size,"
        notices.append(
            f"The checkpoint was trained with {key} {trained[key]}, and is scored {outcome} "
            f"with {value}."
        )
    return notices
