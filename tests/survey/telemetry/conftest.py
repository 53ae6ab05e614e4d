import pytest

from maritime_detr.survey.telemetry import read_recording
from tests.survey.telemetry.logs import written


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: read_recording(written(tmp_path / "a.csv", text), **options)
