"""MAVLink's messages and their traps, from a ground station's log."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest
from pymavlink import mavutil
from pymavlink.dialects.v10 import ardupilotmega as version_1
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.simulated_link import FRAMES, messages, packed, write_tlog
from maritime_detr import InputError
from maritime_detr.core.sender_clock import SenderClock
from maritime_detr.survey import Flight, Setup, read_telemetry
from maritime_detr.survey.telemetry import read_recording
from maritime_detr.survey.telemetry.conventions import Ids
from tests.flights import film, miss_m, misses, north_at, surveyed

UTC_S = datetime(2027, 1, 2, 10, tzinfo=UTC).timestamp()
POSE, AIRFRAME = np.array([30, 40, 50, 200, -60, 0, 45]), np.array([130, 8, -15])


def log(path, frame="vehicle", change=lambda time_s, group: group, seconds=6):
    """A hover at 5 records a second. The ground station's clock is 100 s fast."""
    times = np.arange(0, seconds, 0.2).round(1).tolist()
    groups = (change(t, list(messages(t, POSE, AIRFRAME, frame, UTC_S + t))) for t in times)
    return write_tlog(path / "a.tlog", zip(UTC_S + 100 + np.array(times), groups, strict=True))


def at(time_s, path, **options):
    return min(read_telemetry(path, **options), key=lambda fix: abs(fix.time_s - time_s))


def without(group, number):
    return [data for data in group if int.from_bytes(data[7:10], "little") != number]


@pytest.mark.filterwarnings("ignore:.*MOUNT_STATUS")
@pytest.mark.parametrize("frame", [*FRAMES, "orientation", "mount"])
def test_a_gimbal_in_each_frame_gets_the_heading_but_not_the_bank(frame, tmp_path):
    fix = at(3, log(tmp_path, frame))
    assert miss_m(fix, POSE[:2]) < 0.02 and fix.problem is None
    pose = fix.height_m, fix.yaw_deg, fix.pitch_deg, fix.roll_deg, fix.fov_deg
    assert pose == pytest.approx(POSE[2:], abs=0.02)
    assert fix.airframe == pytest.approx(AIRFRAME, abs=1e-3)
    assert fix.clock.timestamp() == pytest.approx(UTC_S + 3, abs=0.01)


def test_the_real_log_agrees_with_pymavlinks_reading(real):
    path, theirs = real("flight_logs") / "ardupilot.tlog", {}
    reader = mavutil.mavlink_connection(str(path))
    while message := reader.recv_match(type=["GLOBAL_POSITION_INT", "ATTITUDE", "SYSTEM_TIME"]):
        theirs.setdefault(message.get_type(), []).append(message)
    places = [each for each in theirs["GLOBAL_POSITION_INT"] if each.lat]
    with pytest.warns(UserWarning, match="only MOUNT_STATUS"):
        ours = read_telemetry(path)
    assert [(f.latitude, f.longitude, f.height_m) for f in ours] == [
        (m.lat / 1e7, m.lon / 1e7, m.relative_alt / 1000) for m in places
    ]
    fixes = read_recording(path, mount="airframe").fixes
    angles = np.degrees([(m.yaw % math.tau, m.pitch, m.roll) for m in theirs["ATTITUDE"]])
    assert np.allclose([fix.airframe for fix in fixes if fix.airframe], angles)
    # After the autopilot's restart, its own clock is the truth.
    last = theirs["SYSTEM_TIME"][-1]
    truth = [last.time_unix_usec / 1e6 + (m.time_boot_ms - last.time_boot_ms) / 1e3 for m in places]
    assert abs(np.subtract([fix.clock.timestamp() for fix in ours], truth)[-2000:]).max() < 0.7


