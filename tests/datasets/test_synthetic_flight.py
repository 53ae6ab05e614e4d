"""The demo's flight."""

import numpy as np
from pyproj import Geod

from maritime_detr import Detector
from maritime_detr.datasets.synthetic_flight import write_flight
from maritime_detr.survey import Flight, Setup
from tests.flights import surveyed


def test_a_survey_of_it_finds_a_swimmer_where_they_are(tmp_path):
    files = write_flight(tmp_path)
    flight, setup = Flight(files.video, files.log), Setup(takeoff_m=0)
    stored = surveyed(flight, tmp_path / "out", setup, Detector("sea"), max_frames=24)
    places = [(row["longitude"], row["latitude"]) for row in stored.contacts if row["person"]]
    apart = [[Geod(ellps="WGS84").inv(*a, *b)[2] for a in places] for b in files.swimmers]
    assert np.min(apart) < 0.2
    assert len(stored.notes) == 1 and not stored.about["losses"]  # it is only unfinished
