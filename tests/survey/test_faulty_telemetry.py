"""Whatever is wrong with the telemetry, the radius holds the truth or there is no position."""

import re
from datetime import timedelta

import av
import numpy as np
import pytest

from benchmarks.simulated_files import TEN_O_CLOCK, water, write_log, write_subtitles, write_video
from benchmarks.simulator import PLANE
from maritime_detr import InputError
from maritime_detr.survey import Flight, Setup
from tests.flights import (
    boxes_at,
    film,
    fix_of,
    misses,
    north_at,
    scene,
    surveyed,
    write_photo,
)

SETUP = Setup(fov_deg=70, takeoff_m=0)
NORTH = north_at(8)


def held(stored, people, at_least_m=0, at_most_m=np.inf):
    """Whether every radius holds, with the worst miss and the largest radius as expected."""
    miss, radius = misses(stored, people)
    return (miss <= radius).all() and miss.max() >= at_least_m and radius.max() <= at_most_m


def told(stored, pattern):
    return any(re.search(pattern, note) for note in stored.notes)


@pytest.mark.parametrize("calm", [False, True])
def test_sound_telemetry_is_not_doubted(calm, tmp_path):
    video = film(tmp_path / "a.mp4", NORTH, [(60, 5)], 12, calm=calm)
    write_subtitles(tmp_path / "a.SRT", NORTH, 12)
    stored = surveyed(video, tmp_path / "o", SETUP)
    assert len(stored.contacts) == 1 and not stored.notes and held(stored, [(60, 5)], 0, 10)


@pytest.mark.parametrize("calm", [False, True])
def test_gps_that_never_moves_while_the_picture_does(calm, tmp_path):
    video = film(tmp_path / "a.mp4", NORTH, [(70, 5)], 12, calm=calm)
    write_subtitles(tmp_path / "a.srt", north_at(0), 12)
    stored = surveyed(video, tmp_path / "o", SETUP)
    assert held(stored, [(70, 5)], 55, 160) and told(stored, "position or the gimbal is frozen")


def test_gps_that_jumps(tmp_path):
    video = film(tmp_path / "a.mp4", NORTH, [(70, 5)], 12)
    write_subtitles(tmp_path / "a.srt", lambda t: NORTH(t) + np.eye(7)[1] * 100 * (t > 5), 12)
    stored = surveyed(video, tmp_path / "o", SETUP)
    assert held(stored, [(70, 5)], 99, 160) and told(stored, "jumps at 0:05")


@pytest.mark.parametrize("calm", [False, True])
def test_a_wrong_heading_widens_the_sightings_before_it_showed_too(calm, tmp_path):
    video = film(tmp_path / "a.mp4", north_at(6), [(20, 20)], 8, calm=calm)
    write_subtitles(tmp_path / "a.srt", north_at(6, yaw=180), 8)
    stored = surveyed(video, tmp_path / "o", SETUP)
    assert held(stored, [(20, 20)], 40) and told(stored, "heading seems off by 1[78].°")


@pytest.mark.parametrize(
    ("field", "change", "verb"),
    [
        (2, lambda t: -20 * (t > 4), "height jumps"),
        (3, lambda t: 90 * (t > 4), "heading seems off by 9"),
        (1, lambda t: np.interp(t, (3, 5), (0, 60)), "position jumps"),
    ],
)
def test_a_height_or_a_heading_that_jumps_and_gps_that_slides(field, change, verb, tmp_path):
    hover = north_at(0.3, pitch=-45)
    video = film(tmp_path / "a.mp4", hover, [(45, 10)], 9)
    write_subtitles(tmp_path / "a.srt", lambda t: hover(t) + np.eye(7)[field] * change(t), 9, 10)
    stored = surveyed(video, tmp_path / "o", SETUP)
    assert held(stored, [(45, 10)], 20) and told(stored, verb)