def test_messages_that_a_radio_holds_up_keep_their_own_times(tmp_path):
    times = np.arange(0, 6, 0.2)
    groups = (messages(t, north_at(10)(t), AIRFRAME, "north", UTC_S + t) for t in times)
    came = np.where((times > 2) & (times < 3.5), 3.5, times)
    fixes = read_telemetry(write_tlog(tmp_path / "a.tlog", zip(UTC_S + came, groups, strict=True)))
    assert [fix.time_s for fix in fixes] == pytest.approx(times, abs=0.1)


def test_a_senders_clock_follows_a_restart_and_ignores_a_repeat():
    clock = SenderClock(silence_s=2)
    sent = [clock.add(*each) for each in [(50, 0), (51, 1), (51, 9), (3, 10), (4, 11.5), (90, 200)]]
    assert sent == pytest.approx([0, 1, 1, 10, 11, 200], abs=0.06)


def test_a_sudden_delay_is_remembered_and_a_slow_clock_is_not_one():
    times = np.arange(0, 100, 0.1)
    for arrivals, late_s in (times + 3 * (times > 10), 3), (1.03 * times, 0):
        clock = SenderClock()
        sent = [clock.add(*each) for each in zip(times, arrivals, strict=True)]
        assert arrivals[-1] - sent[-1] == pytest.approx(late_s, abs=0.2)


def test_version_1_and_damage_between_messages(tmp_path):
    old = version_1.MAVLink_global_position_int_message(
        0, 540000000, 70000000, 0, 9000, 0, 0, 0, 65535
    )
    entry = round(1e6 * UTC_S).to_bytes(8) + old.pack(version_1.MAVLink(None, 1, 1))
    flipped = entry[:20] + b"\x55" + entry[21:]
    (path := tmp_path / "a.TLOG").write_bytes(
        b"junk" + entry + flipped + entry[:15] + entry + entry[:-3]
    )
    with pytest.warns(UserWarning, match="no gimbal.*--mount airframe"):
        fixes = read_telemetry(path)
    assert [(f.latitude, f.longitude, f.height_m, f.airframe) for f in fixes] == [
        (54, 7, 9, None)
    ] * 2


@pytest.mark.parametrize("content", [b"", b"time,latitude\n" * 99])
def test_a_log_without_a_position_is_refused(content, tmp_path):
    (path := tmp_path / "a.tlog").write_bytes(content)
    with pytest.raises(InputError, match="holds no aircraft's position"):
        read_telemetry(path)


def failed_gimbal(flags):
    status = 0, 0, 0, 64, [0.7, 0, -0.7, 0], 0, 0, 0, flags
    return packed(mavlink.MAVLink_gimbal_device_attitude_status_message(*status), component=154)


def no_fix(fix_type, accuracy_mm=0):
    return packed(mavlink.MAVLink_gps_raw_int_message(0, fix_type, *[0] * 8, 0, accuracy_mm))


def zoomed(level):
    return packed(mavlink.MAVLink_camera_settings_message(0, 0, level, 0), component=100)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda t, group: without(group, 285) if t > 2 else group, "gimbal's angles have stopped"),
        (lambda t, group: without(group, 271) if t > 2 else group, "may have zoomed"),
        (lambda t, group: [no_fix(1 if t > 2 else 3), *group], "GPS has no fix"),
        (lambda t, group: [*without(group, 285), failed_gimbal(32 if t > 2 else 2)], "a failure"),
        (lambda t, group: [*group, zoomed(40 * (t > 2))], "may have zoomed"),
        (lambda t, group: [zoomed(40 * (t > 2)), *(without(group, 271) if t else group)], "zoomed"),
        (lambda t, group: [zoomed(40 * (t > 2)), *without(group, 271)], "may have zoomed"),
    ],
)
def test_what_stops_or_fails_gives_no_position(change, problem, tmp_path):
    path = log(tmp_path, change=change)
    assert at(1, path).problem is None and problem in at(5.4, path).problem


