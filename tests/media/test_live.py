"""Streams, from a camera on loopback."""

import socket
import threading
import time
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import av
import numpy as np
import pytest

from benchmarks.simulated_link import free_port
from maritime_detr.core.events import Notice
from maritime_detr.media import live
from maritime_detr.media.feed import feed
from maritime_detr.media.frame import Frame
from maritime_detr.media.receiver import Backlog, Coded
from maritime_detr.media.sources import find_sources
from tests.media.clips import Read, number_in, read, scene
from tests.rtsp import serve_rtsp

CLIP = [scene(number) for number in range(60)]


def test_an_outage_is_told_at_once_and_is_a_loss(capfd):
    events, told_at = [], {}
    with serve_rtsp([CLIP[:30], CLIP[30:]]) as address:
        secret = address.replace("//", "//pilot:s3cret@") + "?token=s3cret"
        for event in feed(find_sources([secret])[0], reconnect_s=0.4):
            events.append(event)
            told_at.setdefault(type(event), datetime.now(UTC))
    got, name = Read(events), address.removesuffix("/camera")
    expected = ["is lost", "is back", "is lost", "did not come back", "frames dropped"]
    assert all(word in text for word, text in zip(expected, got.notices, strict=True))
    assert (
        all(text.startswith(name) for text in got.notices) and "reconnections: 1" in got.notices[-1]
    )
    ((start_s, end_s),) = got.spans
    after = next(frame for frame in got.frames if frame.time_s > start_s)
    assert end_s - start_s > 0.4 and end_s <= after.time_s and got.losses[0].source == name
    assert (after.utc - told_at[Notice]).total_seconds() > 0.3
    assert (after.utc - got.frames[0].utc).total_seconds() == pytest.approx(
        after.time_s - got.times[0], abs=0.1
    )
    assert number_in(got.frames[-1].image) >= 58 and all(np.diff(got.times) > 0)
    assert got.finished and capfd.readouterr() == ("", "")


def test_a_stall_and_damage_on_a_connection_that_holds_are_losses(monkeypatch):
    def garble(number, units):
        time.sleep(0.7 * (number == 55))
        return units[:-2] + units[-1:] if number == 25 else units

    monkeypatch.setattr(live, "_STALL_S", 0.5)
    with serve_rtsp([CLIP], rate=100, garble=garble) as address:
        got = read(address, reconnect_s=0)
    assert [loss.cause for loss in got.losses] == ["it arrived damaged", "it stalled"]
    assert got.damaged and got.damaged == [n for n in got.numbers if 25 <= n < 50]


def test_a_slow_detector_gets_the_newest_frame():
    numbers, streams = [], []
    with serve_rtsp([CLIP], rate=100) as address:
        for event in feed(find_sources([address])[0], reconnect_s=0, streams=streams):
            if isinstance(event, Frame):
                numbers.append(event.number)
                time.sleep(0.15)
    (stream,) = streams
    assert stream.received >= 59 and numbers[-1] == stream.received - 1
    assert stream.dropped == stream.received - len(numbers) > 0
    assert f"{stream.dropped} of {stream.received} frames dropped" in stream.summary.text


def test_a_slow_decoder_skips_to_key_frames_and_does_not_fall_behind(monkeypatch):
    def slowly(self, *arguments):
        time.sleep(0.04)  # twice as long as the stream allows
        decode(self, *arguments)

    decode, ages = live.LiveStream._keep_all, []
    monkeypatch.setattr(live.LiveStream, "_keep_all", slowly)
    with serve_rtsp([CLIP * 3]) as address:
        for event in feed(find_sources([address])[0], reconnect_s=0):
            if isinstance(event, Frame):
                ages.append((event.number, time.monotonic() - event.arrival_s))
                assert not event.damaged and number_in(event.image) == event.number % 60
    # Decoding them all would end 3.6 s behind.
    assert ages[-1][0] == 179 and len(ages) < 130 and max(age for _, age in ages) < 2


def test_a_backlog_never_holds_old_packets_while_it_waits_for_a_key_frame():
    backlog, connection = Backlog(), SimpleNamespace(rate=10)
    for number in range(83):  # nothing is decoded, and key frames are 8 s apart
        backlog.put(
            Coded(SimpleNamespace(is_keyframe=number % 80 == 0), None, number / 10, connection)
        )
        if number == 79:
            assert backlog.take(0) is None
    assert [backlog.take(0).arrival_s for _ in range(3)] == [8, 8.1, 8.2] and backlog.skipped == 80


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx265", {"x265-params": "log-level=none:scenecut=0"}), ("h264", {"intra-refresh": "1"})],
)
def test_no_frame_that_a_lost_datagram_spoils_passes_as_whole(codec, options, tmp_path):
    with av.open(path := tmp_path / "a.ts", "w") as file:
        settings = {"preset": "ultrafast", "tune": "zerolatency", "g": "15"} | options
        stream = file.add_stream(codec, 25, settings, width=CLIP[0].shape[1], height=len(CLIP[0]))
        for image in CLIP:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode())
    clean = {frame.to_ndarray(format="bgr24").tobytes() for frame in av.open(path).decode()}
    starts, data = [p.pos for p in av.open(path).demux() if p.size], path.read_bytes()
    pieces = [data[a:b] for a, b in pairwise([0, *starts[1:], len(data)])]
    pieces[15] = pieces[15][:-752] + pieces[15][-376:]  # of the second key frame

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as out:
            for piece in pieces:
                time.sleep(0.03)
                for start in range(0, len(piece), 1316):
                    out.sendto(piece[start : start + 1316], ("127.0.0.1", port))

    port = free_port()
    threading.Timer(0.5, send).start()
    frames = read(f"udp://127.0.0.1:{port}", reconnect_s=0).frames
    wrong = [frame.damaged for frame in frames if frame.image.tobytes() not in clean]
    assert len(wrong) > 3 and all(wrong) and not frames[-1].damaged


def test_frames_that_were_held_up_say_by_how_much():
    def garble(number, units):
        time.sleep(1.0 * (number == 30))
        return units

    with serve_rtsp([CLIP], garble=garble) as address:
        late = {
            frame.number >= 32: frame.late_s
            for frame in read(address, reconnect_s=0).frames
            if frame.number in range(10, 25) or frame.number > 32
        }
    assert late[False] < 0.4 < late[True]


def test_a_limit_or_closing_ends_the_receiver():
    with serve_rtsp([CLIP, CLIP]) as address:
        got = read(address, max_frames=3)
        assert len(got.frames) == 3 and got.finished
        next(events := feed(find_sources([address])[0]))
        events.close()
        assert "stream" not in [thread.name for thread in threading.enumerate()]


def test_a_stream_that_never_answers_is_a_loss_without_its_password():
    with serve_rtsp([]) as address:
        loss, _ = read(address.replace("//", "//pilot:s3@cret@")).events
    assert "cannot be read" in loss.cause and "cret" not in str(loss) and loss.start_s is None
