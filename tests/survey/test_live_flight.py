"""A simulated aircraft sends MAVLink beside its video, on loopback."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.simulated_files import write_video
from benchmarks.simulated_link import free_port, messages, send_telemetry, send_video, write_clip
from benchmarks.simulator import PLANE, SENSORS
from maritime_detr import InputError
from maritime_detr.media.recorder import recording_name
from maritime_detr.survey import Flight, Setup
from maritime_detr.survey.sortie import Sortie
from tests.flights import find_orange, misses, north_at, scene, surveyed, table
from tests.live import LiveSurvey, side_by_side

FPS, SECONDS, LATENCY_S, SIZE_HW = 5, 8, 0.8, (180, 320)
PEOPLE = [(15 + 30 * n, east) for n in range(4) for east in (-14, 16)]
CASES = "vehicle", "vehicle, locked", "north", "fixed", "stale"


def airframe(time_s):
    return np.array([25 + 15 * np.sin(time_s / 2), -4, 20 * np.sin(time_s)])


def pose(time_s, case):
    """The aircraft crabs and banks its way north. A gimbal pans, and zooms in half way."""
    if case == "fixed":
        turns = Rotation.from_euler("ZYX", [airframe(time_s), (0, -70, 0)], degrees=True)
        return np.array([10 * time_s, 0, 45, *(turns[0] * turns[1]).as_euler("ZYX", True), 70])
    fov = np.interp(time_s, (4, 5), (70, 50))
    return np.array([10 * time_s, 0, 45, -20 + 4 * time_s, -65, 0, fov])


def fly(case, folder, seed=None):
    """With a seed, the sensors and the stated latency have errors of the usual size."""
    rng = np.random.default_rng(seed)
    errors, late_s = (rng.normal(0, each) * (seed is not None) for each in ([*SENSORS, 2], 0.3))
    images = (scene(pose(n / FPS, case), PEOPLE, SIZE_HW, calm=True) for n in range(FPS * SECONDS))
    clip, video, radio = write_clip(folder / "a.ts", images, FPS), free_port(), free_port()
    address = f"udp://127.0.0.1:{video}"
    flight = Flight(
        address, f"udp://127.0.0.1:{radio}", reconnect_s=0, latency_s=max(0, LATENCY_S + late_s)
    )
    setup = (
        Setup(pitch_deg=-70, takeoff_m=0, mount="airframe")
        if case == "fixed"
        else Setup(takeoff_m=0)
    )
    run = LiveSurvey(flight, folder / "out", setup).listening()
    began, utc_s = time.monotonic() + 0.3, time.time() + 0.3
    frame = {"fixed": None, "stale": "north"}.get(case, case)
    times = np.arange(0, 2 if case == "stale" else SECONDS + 1, 0.2)
    told = ((t, pose(t, case) + errors, airframe(t) + errors[3:6]) for t in times)
    said = ((began + t, messages(t, *angles, frame, utc_s + t)) for t, *angles in told)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(send_telemetry, radio, said)
        # MPEG-TS hands a frame on only after the next two, which is part of the latency.
        send_video(clip, address, range(FPS * SECONDS), lambda n: began + LATENCY_S + (n - 2) / FPS)
    return SimpleNamespace(run=run, stored=run.result(), answer=answer.result(), utc_s=utc_s)


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folders = {case: tmp_path_factory.mktemp("flight") for case in CASES}
    return side_by_side(lambda case: fly(case, folders[case]), CASES)


@pytest.mark.parametrize("case", CASES[:4])
def test_live_positions_lie_inside_their_radius(case, flights):
    flown = flights[case].result()
    miss, radius = misses(flown.stored, PEOPLE)
    assert len(miss) > 30 and np.mean(miss < radius) >= 0.94
    assert np.median(miss) < 4 and np.median(radius) < 25  # ignoring the latency would miss by 8
    assert flown.answer == b""


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES[:4])
def test_the_radius_holds_over_many_flights_with_errors(case, tmp_path_factory):
    results = []
    for batch in np.arange(30).reshape(2, -1) + 100 * CASES.index(case):
        folders = {seed: tmp_path_factory.mktemp("flight") for seed in batch}
        flown = side_by_side(lambda seed: fly(case, folders[seed], seed), batch)  # noqa: B023
        results += [misses(each.result().stored, PEOPLE) for each in flown.values()]
    miss, radius = np.hstack(results)
    print(f"{case}: {np.mean(miss < radius):.1%} of {len(miss)}", np.median([miss, radius], 1))
    assert np.mean(miss < radius) >= 0.94


def test_a_contacts_time_is_when_its_picture_was_taken(flights):
    flown = flights["north"].result()
    lines = (flown.stored.folder / "frames.jsonl").read_text().splitlines()
    frames = [line for line in map(json.loads, lines) if "frame" in line]
    clocks = [datetime.fromisoformat(each["clock"]).timestamp() - flown.utc_s for each in frames]
    assert np.median(clocks - np.array([each["frame"] for each in frames]) / FPS) == pytest.approx(
        0, abs=0.3
    )


def test_stale_telemetry_gives_no_position(flights):
    flown = flights["stale"].result()
    rows = table(flown.stored.folder / "sightings.csv")
    kinds = {
        late: {r["position"] for r in rows if late == (int(r["frame"]) > 4.5 * FPS)}
        for late in (0, 1)
    }
    assert "object" in kinds[0] and kinds[1] == {"none"}
    assert len(flown.run.times("the telemetry is lost")) == 1
    miss, radius = misses(flown.stored, PEOPLE)
    assert (miss < radius).all()


def test_the_recordings_can_be_surveyed_again(flights, tmp_path):
    folder = flights["vehicle"].result().stored.folder
    flight = Flight(folder, next(folder.glob("*.tlog")), latency_s=LATENCY_S)
    miss, radius = misses(surveyed(flight, tmp_path, Setup(takeoff_m=0)), PEOPLE)
    assert len(miss) > 60 and (miss < radius).all() and np.median(miss) < 4


@pytest.mark.parametrize(("latency_s", "told"), [(None, True), (0.3, False)])
def test_an_assumed_latency_is_told(latency_s, told):
    flight = Flight("rtsp://127.0.0.1", "udp://127.0.0.1:14550", latency_s=latency_s)
    assert ("give --latency" in str(Sortie(flight, Setup()).remarks)) == told


def test_a_recording_without_telemetry_is_placed_afterwards_by_a_logs_clock(tmp_path):
    began, people = datetime(2027, 1, 2, 10, tzinfo=UTC), [(1020, 5)]
    rows = ["time,latitude,longitude,height,gimbal_yaw,gimbal_pitch"]
    for second in range(200):
        east, north = PLANE(0, 10 * second, inverse=True)
        local = began + timedelta(hours=1, seconds=second)
        rows.append(f"{local:%Y-%m-%d %H:%M:%S},{north:.7f},{east:.7f},40,0,-90")
    (log := tmp_path / "log.csv").write_text("\n".join(rows))
    video = tmp_path / recording_name(began + timedelta(seconds=102), ".ts")
    write_video(video, (scene(north_at(10)(100 + n / 5), people) for n in range(20)), 5)
    setup = Setup(70, takeoff_m=0)
    stored = surveyed(Flight(video, log, latency_s=2), tmp_path / "a", setup)
    assert "--timezone" in stored.notes[0] and stored.contacts[0]["position"] == "none"
    assert stored.contacts[0]["first_seen"].startswith("2027-01-02T10:01:40")
    flight = Flight(video, log, timezone="Europe/Berlin", latency_s=2)
    miss, radius = misses(surveyed(flight, tmp_path / "b", setup, find_orange), people)
    assert miss.max() < 1 and radius.min() > 20  # the computer's clock may be off


@pytest.mark.parametrize(
    ("video", "options", "cause"),
    [
        (__file__, {"telemetry": "udp://127.0.0.1:14550"}, "needs a live stream"),
        (__file__, {"latency_s": 1}, "--latency is for a live stream"),
        ("rtsp://127.0.0.1", {"latency_s": 300}, "in seconds"),
        ("rtsp://127.0.0.1", {"aircraft": 2}, "need MAVLink"),
        ("rtsp://127.0.0.1", {"telemetry": "udpin:127.0.0.1:14550"}, "is udp://HOST:PORT"),
        ("rtsp://127.0.0.1", {"telemetry": "tcp://127.0.0.1:5760"}, "is udp://HOST:PORT"),
        ("rtsp://127.0.0.1", {"telemetry": ["udp://127.0.0.1:1", "a.csv"]}, "the only --telemetry"),
    ],
)
def test_what_cannot_be_honoured_is_refused(video, options, cause):
    with pytest.raises(InputError, match=cause):
        Flight(video, **options)
