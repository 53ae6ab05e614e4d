"""The parts of a run that hooks and loops need, from any MMEngine runner."""

from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from ..inference.card import ModelCard


def detector_of(runner: Runner) -> Any:
    """Returns the model, without its distributed wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def classes_of(runner: Runner) -> tuple[str, ...]:
    """Returns the classes of the training data."""
    return tuple(runner.train_dataloader.dataset.metainfo["classes"])


def people_of(runner: Runner) -> tuple[str, ...]:
    """Returns the classes that are people. It refuses a config whose `card` is wrong."""
    return ModelCard.stated("", classes_of(runner), runner.cfg.get("card")).people
