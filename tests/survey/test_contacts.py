"""One contact for each object, and never one for two."""

import json
import re

import numpy as np
import pytest

from benchmarks.survey_checks import CIRCLED, CLIP, replay, scatter
from maritime_detr.survey import survey
from tests.flights import boxes_at, fix_of, fly, miss_m, pixels_of


def pass_over(points, path, start_s=0, step_s=0.5, error=(0, 0)):
    """Looking straight down from 40 m, which sees 56 by 31 m."""
    poses = [(north, east, 40, 0, -90) for north, east in path]
    return [
        (
            start_s + step_s * n,
            boxes_at(pixels_of(points, *p)),
            fix_of(*np.add(p[:2], error), *p[2:]),
        )
        for n, p in enumerate(poses)
    ]


def test_a_faint_8_px_target_keeps_its_identity_in_a_pan(tmp_path):
    pixels = [[] if n in (7, 8, 20) else (100 + 30 * n, 500) for n in range(50)]
    run = fly(tmp_path, [(n / 30, boxes_at(p, 8, score=0.26), None) for n, p in enumerate(pixels)])
    (contact,) = run.contacts
    assert contact.sightings == 47 and contact.located.position.kind == "none"


def test_two_detections_in_one_frame_are_two_contacts(tmp_path):
    run = fly(tmp_path, pass_over([(0, 0), (0, 0.1), (2, 0)], [(n - 5, 0) for n in range(10)]))
    assert [contact.sightings for contact in run.contacts] == [10, 10, 10]


def test_a_second_pass_finds_the_same_people(tmp_path):
    people, north = [(0, 0), (3, 3), (70, -5)], [(n, 0) for n in range(-40, 110, 4)]
    frames = pass_over(people, north) + pass_over(people, north[::-1], 120, error=(2, -3))
    contacts = fly(tmp_path, frames).contacts
    assert len(contacts) == 3 and all(
        each.last.time_s > 120 > each.first.time_s for each in contacts
    )


def test_photos_far_apart_in_time_are_joined_by_position(tmp_path):
    frames = pass_over([(10, 5)], [(0, 0), (10, 0), (20, 0)], step_s=7)
    (contact,) = fly(tmp_path, frames).contacts
    assert contact.sightings == 3 and miss_m(contact.located.position, (10, 5)) < 0.01


def test_neighbours_whom_no_photo_could_show_together_stay_two(tmp_path):
    frames = pass_over([(14, 0), (18, 0)], [(0, 0), (32, 0)], step_s=7)
    assert len(fly(tmp_path, frames).contacts) == 2


def test_a_swimmer_who_comes_up_near_one_who_went_under_is_another(tmp_path):
    still = [(0, 0)] * 4
    frames = pass_over([(0, 0), (9, 9)], still) + pass_over([(0, 4), (9, 9)], still, 2)
    assert len(fly(tmp_path, frames).contacts) == 3


def test_a_lone_swimmer_is_not_handed_on_to_one_whom_the_telemetry_puts_elsewhere(tmp_path):
    pose = 0, 0, 100, 0, -90
    people = enumerate([(0, 0), (0, 28)])
    frames = [(n, boxes_at(pixels_of([each], *pose)), fix_of(*pose)) for n, each in people]
    assert len(fly(tmp_path, frames).contacts) == 2


def test_unrelated_photos_are_not_tracked(tmp_path):
    horizon = np.repeat([200, 60], 540 * 1920 * 3).astype(np.uint8).reshape(1080, 1920, 3)
    contacts = fly(tmp_path, [(None, boxes_at((500, 500)), None, horizon)] * 3).contacts
    assert [contact.confirmed for contact in contacts] == [False] * 3


@pytest.mark.parametrize(("flight", "swimmers"), zip(CIRCLED, (2, 8, 5), strict=True))
def test_the_circling_flights(flight, swimmers, real, tmp_path):
    contacts, places = replay(
        [real("seadronessee_labels") / "instances_val.json"], flight, tmp_path
    )
    circled = [places[each.id] for each in contacts if each.best.label == CIRCLED[flight]]
    assert len(circled) == 1 + flight.endswith("0114")  # which also shows a far buoy
    assert scatter(max(circled, key=len))[0] < 6
    assert sum(contact.is_person for contact in contacts) == swimmers


def test_the_real_clip(real, tmp_path):
    """Nine swimmers appear, by a model-labelled count. One frame labels one of them twice."""
    root = real("seadronessee")
    contacts, _ = replay(sorted(root.glob("annotations/*.json")), CLIP, tmp_path, root / "images")
    assert 9 <= sum(contact.is_person for contact in contacts) <= 11


def test_a_wrong_heading_is_noticed_and_widens_the_error(real, tmp_path):
    told = []
    survey(lambda _: boxes_at((3600, 300)), real("dji_photos"), tmp_path, notify=told.append)
    (warning,) = [line for line in told if line.startswith("warning")]
    assert "DJI_0029" in warning and re.search("off by 1[78].°", warning)
    features = json.loads((tmp_path / "contacts.geojson").read_text())["features"]
    radii = {each["properties"]["frame"]: each["properties"]["error_m"] for each in features}
    assert radii[0] < 10 and min(radii[3], radii[4]) > 60  # the truth is on the far side
