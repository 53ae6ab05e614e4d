"""Large inputs: what is held for them, and what is refused."""

import platform
import shutil

import pytest
import torch
from mmengine.optim import LinearLR, OneCycleLR

from maritime_detr import InputError
from maritime_detr.labels.coco import read_coco
from maritime_detr.training.schedule import _step_to
from maritime_detr.training.train import train
from tests.tiny import edit_json, run_python, tiny_config


def test_a_label_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(InputError, match=r"3\.0 GB, over the limit of 2 GB"):
        read_coco(tmp_path / "a.json")


def test_too_many_objects_for_a_whole_frame_are_refused_before_the_first_step(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "data")
    edit_json(
        root / "annotations/instances_train.json",
        lambda data: data.update(annotations=data["annotations"][:1] * 5001),
    )
    with pytest.raises(InputError, match="5,001 objects, over the limit of 5,000"):
        train(tiny_config(root), tmp_path / "run")


@pytest.mark.parametrize(
    "make",
    [
        lambda optimizer: OneCycleLR(optimizer, 1.0, total_steps=500, by_epoch=False, end=500),
        lambda optimizer: LinearLR(optimizer, 0.1, by_epoch=False, begin=5, end=50),
    ],
)
def test_leaping_through_a_schedule_equals_stepping(make):
    leaping, stepping = (make(torch.optim.SGD([torch.zeros(1)], 1.0)) for _ in range(2))
    for target in 1, 2, 7, 7, 140, 499, 520, 600:
        _step_to(leaping, target)
        for _ in range(target - stepping._global_step):
            stepping.step()
        assert leaping.get_last_value() == stepping.get_last_value()
        assert (leaping._global_step, leaping.last_step) == (target, stepping.last_step)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the gaps are glibc's")
def test_the_gaps_between_kept_results_are_given_back():
    code = """
import psutil
from maritime_detr.core.memory import Gaps, reuse_freed_memory
reuse_freed_memory()
gaps = Gaps()
gaps.release()
kept = [b"x" * size for _ in range(200) for size in (10**6, 10**5)][1::2]
before = psutil.Process().memory_info().rss
gaps.release()
print(before - psutil.Process().memory_info().rss)
"""
    assert int(run_python("-c", code)) > 150 * 10**6
