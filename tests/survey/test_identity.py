"""Never one contact for two people, and those that may be one are marked so."""

from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest

from benchmarks.simulated_files import write_log, write_video
from benchmarks.simulator import SimulatedFlight
from benchmarks.survey_checks import CIRCLED, CLIP, circled, replay, scatter
from benchmarks.survey_simulated import fly as fly_simulated
from benchmarks.survey_simulated import score
from maritime_detr.labels.people import names_people
from maritime_detr.survey import Flight, Setup, survey
from maritime_detr.survey.algorithm import Survey
from maritime_detr.survey.geometry import offset_between
from maritime_detr.survey.links import find_links
from maritime_detr.survey.look import Look, Moment
from tests.flights import (
    ORANGE,
    SIZE_HW,
    boxes_at,
    counts,
    find_orange,
    fix_of,
    fly,
    miss_m,
    north_at,
    pixels_of,
    scene,
    surveyed,
    write_photo,
)


def pass_over(points, path, start_s=0, step_s=0.5, error=(0, 0), **options):
    """Looking straight down from 40 m, which sees 56 by 31 m."""
    poses = [(north, east, 40, 0, -90) for north, east in path]
    return [
        (
            start_s + step_s * n,
            boxes_at(pixels_of(points, *p), **options),
            fix_of(*np.add(p[:2], error), *p[2:]),
        )
        for n, p in enumerate(poses)
    ]


STILL, NORTH = [(0, 0)] * 4, [(n, 0) for n in range(-12, 13, 4)]


def test_a_faint_8_px_target_keeps_its_identity_in_a_pan():
    pixels = [[] if n in (7, 8, 20) else (100 + 30 * n, 500) for n in range(50)]
    groups = fly([(n / 30, boxes_at(p, 8, score=0.26), None) for n, p in enumerate(pixels)])
    assert len(groups) == 1 and counts(groups)[0][-1] >= 40 and groups[0][0].position.kind == "none"


def test_two_detections_in_one_frame_are_two_contacts_and_never_possibly_one():
    groups = fly(pass_over([(0, 0), (0, 0.1), (2, 0)], [(n - 5, 0) for n in range(10)]))
    assert counts(groups) == [[10], [10], [10]]


def test_foam_near_where_a_person_went_under_does_not_take_their_picture(tmp_path):
    poses = [(t, north_at(0)(t)) for t in np.arange(52)]
    images = [
        scene(pose, [(0, 0)] * int(t < 2) + [(0, 18)] * int(t > 49), calm=True) for t, pose in poses
    ]
    for image in images[50:]:
        image[(image == ORANGE).all(2)] = 90, 250, 250
    flight = Flight(
        write_video(tmp_path / "a.mp4", images, 1), write_log(tmp_path / "a.csv", poses)
    )
    person, foam = survey(find_orange, flight, tmp_path / "o", Setup(takeoff_m=0), notify=print)
    for contact, place, green, time_s in (person, (0, 0), 120, 0), (foam, (0, 18), 250, 50):
        picture = cv2.imdecode(np.frombuffer(contact.picture, np.uint8), cv2.IMREAD_COLOR)
        assert int(picture[64, 64, 1]) == pytest.approx(green, abs=15)
        assert miss_m(contact.position, place) < 0.3 and contact.shown.moment.time_s == time_s


def test_a_contacts_picture_position_and_time_are_those_of_one_sighting(tmp_path):
    """The swimmer drifts, and the water around them brightens with each frame."""
    poses = [(t, north_at(0)(t)) for t in np.arange(40) / 2]
    images = [scene(p, [(0, t / 2)], calm=True) + np.uint8([0, 4 * t, 0]) for t, p in poses]
    flight = Flight(
        write_video(tmp_path / "a.mp4", images, 2), write_log(tmp_path / "a.csv", poses)
    )
    (contact,) = survey(find_orange, flight, tmp_path / "o", Setup(takeoff_m=0), notify=print)
    picture = cv2.imdecode(np.frombuffer(contact.picture, np.uint8), cv2.IMREAD_COLOR)
    time_s = contact.shown.moment.time_s
    assert time_s > 12 and int(picture[10, 10, 1]) == pytest.approx(90 + 4 * time_s, abs=4)
    assert miss_m(contact.position, (0, time_s / 2)) < 0.2


@pytest.mark.parametrize("apart_m", [2, 4, 10, 20])
@pytest.mark.parametrize("gap_s", [0, 1, 3, 10])
@pytest.mark.parametrize("others", [[], [(9, 9)]])
def test_one_who_surfaces_near_one_who_went_under_is_another(apart_m, gap_s, others):
    frames = pass_over([(0, 0), *others], STILL) + pass_over(others, STILL[:1] * 2 * gap_s, 2)
    groups = fly(frames + pass_over([(0, apart_m), *others], STILL, 2 + gap_s))
    assert sum(map(len, groups)) == 2 + len(others)