def test_a_field_of_view_that_is_sent_once_holds(tmp_path):
    fix = at(5, log(tmp_path, change=lambda t, group: without(group, 271) if t else group))
    assert (fix.fov_deg, fix.problem) == (45, None)


def test_a_poor_gps_says_so_in_the_radius(tmp_path):
    fix = at(3, log(tmp_path, change=lambda _, group: [no_fix(3, 12_000), *group]))
    assert fix.doubt.gps_m == 30


def test_an_old_gimbal_with_its_angles_swapped_gives_no_position(tmp_path):
    swapped = packed(mavlink.MAVLink_mount_status_message(0, 0, 0, -6000, 0))
    with pytest.warns(UserWarning, match="MOUNT_STATUS"):
        assert "swapped" in at(3, log(tmp_path, None, lambda _, group: [*group, swapped])).problem


def test_several_aircraft_or_gimbals_must_be_told_apart(tmp_path):
    place = mavlink.MAVLink_global_position_int_message(0, 10**7, 10**7, 0, 0, 0, 0, 0, 0)
    station = mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_GCS, 8, 0, 0, 0, 3)
    tumbling = mavlink.MAVLink_attitude_message(0, 1, 1, 1, 0, 0, 0)
    harmless = [packed(station, 255), packed(place, 255), packed(tumbling, component=154)]
    assert at(3, log(tmp_path, change=lambda _, group: group + harmless)).yaw_deg == pytest.approx(
        200
    )

    path = log(tmp_path, change=lambda _, group: [*group, packed(place, 2)])
    with pytest.raises(InputError, match="aircraft 1, 2; give --aircraft"):
        read_recording(path)
    with pytest.raises(InputError, match="no aircraft 3, only of 1, 2"):
        read_recording(path, ids=Ids(3))
    assert {fix.latitude for fix in read_recording(path, ids=Ids(2)).fixes} == {1}

    level = mavlink.MAVLink_gimbal_device_attitude_status_message(
        0, 0, 0, 64, [1, 0, 0, 0], 0, 0, 0, 0
    )
    path = log(tmp_path, change=lambda _, group: [*group, packed(level, component=171)])
    with pytest.raises(InputError, match="gimbal 1, 2; give --gimbal"):
        read_recording(path)
    assert {fix.pitch_deg for fix in read_recording(path, ids=Ids(gimbal=2)).fixes} == {None, 0}


def test_two_cameras_views_are_never_mixed(tmp_path):
    narrow = mavlink.MAVLink_camera_fov_status_message(0, *[0] * 6, [1, 0, 0, 0], 24, 0)
    path = log(tmp_path, change=lambda _, group: [*group, packed(narrow, component=101)])
    with pytest.raises(InputError, match="camera 1, 2; give --camera"):
        read_recording(path)
    assert {fix.fov_deg for fix in read_recording(path, ids=Ids(camera=2)).fixes} == {None, 24}


def test_a_fixed_camera_that_is_taken_for_a_gimbal_is_still_within_its_radius(tmp_path):
    def pose(time_s):
        return np.array([10 * time_s, 0, 40, 0, -90, 0, 70])

    def banked(time_s):  # straight down from a wing that is banked 25° to the right
        return np.array([10 * time_s, 0, 40, -90, -65, 90, 70])

    said = (
        (UTC_S + t, messages(t, pose(t), np.array([0, 0, 25]), None, UTC_S + t))
        for t in np.arange(0, 4, 0.2)
    )
    path, people = write_tlog(tmp_path / "a.tlog", said), [(20, -18)]
    flight = Flight(film(tmp_path / "a.mp4", banked, people, 3), path, log_offset_s=0)
    for mount, least_m, most_m in ("airframe", 0, 1), ("gimbal", 15, 25):
        stored = surveyed(flight, tmp_path / mount, Setup(None, -90, takeoff_m=0, mount=mount))
        miss, radius = misses(stored, people)
        assert least_m <= np.median(miss) < most_m and (miss < radius).all()
