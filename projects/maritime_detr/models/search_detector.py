"""The detector that trains on crops and searches whole frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmdet.models.detectors import SingleStageDetector
from mmdet.registry import MODELS as MMDET_MODELS
from mmdet.structures import SampleList
from mmdet.utils import ConfigType, OptConfigType
from mmengine.model import BaseDataPreprocessor
from mmengine.structures import InstanceData
from torch import Tensor

from ..core.scale import ScaleRule
from ..inference.search import Calibration, Search, batch_pixels
from ..registry import MODELS
from .heads.targets import Targets
from .networks import ScoutNetwork, WindowNetwork


@MODELS.register_module()
class CropPreprocessor(BaseDataPreprocessor):
    """Makes a batch of training crops, and leaves whole frames as they are, for the search."""

    def as_input(self, rgb: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1 on the model's device, from (B, H, W, 3) uint8."""
        return rgb.to(self.device).float().permute(0, 3, 1, 2).div_(255)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if not training:
            for frame, sample in zip(data["inputs"], data["data_samples"], strict=True):
                sample.set_metainfo({"pad_shape": tuple(frame.shape[1:])})
            return data
        crops, samples = data["inputs"], data["data_samples"]
        bgr = crops if isinstance(crops, Tensor) else torch.stack(crops)
        images = self.as_input(bgr.to(self.device).permute(0, 2, 3, 1).flip(3))
        for sample in samples:
            sample.set_metainfo({"batch_input_shape": tuple(images.shape[2:])})
        return {"inputs": images, "data_samples": samples}


@MODELS.register_module()
class SearchDetector(SingleStageDetector):
    """A `SingleStageDetector` whose `predict` is the runtime's search, and that search's engine.

    What training found out is kept in buffers, so it travels with the weights through any loader.

    Args:
        scout: Config of the first pass of a sparse search, or None for full searches only.
        search: Arguments of `inference.search.Search`: `window`, `patch`, `mode` and `scale`.
    """

    scale_rule: Tensor
    crop_size: Tensor
    calibration: Tensor

    def __init__(
        self,
        scout: OptConfigType = None,
        search: OptConfigType = None,
        data_preprocessor: ConfigType = {"type": "maritime_detr.CropPreprocessor"},  # noqa: B006
        **kwargs: Any,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, **kwargs)
        self.scout = None if scout is None else MMDET_MODELS.build(scout)
        self.search_cfg = dict(search or {})
        self.register_buffer("scale_rule", torch.tensor(ScaleRule()))
        self.register_buffer("crop_size", torch.tensor(float(Search.crop)))
        self.register_buffer("calibration", torch.tensor(Calibration()))

    @property
    def search(self) -> Search:
        """The search as the config and the buffers now describe it."""
        return Search(
            self,
            ScaleRule(*self.scale_rule.tolist()),
            Calibration(*self.calibration.tolist()),
            round(self.crop_size.item()),
            multi_label=self.bbox_head.test_cfg["multi_label"],
            **self.search_cfg,
        )

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        head = self.bbox_head
        targets = Targets.from_samples(batch_data_samples, head.num_classes)
        targets = Targets(*(each.to(batch_inputs.device) for each in targets))
        losses = head.loss_on_targets(self.extract_feat(batch_inputs), targets)
        return losses | (self.scout.loss(batch_inputs, targets) if self.scout else {})

    def _forward(self, batch_inputs: Tensor | Sequence[Tensor], *args: Any, **kwargs: Any) -> Any:
        """Also takes whole frames, unscaled, so that MMDetection's `get_flops.py` can count one."""
        if not isinstance(batch_inputs, Tensor) or batch_inputs.dtype == torch.uint8:
            rgb = torch.stack(list(batch_inputs)).permute(0, 2, 3, 1).flip(3)
            batch_inputs = self.data_preprocessor.as_input(rgb)
        return super()._forward(batch_inputs, *args, **kwargs)

    def predict(
        self, batch_inputs: Sequence[Tensor], batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        """Takes whole frames as `PackFrame` gives them: (3, H, W) uint8 in BGR.

        A sample may carry the `score_thr` that its results will be held to.
        """
        search = self.search
        for frame, sample in zip(batch_inputs, batch_data_samples, strict=True):
            if frame.dtype != torch.uint8:
                raise ValueError(f"SearchDetector.predict takes uint8 frames, not {frame.dtype}")
            search = replace(search, score_thr=sample.get("score_thr", 0.0))
            found = search(frame.permute(1, 2, 0).contiguous().cpu().numpy())
            sample.set_metainfo({"saturated": found.saturated})
            sample.pred_instances = InstanceData(
                bboxes=torch.from_numpy(found.xyxy),
                scores=torch.from_numpy(found.scores),
                labels=torch.from_numpy(found.labels),
            )
        return batch_data_samples

    @property
    def batch_pixels(self) -> int:
        """See `inference.search.Engine`, as for the next two."""
        return batch_pixels(self.scale_rule.is_cpu)

    def detect_windows(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyxy, scores = WindowNetwork(self).on_array(rgb)
        return xyxy, scores

    def scout_windows(self, rgb: np.ndarray) -> np.ndarray:
        return ScoutNetwork(self).on_array(rgb)[0]
