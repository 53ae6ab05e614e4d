"""Our scope in MMEngine's registries. A config names a component as `maritime_detr.NAME`."""

from mmengine import registry as root
from mmengine.registry import Registry


def _child(parent: Registry, package: str) -> Registry:
    return Registry(
        parent.name, parent=parent, scope="maritime_detr", locations=[f"maritime_detr.{package}"]
    )


MODELS = _child(root.MODELS, "models")
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS, "models")
DATASETS = _child(root.DATASETS, "datasets")
TRANSFORMS = _child(root.TRANSFORMS, "datasets")
METRICS = _child(root.METRICS, "training")
FUNCTIONS = _child(root.FUNCTIONS, "datasets")
HOOKS = _child(root.HOOKS, "training")
LOOPS = _child(root.LOOPS, "training")
OPTIMIZERS = _child(root.OPTIMIZERS, "training")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "training")
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, "training")
RUNNERS = _child(root.RUNNERS, "training")
