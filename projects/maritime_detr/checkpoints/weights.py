"""Puts stored weights into a model, and refuses those that do not fit."""

import os
import re
from collections.abc import Sequence
from typing import Any

from torch import nn

from ..core.errors import InputError, some_of
from ..models.backbones.imagenet import State, fit_classifier, is_classifier
from .class_rows import carry_rows, describe_matches, match_classes
from .format import differing_weights
from .huggingface import read_state, to_our_names

# The layers whose shape depends on the number of classes, in our head and in MMDetection's.
_CLASS_LAYER = re.compile(
    r"class_head|class_embed|label_embedding|cls_branches|fc_cls|fc_reg|(conv|retina|rtm|gfl|atss)_cls"
)


def _misfits(own: State, state: State) -> list[str]:
    """Batch counters aside, which frozen norms lack."""
    names = differing_weights(own, state)
    return [name for name in names if not name.endswith("num_batches_tracked")]


def load_exactly(
    model: nn.Module, checkpoint: dict[str, Any], source: object, config: object
) -> None:
    """Loads a checkpoint of this very model, which `config` names, and refuses any other."""
    state = checkpoint.get("state_dict", checkpoint)
    if misfits := _misfits(model.state_dict(), state):
        raise InputError(
            f"{source} does not fit {config}: the weights differ at {some_of(misfits)}"
        )
    model.load_state_dict(state, strict=False)
    statistics = ((name, b) for name, b in model.named_buffers() if ".running_" in name)
    if broken := [n for n, v in (*model.named_parameters(), *statistics) if not v.isfinite().all()]:
        raise InputError(f"{source} has weights that are not finite, at {some_of(broken)}")


def load_weights(
    model: nn.Module,
    source: str | os.PathLike[str],
    parts: Sequence[str] | None = None,
    classes: Sequence[str] = (),
    people: Sequence[str] = (),
) -> str:
    """Starts a detector from other weights, and returns a report of what was done.

    A class that `match_classes` finds in the checkpoint keeps what was learnt of it, and any other
    keeps its fresh weights. Any other misfit is an error.

    Args:
        source: A shipped model's name, an MMDetection checkpoint, or `transformers`' RT-DETR or
            an image classifier as a file, a folder or a Hugging Face name.
        parts: Loads only these, such as `["backbone"]`.
        classes: The model's classes, to hold against those of a checkpoint.
        people: See `match_classes`.
    """
    state, trained_on = read_state(os.fspath(source))
    state, covered = to_our_names(state), None
    if is_classifier(state):
        fitted = fit_classifier(model.backbone, state, source)
        state, covered = {f"backbone.{n}": value for n, value in fitted.items()}, ["backbone"]
    own = model.state_dict()
    if parts := [parts] if isinstance(parts, str) else parts or covered:
        prefixes = tuple(f"{part}." for part in parts)
        if unknown := [p[:-1] for p in prefixes if not any(name.startswith(p) for name in own)]:
            raise InputError(f"the model has no part named {some_of(unknown)}")
        state = {name: value for name, value in state.items() if name.startswith(prefixes)}
        own = {name: value for name, value in own.items() if name.startswith(prefixes)}

    misfits = _misfits(own, state)
    other_classes = bool(classes and trained_on) and tuple(classes) != trained_on
    suspects = own if other_classes else misfits
    reset = [n for n in suspects if n in own and n in state and _CLASS_LAYER.search(n)]
    if wrong := [name for name in misfits if name not in reset]:
        fitting = {name.split(".")[0] for name in own if "." in name} - {
            name.split(".")[0] for name in wrong
        }
        advice = f"; to take only what fits, add --load-parts {' '.join(sorted(fitting))}"
        raise InputError(
            f"{source} does not fit this model at {some_of(wrong)}{advice if fitting else ''}"
        )
    matches = match_classes(classes, trained_on, people) if other_classes else {}
    carried = carry_rows(own, state, matches)
    model.load_state_dict(
        {n: v for n, v in state.items() if n not in reset} | carried, strict=False
    )
    report = f"Loaded {' and '.join(parts) if parts else 'the weights'} from {source}"
    if carried:
        report += f"; {describe_matches(classes, trained_on, matches)}"
    reset = [name for name in reset if name not in carried]
    return report + (f"; reset for the new classes: {', '.join(reset)}" if reset else "")
