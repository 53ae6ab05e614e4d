"""IoU and generalised IoU in one pass.

MMDetection's `bbox_overlaps` gives one at a time, and copies a constant to the device, which
stalls it and cannot be recorded in a CUDA graph.
"""

from torch import Tensor

_EPS = 1e-12  # below one pixel of any frame, even in fractions of that frame


def _area(sides: Tensor) -> Tensor:
    width, height = sides.clamp(min=0).unbind(-1)
    return width * height


def overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the IoU and GIoU of corner boxes (..., 4), whose leading axes broadcast."""
    (low1, high1), (low2, high2) = first.split(2, -1), second.split(2, -1)
    shared = _area(high1.minimum(high2) - low1.maximum(low2))
    hull = _area(high1.maximum(high2) - low1.minimum(low2)).clamp(min=_EPS)
    union = (_area(high1 - low1) + _area(high2 - low2) - shared).clamp(min=_EPS)
    iou = shared / union
    return iou, iou - 1 + union / hull