def test_one_photo_whose_gps_is_far_off(tmp_path):
    people = [(8 * t + 5, 20) for t in range(0, 16, 2)]
    for time_s, person in zip(range(0, 16, 2), people, strict=True):
        fix = fix_of(*(NORTH(time_s) + np.eye(7)[1] * 300 * (time_s == 8)))
        image = scene(NORTH(time_s), [person], calm=True)[..., ::-1]
        write_photo(tmp_path / f"{time_s}.jpg", fix, f"2027:01:02 10:00:{time_s:02}", image)
    stored = surveyed(tmp_path, tmp_path / "o", SETUP)
    assert held(stored, people, 290) and np.median(misses(stored, people)[1]) < 10


def test_a_height_of_0_throughout_gives_way_to_the_option_and_other_heights_overrule_it(tmp_path):
    video, setup = film(tmp_path / "a.mp4", NORTH, [(8, 12)], 2), Setup(70, None, None, 37, 3)
    write_subtitles(tmp_path / "a.srt", north_at(8, height=0), 2)
    assert misses(surveyed(video, tmp_path / "o", setup), [(8, 12)])[0].max() < 0.5
    write_subtitles(tmp_path / "a.srt", NORTH, 2)
    assert told(surveyed(video, tmp_path / "p", setup), "--height is not used")


def test_waves_that_pass_a_hover_are_not_frozen_gps(tmp_path):
    images = (water(NORTH(0), (360, 640), (n, 0)) for n in range(40))  # 5 m/s
    write_subtitles(tmp_path / "a.srt", north_at(0), 8)
    assert not surveyed(write_video(tmp_path / "a.mp4", images, 5), tmp_path / "o", SETUP).notes


def test_a_gimbal_that_freezes_while_the_camera_turns(tmp_path):
    def turning(time_s):
        return np.array([0, 0, 40, 12 * max(0, time_s - 2), -45, 0, 70])

    video = film(tmp_path / "a.mp4", turning, [(30, 30)], 9)
    write_subtitles(tmp_path / "a.srt", lambda t: turning(0) + np.eye(7)[0] * np.sin(t) / 2, 9)
    assert held(surveyed(video, tmp_path / "o", SETUP), [(30, 30)], 40)


@pytest.mark.parametrize("late_s", [-4, 3])
def test_telemetry_that_is_out_of_step_is_noticed_and_its_remedy_works(late_s, tmp_path):
    def pausing(time_s):
        return NORTH(
            time_s - 2 * np.sin(np.clip(time_s - 10, 0, np.pi) / 2) - max(0, min(time_s, 18) - 13)
        )

    video = film(tmp_path / "a.mp4", pausing, [(20, 0), (160, 0)], 32)
    log = write_log(tmp_path / "a.csv", ((t, pausing(t - late_s)) for t in np.arange(-5, 40, 0.2)))
    stored = surveyed(Flight(video, log), tmp_path / "o", SETUP)
    assert held(stored, [(20, 0), (160, 0)], 20) and told(stored, f"give --log-offset {late_s}.0")
    mended = surveyed(Flight(video, log, late_s), tmp_path / "p", SETUP)
    assert held(mended, [(20, 0), (160, 0)], 0, 10) and not mended.notes


@pytest.mark.parametrize("cut_s", [0, 7])
def test_a_video_that_is_shorter_than_its_subtitles(cut_s, tmp_path):
    write_subtitles(tmp_path / "a.srt", NORTH, 13)
    people = [(70, 5)] if cut_s else [(20, 5)]
    video = film(tmp_path / "a.mp4", NORTH, people, 6, start_s=cut_s)
    stored = surveyed(video, tmp_path / "o", SETUP)
    assert held(stored, people, 7 * cut_s, 70) and told(stored, "not searched from 0:06.0 to 0:13")
    mended = surveyed(Flight(video, log_offset_s=cut_s), tmp_path / "p", SETUP)
    assert held(mended, people, 0, 10) and bool(mended.notes) == (not cut_s)


def test_a_video_takes_its_subtitles_until_they_go_stale(tmp_path):
    write_subtitles(tmp_path / "a.srt", north_at(0), 1, rate=1)
    video = film(tmp_path / "a.mp4", north_at(0), [(0, 5)], 4)
    stored = surveyed(video, tmp_path / "o", SETUP, every_frame=True)
    assert [row["position"] for row in stored.sightings()] == ["object"] * 11 + ["none"] * 9
    assert held(stored, [(0, 5)]) and told(stored, "subtitles end 3 s before it does")


