"""Borrows the model from one of MMDetection's own configs, without that config's data."""

from typing import Any


def stock_model(name: str) -> dict[str, Any]:
    """The `model` of a config such as `detr/detr_r50_8xb2-150e_coco.py`, to train from scratch.

    Its backbone is unfrozen and asks for no download.
    """
    from mmengine.hub import get_config

    model = get_config(f"mmdet::{name}").model.to_dict()
    model["backbone"].update(init_cfg=None, frozen_stages=-1, norm_eval=False)
    model["backbone"]["norm_cfg"]["requires_grad"] = True
    return model
