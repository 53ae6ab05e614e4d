"""Telemetry between its records, and where its track is faulty."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from maritime_detr.survey import Fix, read_telemetry
from maritime_detr.survey.geometry import offset_between
from maritime_detr.survey.telemetry.faults import doubt_track
from maritime_detr.survey.telemetry.timeline import Timeline
from tests.flights import fix_of


def attitude(fix):
    return Rotation.from_euler("ZYX", fix[4:7], degrees=True)


def test_fixes_are_interpolated_the_short_way_round_and_go_stale():
    line = Timeline([Fix(0, 10, 179.9, 30, 350), Fix(1, 11, -179.9, 40, 10), Fix(60, 12, 0, 50, 0)])
    assert line.at(0.25)[1:5] == pytest.approx((10.25, 179.95, 32.5, 355))
    assert line.at(0.75).longitude == pytest.approx(-179.95)
    assert line.at(2.5).height_m == 40 and line.at(30) is None


def test_two_spellings_of_one_attitude_do_not_turn_the_camera_between_them():
    records = [Fix(0, 54, 8, 60, 10.1, -89.9, 0), Fix(1, 54, 8, 60, -169.8, -90, 180)]
    turn = attitude(Timeline(records).at(0.5)) * attitude(records[0]).inv()
    assert np.degrees(turn.magnitude()) < 0.1


@given(st.lists(st.floats(-170, 170), min_size=6, max_size=6), st.floats(0, 1))
def test_attitudes_are_interpolated_as_scipy_does(angles, time_s):
    records = [Fix(n, 54, 8, 60, *angles[3 * n :][:3]) for n in (0, 1)]
    expected = Slerp([0, 1], Rotation.concatenate([*map(attitude, records)]))(time_s)
    assert (attitude(Timeline(records).at(time_s)) * expected.inv()).magnitude() < 1e-4


def test_gps_and_gimbal_may_be_in_rows_of_their_own():
    gimbal = [Fix(0.4, yaw_deg=80, pitch_deg=-40), Fix(1.4, yaw_deg=100, pitch_deg=-40)]
    line = Timeline([Fix(0, 54, 8, 30), gimbal[0], Fix(1, 54.0001, 8, 32), gimbal[1], Fix(3.3)])
    assert line.at(0.9)[1:6] == pytest.approx((54.00009, 8, 31.8, 90, -40), abs=1e-9)
    assert (line.at(3.3).latitude, line.at(3.3).yaw_deg) == (None, pytest.approx(100))


def track(north, seconds=30, rate=5):
    times = np.arange(seconds * rate) / rate
    return [fix_of(north(t), 0, 40, 0, -90)._replace(time_s=t) for t in times]


def test_a_position_that_is_written_again_until_the_next_reading_is_not_a_staircase():
    fix = Timeline(track(lambda t: 10 * int(t), rate=30)).at(3.9)
    assert offset_between(fix_of(39, 0, 0, 0, 0), fix) == pytest.approx(0, abs=0.01)


def test_a_held_position_is_as_unsure_as_the_way_flown_since():
    fix = Timeline(track(lambda t: 10 * t, seconds=5)).at(4.8 + 1.5, 0.3)
    assert max(abs(offset_between(fix, other)) for other in fix.around) > 15


@pytest.mark.parametrize(
    ("north", "verb", "sound_until_s"),
    [
        (lambda t: 8 * t + 100 * (t >= 10), "jumps", 0),
        (lambda t: 8 * t + 100 * (10 <= t < 14), "jumps", 10),
        (lambda t: 8 * t - 60 * (t == 10), "jumps", 10),
        (lambda t: 80 if 10 <= t < 18 else 8 * t, "freezes", 10),
        (lambda t: 8 * min(t, 10), "freezes", 10),
    ],
)
@pytest.mark.parametrize("rate", [1, 5, 30])
def test_a_track_that_jumps_or_freezes_is_doubted_by_at_least_its_error(
    north, verb, sound_until_s, rate
):
    fixes, (notice,) = doubt_track(track(north, rate=rate), "log")
    assert f"log: the GPS position {verb} at 0:10" in notice
    assert all(fix.doubt.gps_m >= abs(north(fix.time_s) - 8 * fix.time_s) - 0.01 for fix in fixes)
    assert not any(fix.doubt.gps_m for fix in fixes if fix.time_s < sound_until_s)


@pytest.mark.parametrize(
    "north",
    [lambda t: 0, lambda t: 30 * t, lambda t: 40 * np.sin(min(t, 6.3) / 4) + max(0, t - 20) ** 2],
)
def test_hovering_fast_flight_and_a_pause_are_not(north):
    assert doubt_track(track(north), "log")[1] == []


@pytest.mark.parametrize("folder", ["flight_logs", "dji_srt"])
@pytest.mark.filterwarnings("ignore")
def test_real_tracks_are_not_doubted(folder, real):
    paths = [p for p in real(folder).rglob("*") if p.suffix.lower() in (".csv", ".srt")]
    doubted = {p.name for p in paths if "widened" in str(doubt_track(read_telemetry(p), "")[1])}
    assert len(paths) > 1 and not doubted  # one of them joins clips, whose clock jumps too


def test_the_four_shapes_of_seadronessees_records(tmp_path):
    short = {"date_time": "2021-08-27T12:51:00", "altitude": 81.0, "gimbal_pitch": 90.0}
    full = {"latitude": 1.5, "longitude": 2.5}
    records = [
        None,
        short | {"gps_latitude_ref": 53.5, "gps_longitude_ref": 7.5},
        short | {"gps_latitude": 47.5, "gps_longitude": 9.5, "gps_longitude_ref": "W"},
        full | {"gimbal_heading(degrees)": 99, "gimbal_pitch(degrees)": 13},
    ]
    images = [{"file_name": f"{n}.png", "meta": meta} for n, meta in enumerate(records)]
    (tmp_path / "a.json").write_text(json.dumps({"images": images}))
    assert [fix[1:6] for fix in read_telemetry(tmp_path / "a.json")] == [
        (None,) * 5,
        (53.5, 7.5, 81, None, -90),
        (47.5, -9.5, 81, None, -90),
        (1.5, 2.5, None, 99, -13),
    ]
