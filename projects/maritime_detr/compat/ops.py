"""Stand-ins for mmcv's compiled operators, which do not build against a current torch.

`import mmdet.models` needs `mmcv._ext` to exist. NMS, RoIAlign and focal loss go to torchvision;
any other operator raises when it is called. With compiled mmcv, nothing is changed.
"""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from torch import Tensor

_EXTENSION = "mmcv._ext"


class _StandIn(ModuleType):
    @staticmethod
    def nms(boxes: "Tensor", scores: "Tensor", iou_threshold: float, offset: int) -> "Tensor":
        from torchvision.ops import nms

        boxes = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
        return nms(boxes, scores.float(), iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(
                f"the mmcv operator {name} needs compiled mmcv; mmcv-lite does not have it"
            )

        return missing


def _standing_in() -> bool:
    return isinstance(sys.modules.get(_EXTENSION), _StandIn)


def add_stand_in(mmcv: Any) -> None:
    """Provides `mmcv._ext` where mmcv-lite lacks it."""
    if importlib.util.find_spec(_EXTENSION) is None:
        module = _StandIn(_EXTENSION)
        module.__spec__ = importlib.machinery.ModuleSpec(
            _EXTENSION, importlib.machinery.BuiltinImporter()
        )
        sys.modules[_EXTENSION] = mmcv._ext = module


def _roi_align(
    features: "Tensor",
    rois: "Tensor",
    output_size: int | tuple[int, int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    pool_mode: str = "avg",
    aligned: bool = True,
) -> "Tensor":
    from torchvision.ops import roi_align

    if pool_mode != "avg":
        raise NotImplementedError(f"RoIAlign with pool_mode={pool_mode!r} needs compiled mmcv")
    pooled = roi_align(
        features.float(), rois.float(), output_size, spatial_scale, sampling_ratio, aligned
    )
    return pooled.to(features.dtype)


def _sigmoid_focal_loss(
    logits: "Tensor",
    labels: "Tensor",
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: "Tensor | None" = None,
    reduction: str = "mean",
) -> "Tensor":
    from torch.nn.functional import one_hot
    from torchvision.ops import sigmoid_focal_loss

    target = one_hot(labels, logits.shape[1] + 1)[:, :-1].to(logits.dtype)
    loss = sigmoid_focal_loss(logits, target, alpha, gamma)
    if weight is not None:
        loss = loss * weight[labels, None]
    if reduction == "none":
        return loss
    return loss.sum() / (len(logits) if reduction == "mean" else 1)


def mend_roi_align(module: Any) -> None:
    """Sends RoIAlign to torchvision."""
    if _standing_in():
        module.roi_align = _roi_align


def mend_focal_loss(module: Any) -> None:
    """Sends the focal loss, which MMDetection calls on CUDA, to torchvision."""
    if _standing_in():
        module.sigmoid_focal_loss = _sigmoid_focal_loss


def mend_deformable_attention(module: Any) -> None:
    """Keeps MMCV's deformable attention on its PyTorch branch when the input is on a GPU."""
    if _standing_in():
        module.IS_CUDA_AVAILABLE = False
