"""Trains a finished model further, gently, and tells whether that made it better."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from ..checkpoints.card import first_card
from ..checkpoints.class_rows import match_classes
from ..checkpoints.format import description, read_checkpoint, stored_card, stored_classes
from ..core.errors import InputError
from ..core.model_files import find_model
from ..scoring.merit import Merit
from .loop import TrainLoop
from .metric import merit_in
from .parts import classes_of, detector_of, people_of

_KEY = "fine_tuning"
_ORIGINS = "starting_weights"


def trained_model(source: str | None, resume: bool, parts: Any) -> dict[str, Any] | None:
    """Returns the checkpoint that a run starts from, if that makes the run a fine-tuning.

    It does if all of one of our own models is loaded, or if such a run is resumed.
    """
    if not source or (parts and not resume) or os.fspath(source).endswith(".safetensors"):
        return None
    if not os.path.isfile(os.path.expanduser(find_model(source, checkpoint=True))):
        return None
    checkpoint = read_checkpoint(source)
    ours = description(checkpoint)
    return checkpoint if (_KEY in ours if resume else ours) else None


@dataclass(frozen=True)
class Settings:
    """A config's `fine_tune`. The defaults train as any other run does.

    Attributes:
        lr_mult: Multiplies the learning rate, but not the class layers' if there are new classes.
        freeze_norms: Keeps the batch statistics, which a few images would misjudge.
        pull: The share of the way back to the starting weights that a step takes at the peak
            learning rate. It bounds how far they move, however long the run.
    """

    lr_mult: float = 1.0
    freeze_norms: bool = False
    pull: float = 0.0

    @classmethod
    def of(cls, given: Any) -> "Settings":
        """Returns the settings in a config's dictionary, and refuses any that cannot be used."""
        try:
            settings = cls(**given or {})
            if settings.lr_mult > 0 and 0 <= settings.pull < 1 and settings.freeze_norms in (0, 1):
                return settings
        except TypeError:
            pass
        raise InputError(
            "fine_tune takes lr_mult above 0, freeze_norms as True or False, and pull from 0 to "
            f"under 1, not {given!r}"
        )


def _lower_rates(wrapper: OptimWrapper, factor: float, exempt: set[Tensor]) -> None:
    """Multiplies each learning rate. The exempt parameters keep theirs, in groups of their own."""
    apart = [
        group | {"params": [p for p in group["params"] if p in exempt]}
        for group in wrapper.optimizer.param_groups
    ]
    for group in wrapper.optimizer.param_groups:
        group["params"] = [p for p in group["params"] if p not in exempt]
    for group in wrapper.param_groups:
        group["lr"] = group["lr"] * factor
    wrapper.optimizer.param_groups += [group for group in apart if group["params"]]


class FineTuning(Hook):
    """Applies the config's `fine_tune`, scores the starting model, and credits its data.

    It lowers the learning rates at once, so it is made before the schedule is built.

    Args:
        checkpoint: What `trained_model` gave.

    Attributes:
        people: The classes of people, of the checkpoint and of the run.
    """

    priority = "ABOVE_NORMAL"  # the weights' average follows the pulled weights

    def __init__(self, runner: Runner, checkpoint: dict[str, Any], resume: bool) -> None:
        self.settings = Settings.of(runner.cfg.get("fine_tune"))
        card = stored_card(checkpoint)
        self.people = people_of(runner) + card.people
        if resume:
            self._state: dict[str, Any] = description(checkpoint)[_KEY]
        else:
            matches = match_classes(classes_of(runner), card.classes, self.people)
            has_new = len(matches) < len(classes_of(runner)) and self.settings != Settings()
            self._state = {"data": list(card.data), "start": None, "new_classes": has_new}
        self._origins: list[Tensor] = checkpoint.get(_ORIGINS, []) if resume else []
        self._latest: dict[str, float] = {}

        named = [(n, p) for n, p in detector_of(runner).named_parameters() if p.requires_grad]
        free = {p for name, p in named if self._state["new_classes"] and ".class_" in name}
        self._held = [p for _, p in named if p not in free] if self.settings.pull else []
        _lower_rates(runner.optim_wrapper, self.settings.lr_mult, free)
        self._peak = runner.optim_wrapper.param_groups[0]["lr"]
        if isinstance(runner.train_loop, TrainLoop):
            runner.train_loop.fine_tunes = True

    def before_train(self, runner: Runner) -> None:
        listed = (f"{name}={value}" for name, value in asdict(self.settings).items())
        runner.logger.info(f"Fine-tuning, with {', '.join(listed)}")
        origins = self._origins or self._held
        self._origins = [
            o.detach().to(p, copy=True) for o, p in zip(origins, self._held, strict=False)
        ]

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        for module in runner.model.modules() if self.settings.freeze_norms else ():
            if isinstance(module, _BatchNorm):
                module.eval()

    @torch.no_grad()
    def after_train_iter(self, runner: Runner, batch_idx: int, **kwargs: Any) -> None:
        if self._held and self._peak:
            group = runner.optim_wrapper.param_groups[0]
            share = min(1, group["lr"] / group.get("max_lr", self._peak))
            torch._foreach_lerp_(self._held, self._origins, self.settings.pull * share)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        self._latest = dict(metrics or {})
        if not runner.iter:
            self._state["start"] = self._latest

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if ours := description(checkpoint):
            card = first_card(ours["name"], stored_classes(checkpoint), ours["config"])
            data = tuple(dict.fromkeys([*self._state["data"], *card.data]))
            ours.update({_KEY: self._state, "card": replace(card, data=data).to_dict()})
            checkpoint[_ORIGINS] = [origin.cpu() for origin in self._origins]

    def after_train(self, runner: Runner) -> None:
        start = self._state["start"] or {}
        before, after = merit_in(start), merit_in(self._latest)
        if before and after and start["images"] == self._latest["images"]:
            log = (
                runner.logger.warning if after.ap + after.margin < before.ap else runner.logger.info
            )
            log(_verdict(before, after))


def _verdict(before: Merit, after: Merit) -> str:
    change = f"Fine-tuning took the AP on val from {100 * before.ap:.1f} to {100 * after.ap:.1f}"
    if abs(after.ap - before.ap) <= after.margin:
        return f"{change}, which on {after.objects:.0f} objects may be chance."
    return f"{change}." if after.ap > before.ap else f"{change}: the starting model is better."
