"""Imports and installation, each in a fresh process."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.tiny import run_python

CHECKOUT = Path(__file__).parents[1]


def test_imports_run_one_way():
    assert "0 broken" in run_python(Path(sys.executable).with_name("lint-imports"), cwd=CHECKOUT)


def test_the_package_and_its_lower_layers_load_no_torch():
    code = """
import importlib, pkgutil, sys
from maritime_detr import Detections, Detector
for layer in "core", "labels", "scoring", "media", "inference", "survey", "review", "compat", "cli":
    package = importlib.import_module(f"maritime_detr.{layer}")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
print(sorted({"torch", "mmengine", "mmcv", "mmdet"} & set(sys.modules)))
"""
    assert run_python("-c", code).strip() == "[]"


def test_the_wrong_import_order_gives_the_documented_error_and_a_late_import_mends_it():
    code = """
import mmcv, mmengine
try:
    import mmcv.ops
except ModuleNotFoundError as error:
    print(error)
import maritime_detr
from mmdet.registry import MODELS
print(MODELS.get("maritime_detr.STEFF").__module__)
"""
    lines = run_python("-c", code).splitlines()
    assert lines == ["No module named 'mmcv._ext'", "maritime_detr.models.necks.steff"]


def test_the_projects_name_is_the_same_package():
    code = """
import projects.maritime_detr.models.necks.steff as long
from projects.maritime_detr import config_path
import maritime_detr.models.necks.steff as short, maritime_detr
print(long is short, config_path is maritime_detr.config_path)
"""
    assert run_python("-c", code, cwd=CHECKOUT).split() == ["True", "True"]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in "projects", "configs":
        shutil.copytree(CHECKOUT / folder, source / folder)
    for file in "pyproject.toml", "setup.py", "README.md":
        shutil.copy(CHECKOUT / file, source)
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    run_python("-c", build, cwd=source)
    zipfile.ZipFile(next(tmp_path.glob("*-py3-none-any.whl"))).extractall(site)
    shutil.rmtree(source)
    shipped, own = (
        sorted(path.relative_to(root) for path in root.rglob("*.py"))
        for root in (site / "maritime_detr/configs", CHECKOUT / "configs")
    )
    assert shipped == own and (site / "maritime_detr/survey/outputs/templates/report.html").exists()
    assert (site / "maritime_detr/review/static/main.js").exists()
    assert {"sea.onnx", "sea.pth", "thermal.onnx", "thermal.pth"} <= set(
        os.listdir(site / "maritime_detr/weights")
    )

    (tmp_path / "mine.py").write_text(
        '_base_ = [__import__("maritime_detr").config_path("mso_detr_starnet_s1_seadronessee")]\n'
        f"assert __import__('maritime_detr').config_path('demo_synthetic').startswith('{site}')\n"
    )
    (tmp_path / "stock.py").write_text('_base_ = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"')
    command = "-m", "maritime_detr", "flops", "mine.py", "stock.py", "--shape", 64, 64, "--json"
    rows = json.loads(
        run_python(*command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)})
    )
    assert [row["params"] for row in rows] == [6_448_948, pytest.approx(21.4e6, rel=0.01)]