def test_two_who_surface_as_two_go_under_do_not_pass_for_a_jolt_of_the_camera():
    west, middle, east = (-4.6, -6.1), (-1.1, -5.9), (1.6, -6.4)
    scenes = [middle, east, west], [west], [middle, west], [middle, east]
    groups = fly([pass_over(people, STILL[:1], second)[0] for second, people in enumerate(scenes)])
    contacts = [contact for members in groups for contact in members]
    assert all(abs(offset_between(c.first.position, c.latest.position)) < 0.1 for c in contacts)


def test_a_box_that_jumps_between_two_frames_of_an_oblique_video_is_another_person():
    pose = 0, 0, 100, 0, -20
    pixels = (pixels_of([(275 + 8 * (n >= 25), 0)], *pose) for n in range(50))
    frames = [(n / 25, boxes_at(each, 6), fix_of(*pose)) for n, each in enumerate(pixels)]
    assert counts(fly(frames)) == [[25, 25]]


def test_on_calm_water_one_swimmer_is_not_laid_on_another(tmp_path):
    poses = [(t, north_at(0)(t)) for t in np.arange(8) / 2]
    images = [scene(pose, [(0, 0 if t < 2 else 5)], calm=True) for t, pose in poses]
    flight = Flight(
        write_video(tmp_path / "a.mp4", images, 2), write_log(tmp_path / "a.csv", poses)
    )
    assert [row["sightings"] for row in surveyed(flight, tmp_path / "o").contacts] == [4, 4]


@pytest.mark.parametrize(("colour", "expected"), [(ORANGE, [[8]]), ((240, 240, 240), [[4, 4]])])
def test_after_a_moment_under_only_what_looks_the_same_is_joined(colour, expected):
    def frames(start_s, colour):
        return [(*frame, [colour]) for frame in pass_over([(0, 0)], STILL, start_s, 0.1)]

    under = pass_over([], STILL[:2], 0.4, 0.1)
    assert counts(fly(frames(0, ORANGE) + under + frames(0.6, colour))) == expected


def test_a_person_drifting_at_a_knot_is_marked_as_possibly_one_with_that_drift():
    drift = 1852 / 3600 * np.array([0.6, -0.8])
    frames = [
        pass_over([drift * (start_s + n / 2)], [place + drift * start_s], start_s + n / 2)[0]
        for start_s in (0, 64)
        for n, place in enumerate(NORTH)
    ]
    ((first, second),) = fly(frames)
    assert first.sightings == second.sightings == 7
    assert find_links([first, second])[second.id].drift == pytest.approx((0.514, 306.9), abs=0.05)


@pytest.mark.parametrize(("metres", "seconds"), [(27, 6.6), (3, 6.6)])
def test_no_drift_is_stated_that_errors_of_position_explain(metres, seconds):
    survey = Survey()
    for number, (north, yaw) in enumerate([(0, 0), (metres, 180)]):
        moment = Moment("a", number, number * seconds, reel=number)
        moment = moment._replace(clock=datetime(2027, 1, 1) + timedelta(seconds=moment.time_s))
        fix = fix_of(north + 120 * number, 0, 60, yaw, -45)
        survey.add(Look(moment, boxes_at((960, 540)), fix, SIZE_HW))
    (link,) = find_links([*survey.contacts.values()]).values()
    assert abs(link.offset_m) == pytest.approx(metres, abs=0.5) and link.drift is None


def test_a_second_pass_pairs_each_person_with_the_right_one():
    people = np.array([(0, 0), (3, 3), (-1, 4), (70, -5)])
    north = [(n, 0) for n in range(-40, 110, 4)]
    later = pass_over(np.add(people, (4, 6)), north[::-1], 120, error=(2, -3))
    groups = fly(pass_over(people, north) + later)
    moves = [offset_between(first.position, second.position) for first, second in groups]
    assert moves == pytest.approx([6 + 3j] * 4, abs=0.05)


def test_nobody_drifts_faster_than_the_tide():
    assert counts(fly(pass_over([(0, 0)], STILL) + pass_over([(90, 0)], [(90, 0)], 20))) == [
        [1],
        [4],
    ]


def test_photos_are_joined_by_the_error_between_them_and_not_by_their_radii():
    """Twelve things repeat. Six more are in one photo each, 4 m apart and well within a radius."""
    rng = np.random.default_rng(0)
    same = np.mgrid[-4:12:3j, -20:20:4j].reshape(2, -1).T + rng.uniform(-1, 1, (12, 2))
    once = np.array([(0, -13), (0, 0), (8, 13)])
    first = pass_over([*same, *once], [(0, 0)])
    groups = fly(first + pass_over([*same, *np.add(once, (0, 4))], [(8, 0)], 10, error=(1.5, -1)))
    contacts = [contact for members in groups for contact in members]
    assert min(contact.position.error_m for contact in contacts) > 5
    assert sorted(contact.sightings for contact in contacts) == [1] * 6 + [2] * 12