def test_a_pilot_who_zooms_in(tmp_path):
    def zoom(time_s):
        return np.interp(time_s, (1, 3), (1, 4))

    def pose(time_s):
        return np.array([0, 0, 80, 0, -60, 0, 2 * np.degrees(np.arctan(0.7 / zoom(time_s)))])

    write_subtitles(tmp_path / "a.srt", pose, 5, focal=lambda t: 28 * zoom(t))
    stored = surveyed(film(tmp_path / "a.mp4", pose, [(50, 12)], 5), tmp_path / "o", SETUP)
    assert (
        misses(stored, [(50, 12)])[0].max() < 0.5
        and len({r["group"] for r in stored.contacts}) == 1
    )


def restarted(path, parts):
    """Joins videos as `cat` joins transport streams."""
    with path.open("wb") as whole:
        for part in parts:
            with av.open(str(part)) as source, av.open(str(part.with_suffix(".ts")), "w") as copy:
                copy.add_stream_from_template(source.streams[0])
                for packet in filter(lambda each: each.size, source.demux()):
                    packet.stream = copy.streams[0]
                    copy.mux(packet)
            whole.write(part.with_suffix(".ts").read_bytes())
    return path


def test_timestamps_that_restart(tmp_path):
    people = [(10, 0), (70, 0)]
    parts = [film(tmp_path / f"{t}.mp4", NORTH, people, 4, start_s=t) for t in (0, 7)]
    write_subtitles(tmp_path / "a.srt", NORTH, 11)
    stored = surveyed(restarted(tmp_path / "a.ts", parts), tmp_path / "o", SETUP)
    assert held(stored, people) and {row["position"] for row in stored.contacts} == {
        "object",
        "aircraft",
    }
    assert any("timestamps restart" in (row["reason"] or "") for row in stored.contacts)


def airdata(path, recordings, pose=NORTH, seconds=200, clock=TEN_O_CLOCK):
    """An exporter's log of a whole flight, in which a video is recorded in some (from, to)."""
    lines = [
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
        " compass_heading(degrees), pitch(degrees),isPhoto,isVideo,gimbal_heading(degrees),"
        "gimbal_pitch(degrees)"
    ]
    for time_s in np.arange(5 * seconds) / 5:
        north, east, height, yaw, pitch, *_ = pose(time_s)
        longitude, latitude = PLANE(east, north, inverse=True)
        on = any(start <= time_s < end for start, end in recordings)
        lines.append(
            f"{1000 * time_s:.0f},{clock + timedelta(seconds=int(time_s))},{latitude:.7f},"
            f"{longitude:.7f},{height / 0.3048:.1f},{yaw},-3,0,{on:d},{yaw},{pitch}"
        )
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize(
    ("recordings", "videos"),
    [
        ([(60, 64)], [(60, 4)]),
        ([(20, 50), (60, 64), (90, 190)], [(60, 4)]),  # by its length
        ([(60, 64), (120, 124)], [(60, 4), (120, 4)]),  # by their order
        ([(60, 69)], [(60, 5), (65, 4)]),  # one recording in two files
    ],
)
def test_the_recording_flag_says_when_each_video_starts(recordings, videos, tmp_path):
    people = [(8 * start_s + 16, 5) for start_s, _ in videos]
    for start_s, seconds in videos:
        film(tmp_path / f"{start_s}.mp4", NORTH, people, seconds, start_s=start_s)
    stored = surveyed(
        Flight(tmp_path, airdata(tmp_path / "a.csv", recordings)), tmp_path / "o", SETUP
    )
    assert len(stored.contacts) == len(videos) and held(stored, people, 0, 10)
    assert re.fullmatch(
        r"2027-01-02T10:01:0.\+00:00", min(r["first_seen"] for r in stored.contacts)
    )


