"""Starts a backbone from an image classifier's weights, which must fill all of it."""

from typing import Any

from mmengine.logging import print_log
from mmengine.runner import CheckpointLoader
from torch import Tensor

from ...core.errors import InputError, some_of

State = dict[str, Tensor]

_PLAIN_RESNET = (
    "; they are a plain ResNet's, and ResNetD takes timm/resnet18d.ra2_in1k; or make the backbone "
    "a maritime_detr.TimmBackbone, as docs/training.md shows"
)


def is_classifier(state: State) -> bool:
    """Whether the weights are of a network by itself, and not of a detector."""
    return not any(name.startswith(("backbone.", "neck.", "bbox_head.")) for name in state)


def fit_classifier(backbone: Any, state: State, source: object) -> State:
    """Returns the backbone's state from a classifier's, without the layers that it has no use for.

    A backbone whose names differ from the classifier's has a method `classifier_names`.
    """
    own = backbone.state_dict()
    if hasattr(backbone, "classifier_names") and own.keys() - state.keys():
        state = backbone.classifier_names(state)
    if lacking := [
        name
        for name, value in own.items()
        if name not in state or state[name].shape != value.shape
        if not name.endswith("num_batches_tracked")
    ]:
        hint = _PLAIN_RESNET if "conv1.weight" in state and "stem.0.weight" in own else ""
        raise InputError(
            f"the weights of {source} do not fill the backbone at {some_of(lacking, 2)}{hint}"
        )
    return {name: state.get(name, value) for name, value in own.items()}


def load_pretrained(backbone: Any) -> bool:
    """Follows the backbone's `init_cfg` if that is `Pretrained`, and returns whether it was.

    MMEngine would leave the layers that the file lacks at random.
    """
    settings = backbone.init_cfg
    if isinstance(settings, list) and len(settings) == 1:
        (settings,) = settings
    if not isinstance(settings, dict) or settings.get("type") != "Pretrained":
        return False
    source, prefix = settings["checkpoint"], settings.get("prefix")
    checkpoint = CheckpointLoader.load_checkpoint(source, settings.get("map_location", "cpu"))
    prefix = f"{prefix.removesuffix('.')}." if prefix else ""
    state = {
        name.removeprefix(prefix): value
        for name, value in checkpoint.get("state_dict", checkpoint).items()
        if name.startswith(prefix)
    }
    backbone.load_state_dict(fit_classifier(backbone, state, source))
    print_log(f"Loaded the backbone from {source}", "current")
    return True
