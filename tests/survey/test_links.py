"""Each kind of live link, served on loopback, through a stall and a restart."""

import itertools
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import av
import cv2
import numpy as np
import psutil
import pytest

from benchmarks.simulated_link import free_port, send_video, write_clip
from maritime_detr import InputError
from maritime_detr.media import links
from maritime_detr.media.recorder import recorded_at
from maritime_detr.survey import Flight, survey
from tests.flights import ORANGE, find_orange, surveyed
from tests.live import LiveSurvey, side_by_side
from tests.rtsp import serve_rtsp

FPS, PART, STALL_S = 10, 20, 3.2
KINDS = ["rtsp over tcp", "rtsp over udp", "rtmp", "udp", "rtp", "srt"]
SDP = "v=0\r\nc=IN IP4 127.0.0.1\r\nm=video {} RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


def picture(number):
    """A person stands at x = 40 before the stall, at 120 after it, and at 200 after the restart."""
    image = np.random.default_rng(0).integers(40, 120, (134, 240, 3), np.uint8)
    return cv2.circle(cv2.blur(image, (3, 3)), (40 + 80 * (number // PART), 60), 6, ORANGE, -1)


IMAGES = [picture(number) for number in range(3 * PART)]


def send_srt(clip, address, numbers, due_s):
    """Passes MPEG-TS on as SRT, which PyAV cannot send."""
    local = f"udp://127.0.0.1:{free_port()}"
    raw = "-f data -raw_packet_size 1316 -probesize 32", "-map 0 -c copy -flush_packets 1 -f data"
    command = f"ffmpeg -nostdin -v quiet {raw[0]} -i {local}?localaddr=127.0.0.1 {raw[1]} {address}"
    with subprocess.Popen(command.split()) as relay:
        send_video(clip, local, numbers, due_s)
        time.sleep(0.3)
        relay.kill()


def over_rtsp(folder, udp):
    stalled = []

    def stall(number, units):
        if number == PART and not stalled:
            stalled.append(time.monotonic())
            time.sleep(STALL_S)
        return units

    with serve_rtsp([IMAGES[: 2 * PART], IMAGES[2 * PART :]], FPS, stall, udp) as address:
        run = LiveSurvey(Flight(address, reconnect_s=1), folder / "out")
        return run, run.result(), stalled[0]


def pushed(folder, clip, kind):
    port = free_port()
    name = address = f"{kind}://127.0.0.1:{port}"
    if kind == "rtp":
        (name := folder / "link.sdp").write_text(SDP.format(port), "utf-16")
    elif kind == "rtmp":
        name, address = f"{name}/s3cret/s3cret", f"{address}/any/path"
    elif kind == "srt":
        name = f"{name}?mode=listener"
    run = LiveSurvey(Flight(name, reconnect_s=3), folder / "out").listening()
    send, began = send_srt if kind == "srt" else send_video, time.monotonic() + 1
    send(clip, address, range(2 * PART), lambda n: began + n / FPS + STALL_S * (n >= PART))
    # The survey hears a new sender once it has given up on the old one and opened its port anew.
    time.sleep({"rtp": 2.5, "srt": 6}.get(kind, 0.6))
    again = time.monotonic() + 1
    send(clip, address, range(2 * PART, 3 * PART), lambda n: again + (n - 2 * PART) / FPS)
    return run, run.result(), began + PART / FPS


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.ts", IMAGES, FPS)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, clip):
    folders = {
        kind: tmp_path_factory.mktemp("link")
        for kind in KINDS
        if kind != "srt" or shutil.which("ffmpeg")
    }

    def fly(kind):
        if kind.startswith("rtsp"):
            return over_rtsp(folders[kind], kind.endswith("udp"))
        return pushed(folders[kind], clip, kind)

    return side_by_side(fly, list(folders))


@pytest.fixture(params=KINDS)
def link(request, runs):
    if request.param not in runs:
        pytest.skip("no ffmpeg on PATH")
    run, stored, stalled = runs[request.param].result()
    return SimpleNamespace(kind=request.param, run=run, stored=stored, stalled=stalled)


def test_a_link_gives_contacts_through_a_stall_and_a_restart(link):
    middles = {round(float(row["x1"]) + 6, -1) for row in link.stored.sightings()}
    assert middles == {40, 120, 200}
    for row in link.stored.contacts:
        age = datetime.now(UTC) - datetime.fromisoformat(row["position_time"])
        assert 0 < age.total_seconds() < 300 and row["position"] == "none"


def test_a_lost_picture_is_told_within_three_seconds_and_is_a_loss(link):
    assert 0 < link.run.times("is lost")[0] - link.stalled < 3
    assert link.run.times("is back")[0] > link.stalled + STALL_S - 0.5
    loss = link.stored.about["losses"][0]
    assert STALL_S - 0.5 < loss["end_s"] - loss["start_s"] < STALL_S + 2


def test_the_recording_is_the_stream_itself(link, clip):
    files = sorted(link.stored.folder.glob("live_*"))
    assert len(files) >= 2 and all(map(recorded_at, files))
    recorded = [f.to_ndarray().tobytes() for file in files for f in av.open(file).decode()]
    assert len(recorded) >= 1.5 * PART
    if not link.kind.startswith("rtsp"):  # whose camera has an encoder of its own
        assert set(recorded) <= {frame.to_ndarray().tobytes() for frame in av.open(clip).decode()}


def test_the_address_to_type_is_printed_without_the_users_path(runs):
    run, stored, _ = runs["rtmp"].result()
    assert f"into the controller: {stored.about['name']}/live/drone" in run.told[0][1]
    files = (path.read_bytes() for path in stored.folder.iterdir())
    assert "s3cret" not in str(run.told) and not any(b"s3cret" in data for data in files)


def test_every_address_of_this_computer_is_offered(monkeypatch):
    monkeypatch.setattr(links, "own_hosts", lambda: ["192.0.2.7", "198.51.100.2"])
    assert (
        links.link_of("RTMP://0.0.0.0")
        .invitation()
        .endswith("rtmp://192.0.2.7:1935/live/drone or rtmp://198.51.100.2:1935/live/drone")
    )


@pytest.mark.parametrize("kind", ["udp", "rtp", "rtmp"])
def test_we_listen_only_where_the_user_says(kind, clip, tmp_path):
    name = address = f"{kind}://127.0.0.1:{(port := free_port())}"
    if kind == "rtp":
        (name := tmp_path / "a.sdp").write_text(SDP.format(port))
    run = LiveSurvey(name, tmp_path / "out", max_frames=1).listening()
    ours = (each.laddr for each in psutil.Process().net_connections())
    hosts = {each.ip for each in ours if each and each.port in (port, port + 1)}
    began = time.monotonic()
    try:
        send_video(clip, address, range(PART), lambda number: began + number / 30)
    except av.FFmpegError:
        assert kind == "rtmp"  # the survey has its frame, and hangs up
    assert run.result().about["frames"] == 1 and hosts == {"127.0.0.1"}


@pytest.mark.parametrize(("codec", "recorded"), [("mjpeg", 1), ("rawvideo", 0)])
def test_a_capture_device(codec, recorded, tmp_path, monkeypatch):
    """A file stands in for the device, with the kinds of picture that HDMI adapters give."""
    with av.open(tmp_path / "device.nut", "w") as file:
        layout = "yuvj422p" if codec == "mjpeg" else "yuyv422"
        stream = file.add_stream(codec, FPS, width=240, height=134, pix_fmt=layout)
        for image in IMAGES[:5]:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
    real = links._device
    monkeypatch.setattr(links, "_device", lambda name: real(name)._replace(format="nut"))
    flight = Flight(f"device:{tmp_path / 'device.nut'}", reconnect_s=0.7)
    run = LiveSurvey(flight, tmp_path / "out", max_frames=8)
    stored = run.result()
    assert stored.contacts and run.times("is back")
    assert bool(run.times("too large to record")) != recorded
    files = sorted(stored.folder.glob("*.mkv"))
    assert [len(list(av.open(file).decode())) for file in files[:1]] == [5] * recorded


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("udp://127.0.0.1", "udp://HOST:PORT"),
        ("udp://:5600", "udp://HOST:PORT"),
        ("rtmp://127.0.0.1:99999/s3cret", "rtmp://HOST:PORT"),
        ("rtp://127.0.0.1:5600", "SDP files for RTP"),
        ("missing.sdp", "cannot read missing.sdp"),
        ("/dev/video99", "no capture device at /dev/video99"),
    ],
)
def test_a_faulty_name_is_refused_with_its_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        Flight(name)


def test_a_port_that_is_taken_is_refused(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot listen on .*already in use"):
            LiveSurvey(f"udp://127.0.0.1:{other.getsockname()[1]}", tmp_path).result()


def test_a_survey_that_is_stopped_before_any_picture_is_no_empty_search(tmp_path):
    def ctrl_c(_):
        raise KeyboardInterrupt

    with pytest.raises(InputError, match="nothing was searched, as no picture came from udp"):
        survey(find_orange, f"udp://127.0.0.1:{free_port()}", tmp_path, notify=ctrl_c)


def test_damage_that_lasts_until_ctrl_c_is_a_loss(tmp_path):
    def detect(image):
        if next(calls) == 8:
            raise KeyboardInterrupt
        return find_orange(image)

    calls = itertools.count()
    with serve_rtsp(
        [IMAGES], 20, lambda n, units: units[:-2] + units[-1:] if n == 0 else units
    ) as address:
        (loss,) = surveyed(address, tmp_path, detect=detect).about["losses"]
    assert (loss["cause"], loss["end_s"]) == ("it arrived damaged", None)


def test_srt_without_ffmpeg_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="SRT needs the program ffmpeg"):
        Flight("srt://127.0.0.1:9000")