@pytest.mark.parametrize("recordings", [[], [(60, 64), (120, 124)]])
@pytest.mark.parametrize("fast_s", [None, 7200, 7217])
def test_without_a_telling_flag_only_the_subtitles_clock_can_say(recordings, fast_s, tmp_path):
    video = film(tmp_path / "a.mp4", NORTH, [(976, 5)], 4, start_s=120)
    if fast_s:  # they have no gimbal, and a clock in another zone, which may be wrong too
        clock = TEN_O_CLOCK + timedelta(seconds=120 + fast_s)
        write_subtitles(tmp_path / "a.srt", lambda t: NORTH(120 + t), 4, clock=clock, gimbal=False)
    stored = surveyed(Flight(video, airdata(tmp_path / "a.csv", recordings)), tmp_path / "o", SETUP)
    (contact,) = stored.contacts
    assert held(stored, [(976, 5)], 0, 10) if fast_s else "--log-offset" in contact["reason"]


def test_videos_are_not_laid_on_recordings_that_others_fit_better(tmp_path):
    people, log = [(496, 5), (976, 5)], airdata(tmp_path / "a.csv", [(60, 64), (120, 126)])
    film(tmp_path / "a.mp4", NORTH, people, 6, start_s=120)
    film(tmp_path / "b.mp4", NORTH, people, 4, start_s=60)
    assert held(surveyed(Flight(tmp_path, log), tmp_path / "o", SETUP), people, 0, 10)
    film(tmp_path / "c.mp4", NORTH, [(16, 5)], 4)  # of another flight
    stored = surveyed(Flight(tmp_path, log), tmp_path / "p", SETUP)
    assert sorted(row["position"] for row in stored.contacts) == ["none", "none", "object"]


@pytest.mark.parametrize("cut_s", [2.6, 20])
def test_a_video_that_is_shorter_than_its_recording_in_the_log(cut_s, tmp_path):
    people = [(8 * (60 + cut_s) + 16, 5)]
    video = film(tmp_path / "a.mp4", NORTH, people, 4, start_s=60 + cut_s)
    flight = Flight(video, airdata(tmp_path / "a.csv", [(60, 64 + cut_s)]))
    stored = surveyed(flight, tmp_path / "o", SETUP)
    assert held(stored, people, 20) and len(stored.about["losses"]) == (cut_s > 3)


def test_the_logs_of_two_aircraft_are_refused(tmp_path):
    logs = [airdata(tmp_path / f"{name}.csv", [], seconds=20) for name in "ab"]
    with pytest.raises(InputError, match="overlaps another log"):
        surveyed(Flight(film(tmp_path / "a.mp4", NORTH, [], 1), logs), tmp_path / "o")


def test_each_battery_may_have_its_own_log(tmp_path):
    people, logs = [(96, 5), (176, 5)], []
    for number, start_s in enumerate([10, 20]):
        film(tmp_path / f"{number}.mp4", NORTH, people, 4, start_s=start_s)
        clock = TEN_O_CLOCK + timedelta(hours=number)
        logs += [airdata(tmp_path / f"{number}.csv", [(start_s, start_s + 4)], NORTH, 30, clock)]
    stored = surveyed(Flight(tmp_path, logs[::-1]), tmp_path / "o", SETUP)
    assert len(stored.contacts) == 2 and held(stored, people, 0, 10)


@pytest.mark.parametrize("offset_s", [None, 60])
def test_the_log_of_another_flight_is_not_used_beside_subtitles(offset_s, tmp_path):
    video = film(tmp_path / "a.mp4", NORTH, [(16, 5)], 4)
    write_subtitles(tmp_path / "a.srt", NORTH, 4)
    log = airdata(tmp_path / "a.csv", [(60, 64)], north_at(-8, yaw=90))
    stored = surveyed(Flight(video, log, offset_s), tmp_path / "o", SETUP)
    assert held(stored, [(16, 5)], 0, 10) and told(stored, "in different places")


def photo_at(folder, time_s, fast_s, yaw=None, **dji):
    pose = NORTH(time_s)
    fix = fix_of(*pose[:3], yaw, None if yaw is None else -90)
    clock = f"{TEN_O_CLOCK + timedelta(seconds=time_s + fast_s):%Y:%m:%d %H:%M:%S}"
    image = scene(pose, [(pose[0] + 5, 20)])[..., ::-1]
    return write_photo(folder / f"{time_s}.jpg", fix, clock, image, **dji)


