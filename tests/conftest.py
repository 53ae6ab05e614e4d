import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import maritime_detr  # noqa: F401 (before any test imports mmdet)
from tests.tiny import tiny_config

settings.register_profile("seeded", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    import numpy as np
    import torch

    np.random.seed(0)
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _no_collection_for_each_data_set():
    """MMEngine collects all garbage whenever it builds one, which takes most of a tiny run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmengine.dataset.base_dataset.gc", SimpleNamespace(collect=lambda: 0))
        yield


@pytest.fixture(scope="session")
def real():
    """Gives a real data set's folder, or skips the test."""
    default = Path(__file__).parents[2] / "shared" / "data"
    root = Path(os.environ.get("MARITIME_DETR_DATA", default)).resolve()

    def folder(name):
        if not (root / name).is_dir():
            pytest.skip(f"no {name} under MARITIME_DETR_DATA")
        return root / name

    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small synthetic data set. Tests that change it work on a copy."""
    from maritime_detr.datasets.synthetic import write_scenes

    root = tmp_path_factory.mktemp("scenes")
    write_scenes(root, {"train": 12, "val": 7, "test": 3})
    return root


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    """The work directory of a two-epoch run on `scenes`."""
    from maritime_detr.training.train import train

    return Path(train(tiny_config(scenes), tmp_path_factory.mktemp("trained")).work_dir)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def pytest_runtest_setup(item):
    import torch

    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
