"""Every shipped config."""

import re
import socket
from pathlib import Path

import pytest
import torch
from mmdet.registry import MODELS

from maritime_detr import config_path
from maritime_detr.checkpoints.config import load_config, nested_dicts, own_datasets
from maritime_detr.checkpoints.hardware import to_channels_last
from maritime_detr.core.paper_tables import PAPER_TABLES
from maritime_detr.experiments.complexity import count
from tests.tiny import make_samples

ROOT = Path(__file__).parents[1] / "configs"
NAMES = sorted(path.stem for path in ROOT.rglob("*.py") if "_base_" not in path.parts)

# Millions of parameters and GFLOPs of an independent reconstruction, counted with thop.
REBUILT = {
    "rtdetr_r18_seadronessee": (19.878, 56.96),
    "mso_detr_starnet_s1_seadronessee": (6.449, 30.47),
    "sr_detr_r18_seadronessee": (21.031, 87.80),
    "starnet": (11.216, 29.74),
    "dhaifi": (20.020, 57.28),
    "starnet_dhaifi": (11.357, 30.06),
    "mdc_csp": (19.551, 55.32),
    "pad": (19.617, 56.17),
    "steff": (15.000, 58.73),
    "steff_public": (14.835, 56.00),
    "mso_detr_public": (6.305, 28.40),
    "eaa": (19.878, 57.16),
    "cpafpn": (21.031, 87.59),
    "eaa_cpafpn": (21.031, 87.80),
    "sr_detr_wide": (21.843, 126.61),
    "sr_detr_narrow": (18.584, 86.33),
    "efficientvit": (10.708, 27.23),
    "fasternet": (10.812, 28.48),
    "ghostnetv2": (11.663, 27.85),
    "mobilenetv3": (11.710, 26.40),
}


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it went online"))


@pytest.mark.parametrize("name", REBUILT)
def test_counts_match_the_reconstruction_and_the_readme(name):
    counted = count(load_config(name))
    measured = counted["params"] / 1e6, counted["gflops"]
    assert measured[0] == pytest.approx(REBUILT[name][0], abs=0.001)
    assert measured[1] == pytest.approx(REBUILT[name][1], rel=0.005)
    rows = re.findall(rf"^\|.*`{name}`.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert rows and all("{:.2f} | {:.1f} |".format(*measured) in row for row in rows)


@pytest.mark.parametrize("name", NAMES)
def test_a_training_step_reaches_every_parameter(name):
    cfg = load_config(name)
    assert cfg.auto_scale_lr.base_batch_size == cfg.train_dataloader.batch_size
    heads = {node["num_classes"] for node in nested_dicts(cfg.model) if "num_classes" in node}
    if pinned := own_datasets(cfg)[0].get("metainfo"):
        assert heads == {len(pinned["classes"])}
    pretrained = [node for node in nested_dicts(cfg.model) if node.get("pretrained")]
    assert bool(pretrained) == name.startswith("fullres_small")
    for node in pretrained:
        node["pretrained"] = False
    model = MODELS.build(cfg.model)
    model.init_weights()
    to_channels_last(model)
    size = (224, 256) if "dino" in name else (96, 128)  # DINO selects 900 positions
    samples = make_samples((3, 0), size, min(heads))
    for sample in samples:
        sample.ignored_instances = sample.gt_instances[:0]
    losses = model(torch.rand(2, 3, *size), samples, mode="loss")
    model.parse_losses(losses)[0].backward()
    trainable = {name: p for name, p in model.named_parameters() if p.requires_grad}
    assert [n for n, p in trainable.items() if p.grad is None or not p.grad.isfinite().all()] == []
    assert (len(trainable) < len(list(model.parameters()))) == bool(pretrained)


def test_names_are_unique_and_the_tables_and_the_readme_know_them():
    assert len(set(NAMES)) == len(NAMES)
    assert all(config_path(name) for names in PAPER_TABLES.values() for name in names)
    readme = (ROOT / "README.md").read_text()
    assert [name for name in NAMES if f"`{name}`" not in readme] == []