def test_a_lone_swimmer_in_photos_far_apart_in_time_is_only_possibly_one():
    frames = pass_over([(10, 5)], [(0, 0), (10, 0), (20, 0)], step_s=7)
    assert counts(fly(frames)) == [[1, 1, 1]]


def test_a_thousand_swimmers_are_found_again_on_a_second_pass():
    points = np.mgrid[-36:36:25j, -70:70:40j].reshape(2, -1).T
    points += np.random.default_rng(0).uniform(-0.3, 0.3, points.shape)
    poses = enumerate([(0, 0, 120, 0, -90), (3, 4, 125, 180, -90)])
    groups = fly([(60.0 * n, boxes_at(pixels_of(points, *p), 12), fix_of(*p)) for n, p in poses])
    assert len(groups) == 1000
    assert (
        max(abs(offset_between(g[0].first.position, g[-1].latest.position)) for g in groups) < 0.1
    )


def test_unrelated_photos_are_not_tracked(tmp_path):
    horizon = np.repeat([200, 60], 180 * 640 * 3).astype(np.uint8).reshape(360, 640, 3)
    for name in "abc":
        cv2.imwrite(str(tmp_path / f"{name}.png"), horizon)
    stored = surveyed(tmp_path, tmp_path / "o", detect=lambda _: boxes_at((300, 300)))
    assert [(row["sightings"], row["possibly_same_as"]) for row in stored.contacts] == [(1, [])] * 3


def test_one_swimmer_on_the_180th_meridian(tmp_path):
    for second, east in enumerate([179.99998, -179.99998]):
        fix = fix_of(0, 0, 40, 0, -90)._replace(latitude=-17, longitude=east)
        image = scene([0, -2.13 + 4.26 * second, 40, 0, -90, 0, 71.6], [(0, 0)], calm=True)
        write_photo(
            tmp_path / f"{second}.jpg", fix, f"2027:01:02 10:00:0{second}", image[..., ::-1]
        )
    stored = surveyed(tmp_path, tmp_path / "o", Setup(takeoff_m=0))
    assert len({row["group"] for row in stored.contacts}) == 1
    assert all(179.99999 < abs(float(row["longitude"])) <= 180 for row in stored.sightings())


def test_a_brief_strong_sighting_ranks_above_long_weak_ones():
    weak = pass_over([(0, 0), (5, 5)], STILL * 30, score=0.4)
    boat = pass_over([(0, 0)], STILL, 200, name="boat", score=0.99)
    groups = fly([*weak, *pass_over([(900, 0)], [(900, 0)], 100, score=0.7), *boat])
    assert [(g[0].label, g[0].sightings) for g in groups] == [
        *(("swimmer", 1), ("swimmer", 120), ("swimmer", 120), ("boat", 4))
    ]


def test_classes_of_people_go_by_whole_words():
    people = "casualty", "man_overboard", "Person", "swimmers", "PersonInWater", "floater on boat"
    others = "personal_watercraft", "swim_ring", "swimming pool", "boat", "unmanned", "diverter"
    assert all(map(names_people, people)) and not any(map(names_people, others))


@pytest.mark.parametrize("seed", [1, 8, 19, 24])
def test_simulated_flights(seed, tmp_path):
    flight = SimulatedFlight(seed, noise=0.5, fps=2)
    found, _ = score(flight, fly_simulated(flight, tmp_path))
    assert (
        found["merged"] == found["with_foam"] == 0 and found["people_held"] == found["people"] > 1
    )
    assert found["groups"] <= found["people"] + 2 and found["sightings"] > 2 * found["contacts"]


@pytest.mark.parametrize(
    ("flight", "swimmers", "most_m"), list(zip(CIRCLED, (2, 8, 5), (12.9, 19.9, 13.2), strict=True))
)
def test_the_circling_flights(flight, swimmers, most_m, real):
    groups, places = replay([real("seadronessee_labels") / "instances_val.json"], flight)
    objects = circled(groups, places, CIRCLED[flight])
    assert len(objects) == 1 + flight.endswith("0114")  # which also shows a far buoy
    scatter_m, held = scatter(objects[0])
    assert scatter_m < 6 and held >= 0.93 and np.median([p.error_m for p in objects[0]]) < most_m
    assert sum(members[0].is_person for members in groups) == swimmers


def test_the_real_clip(real):
    """Nine swimmers appear, by a model-labelled count. One frame labels one of them twice."""
    root = real("seadronessee")
    groups, _ = replay(sorted(root.glob("annotations/*.json")), CLIP, root / "images")
    assert 9 <= sum(members[0].is_person for members in groups) <= 10
