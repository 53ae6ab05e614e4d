"""Serves a split as crops at the working scale."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from mmdet.structures.bbox import HorizontalBoxes

from ..core.boxes import rescaled, xywh_to_xyxy
from ..core.errors import InputError
from ..core.imagery import imagery_of
from ..core.images import read_image
from ..core.resize import rescale
from ..core.scale import SMALL_PX, ScaleRule, check_scale
from ..inference.windows import BLOCK
from ..labels.held_out import hold_out
from ..labels.records import ImageRecord
from ..registry import DATASETS, FUNCTIONS
from .crops import Cropper, paint_out
from .dataset import DroneDataset, with_unlabelled
from .pool import FramePool, Scene
from .staging import Shares, Stage

_MOST_ALARMS = 8
_MINED, _ON_NEGATIVE, _ANYWHERE, _ON_OBJECT = range(4)


class Crops(list[dict[str, Any]]):
    """A list of one item's crops.

    A string key reads from the first crop, for MMDetection's tools that expect a single sample.
    """

    def __getitem__(self, key: Any) -> Any:
        return self[0][key] if isinstance(key, str) else super().__getitem__(key)


@FUNCTIONS.register_module()
def collate_crops(items: Sequence[Sequence[dict[str, Any]]]) -> Any:
    """Joins the crops of several `CropDataset` items into one batch.

    The batch has a single tensor, and its boxes are NumPy arrays. A worker passes each tensor
    through a file of its own, which for a hundred small tensors takes longer than a step on a GPU.
    """
    crops = [crop for item in items for crop in item]
    samples = [crop["data_samples"] for crop in crops]
    for sample in samples:
        sample.gt_instances = sample.gt_instances.numpy()
    pixels = torch.stack([crop["inputs"].permute(1, 2, 0) for crop in crops])
    return {"inputs": pixels.permute(0, 3, 1, 2), "data_samples": samples}


@DATASETS.register_module()
class CropDataset(DroneDataset):
    """A data set whose items are lists of training crops.

    Reading an item decodes one frame. Each crop goes through `pipeline`.

    Args:
        crop: Arguments of `Cropper`.
        crops_per_frame: How many crops an item holds. They come from all the recent frames.
        anywhere: The share of crops that are placed at random, which is mostly on empty water.
        on_negatives: The share that comes from the `negatives`, if there are any.
        mined: The share that is cut around false alarms, once `MiningHook` has found some.
        stage: Arguments of `staging.stage.Shares`, or None to leave the crops as they are. Thermal
            frames are always left as they are.
        small_px: The side that the smallest objects keep at the working scale.
        scale: One working scale for all frames, instead of the rule from the labels.
        held_out: The share of frames, up to 100, that is kept from training for calibration.
        pool_gb: The most memory for recent frames.

    Attributes:
        rule: The working scale.
        held_out_records: The frames that are never trained on.
        false_alarms: (frames, N, 4) their corners at the working scale, or NaN. The loader's
            workers share this memory.
        is_partial: Whether each frame was looked at only around its boxes and false alarms.
    """

    def __init__(
        self,
        crop: Mapping[str, Any] | None = None,
        crops_per_frame: int = 8,
        anywhere: float = 0.3,
        on_negatives: float = 0.08,
        mined: float = 0.08,
        stage: Mapping[str, float] | None = MappingProxyType({}),
        small_px: float = SMALL_PX,
        scale: float | None = None,
        held_out: float = 0.1,
        pool_gb: float = 1.0,
        **kwargs: Any,
    ) -> None:
        self.cropper = Cropper(**(crop or {}))
        if self.cropper.size % BLOCK or self.cropper.size < 2 * BLOCK:
            raise InputError(
                f"a crop is a multiple of {BLOCK} from {2 * BLOCK}, not {self.cropper.size}"
            )
        if kwargs.get("paste") is not None:
            raise InputError("paste is for whole frames; crops are pasted into by their stage")
        check_scale(scale)
        if not 0 <= held_out <= 0.5:
            raise InputError(f"held_out is between 0 and 0.5, not {held_out}")
        if min(anywhere, on_negatives, mined) < 0 or anywhere + on_negatives + mined > 1:
            raise InputError("anywhere, on_negatives and mined are shares that add up to 1 or less")
        self.crops_per_frame, self.mined = crops_per_frame, mined
        self._share_ends = np.cumsum([mined, on_negatives, anywhere])
        self.small_px, self.scale, self.held_out = small_px, scale, held_out
        self.rule = ScaleRule(scale or 1.0)
        self.held_out_records: list[ImageRecord] = []
        self._pool = FramePool(pool_gb)
        self._stage_shares = None if stage is None else Shares.checked(stage)
        self._stage: Stage | None = None
        super().__init__(**kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        infos = super().load_data_list()
        records: list[ImageRecord] = [info["record"] for info in infos]
        sides = [np.sqrt(record.xywh[~record.crowd, 2:].prod(1)) for record in records]
        counts = [len(each) for each in sides]
        if self.scale is None and any(counts):
            frames = np.sqrt(np.repeat([np.prod(record.size_hw) for record in records], counts))
            labels = np.concatenate([record.labels[~record.crowd] for record in records])
            self.rule = ScaleRule.fit(frames, np.concatenate(sides), labels, self.small_px)
        whole = [record for record in records if not record.partial]
        training, self.held_out_records = hold_out(whole, self.held_out)
        unused = set(map(id, whole)) - set(map(id, training))
        return [info for info in infos if id(info["record"]) not in unused]

    def full_init(self) -> None:
        if self._fully_initialized:
            return
        super().full_init()
        records = [self.get_data_info(index)["record"] for index in range(len(self))]
        self._paths = np.array([str(record.path) for record in records])
        self._is_negative = np.array([record.negative for record in records], bool)
        self._has_objects = np.array([not record.is_empty for record in records], bool)
        self._unlabelled = [record.unlabelled for record in records]
        self._is_thermal = np.zeros(len(records), bool)
        most = max(_MOST_ALARMS, *(len(record.alarms) for record in records))
        self.false_alarms = torch.full((len(records), most, 4), np.nan).share_memory_()
        self.is_partial = np.array([record.partial for record in records], bool)
        for table, record in zip(self.false_alarms, records, strict=True):
            xyxy = xywh_to_xyxy(np.reshape(record.alarms, (-1, 4)))
            table[: len(xyxy)] = torch.from_numpy(xyxy * self.rule(record.size_hw))
        if self._stage_shares:
            classes = self.metainfo["classes"]
            self._stage = Stage(self.cropper.size, classes, self, self._stage_shares)

    def load_frame(self, index: int) -> Scene:
        """Returns a frame at its working scale, with its ignored regions painted out."""
        info = self.get_data_info(index)
        frame, record = read_image(info["img_path"]), info["record"]
        image = rescale(frame, self.rule(frame.shape))
        xyxy = np.array([each["bbox"] for each in info["instances"]]).reshape(-1, 4)
        labels = np.array([each["bbox_label"] for each in info["instances"]], np.int64)
        kept = (xyxy[:, 2:] - xyxy[:, :2] >= 1).all(1)
        xyxy, ignored = (
            rescaled(boxes, frame.shape, image.shape)
            for boxes in (xyxy[kept], xywh_to_xyxy(record.xywh[record.crowd]))
        )
        if info["hide_ignored"]:
            image = paint_out(image, ignored, xyxy)
        return Scene(image, xyxy, labels[kept])

    def any_with_objects(self) -> Scene | None:
        """Returns a recent colour frame that has objects, if there is one."""
        index = self._pool.draw(self._has_objects & ~self._is_thermal)
        return None if index is None else self._pool[index]

    def any_negative(self) -> Scene | None:
        """Returns a recent frame of the negatives, if there is one."""
        index = self._pool.draw(self._is_negative)
        return None if index is None else self._pool[index]

    def __getitem__(self, index: int) -> Crops:
        self.full_init()
        if index not in self._pool:
            self._pool.add(index, self.load_frame(index))
            self._is_thermal[index] = imagery_of(self._pool[index].image) == "thermal"
        crops = (self._crop(index) for _ in range(self.crops_per_frame))
        source = {"img_path": self._paths[index]}
        packed = [
            with_unlabelled(self.pipeline(_as_results(crop) | source), self._unlabelled[frame])
            for crop, frame in crops
        ]
        return Crops(each for each in packed if each is not None)

    def _crop(self, newest: int) -> tuple[Scene, int]:
        """Cuts a crop of a randomly chosen kind from a recent frame, and gives that one's index.

        If no recent frame suits that kind, the next kind is tried.
        """
        alarms = self.false_alarms.numpy()
        frames = (
            ~np.isnan(alarms[:, 0, 0]),
            self._is_negative,
            ~(self._is_negative | self.is_partial),
            self._has_objects,
        )
        drawn = int(np.searchsorted(self._share_ends, np.random.random(), "right"))
        for kind in range(drawn, len(frames)):
            if (index := self._pool.draw(frames[kind])) is not None:
                break
        else:
            index = newest
        spots = alarms[index][~np.isnan(alarms[index]).any(1)] if kind == _MINED else ()
        spot = spots[np.random.randint(len(spots))] if len(spots) else None
        crop = self.cropper(self._pool[index], kind == _ON_OBJECT, spot)
        if self._stage is None or self._is_thermal[index]:
            return crop, index
        return self._stage(crop, on_land=self._is_negative[index], mined=kind == _MINED), index


def _as_results(crop: Scene) -> dict[str, Any]:
    """Returns a crop as the dictionary that MMDetection's transforms take."""
    return {
        "img": crop.image,
        "img_shape": crop.image.shape[:2],
        "gt_bboxes": HorizontalBoxes(crop.xyxy, clone=False),
        "gt_bboxes_labels": crop.labels,
    }