@pytest.mark.parametrize("fast_s", [0, 7200])
def test_photos_take_what_they_lack_from_a_log_in_any_zone(fast_s, tmp_path):
    photos = [photo_at(tmp_path, time_s, fast_s) for time_s in (100, 30)]
    stored = surveyed(Flight(photos, airdata(tmp_path / "a.csv", [])), tmp_path / "o", SETUP)
    assert held(stored, [(245, 20), (805, 20)], 0, 8) and not stored.notes
    times = [(row["time_s"], row["time"]) for row in stored.sightings()]
    assert times == [("0.0", "2027-01-02T10:00:30+00:00"), ("70.0", "2027-01-02T10:01:40+00:00")]


@pytest.mark.parametrize("yaw", [0, None])
def test_a_log_whose_clock_is_17_s_off_is_told_of_and_not_used(yaw, tmp_path):
    flight = Flight(photo_at(tmp_path, 30, 17, yaw), airdata(tmp_path / "a.csv", []))
    stored = surveyed(flight, tmp_path / "o", SETUP)
    assert told(stored, "not used for 1 of 1 photos.*--log-offset.*about -17 s")
    assert (
        stored.contacts[0]["position"] == "aircraft" if yaw is None else held(stored, [(245, 20)])
    )


def test_a_logs_heading_does_not_take_the_roll_that_went_with_the_photos(tmp_path):
    photo = photo_at(tmp_path, 30, 0, GimbalRollDegree=180)
    stored = surveyed(Flight(photo, airdata(tmp_path / "a.csv", [])), tmp_path / "o", SETUP)
    assert held(stored, [(245, 20)], 0, 8)


def test_a_banking_wing_from_a_log(tmp_path):
    def banked(_):  # the camera looks down from a wing that is rolled 20° to the right
        return np.array([0, 0, 50, 270, -70, 90, 70])

    longitude, latitude = PLANE(0, 0, inverse=True)
    rows = "".join(f"{t},{latitude},{longitude},50,0,0,20\n" for t in range(3))
    (tmp_path / "a.csv").write_text(f"time,lat,lon,height,yaw,pitch,roll\n{rows}")
    flight = Flight(film(tmp_path / "a.mp4", banked, [(6, -25)], 2), tmp_path / "a.csv")
    stored = surveyed(flight, tmp_path / "o", Setup(70, -90, takeoff_m=0, mount="airframe"))
    assert misses(stored, [(6, -25)])[0].max() < 0.3


@pytest.mark.parametrize("fov", [0, -70, 200])
def test_an_impossible_field_of_view_gives_no_position(fov, tmp_path):
    log = write_log(tmp_path / "a.csv", [(0, [0, 0, 40, 0, -90, 0, fov])])
    flight = Flight(film(tmp_path / "a.mp4", NORTH, [(0, 0)], 0.2), log)
    (contact,) = surveyed(flight, tmp_path / "o").contacts
    assert contact["position"] == "aircraft" and "--fov" in contact["reason"]


@pytest.mark.parametrize(
    ("footage", "options", "cause"),
    [
        (["a.mp4"], {"fps": 2}, "--fps is for photos"),
        (["a.jpg"], {"log_offset_s": 2}, "--log-offset needs a log"),
        (["a.mp4", "b.mp4"], {"log_offset_s": 2}, "for one video"),
        (["a.mp4", "b.mp4"], {"telemetry": "a.srt"}, "belong to one video"),
        (["a.mp4"], {"columns": {"time": "T"}}, "--columns needs a log"),
        (["a.mp4"], {"timezone": "Mars/Olympus"}, "a time zone is such as"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(footage, options, cause, tmp_path):
    for name in footage:
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=cause):
        Flight([tmp_path / name for name in footage], **options)


def test_a_wrong_heading_in_real_photos(real, tmp_path):
    stored = surveyed(
        real("dji_photos"), tmp_path, Setup(takeoff_m=0), lambda _: boxes_at((3600, 300))
    )
    (warning,) = stored.notes
    assert "DJI_0029" in warning and re.search("off by 1[78].°", warning)
    radii = {row["frame"]: row["error_m"] for row in stored.contacts}
    assert radii[0] < 10 and min(radii[3], radii[4]) > 60  # the truth is on the far side
