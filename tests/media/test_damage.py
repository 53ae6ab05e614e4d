"""Damaged videos: every frame is either right or covered by a loss."""

import av
import numpy as np
import pytest

from maritime_detr.media.video import probe
from tests.media.clips import cut, film, number_in, overwrite, places, read, scene

LARGE = (192, 320)  # a key frame of this size takes about 30 kB
FILLS = {
    "zeros": bytes(4096),
    "ones": b"\xff" * 4096,
    **{f"noise {seed}": np.random.default_rng(seed).bytes(4096) for seed in range(6)},
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Gives a new copy of a video, and its frames as they are while it is intact."""
    folder, made = tmp_path_factory.mktemp("clips"), {}

    def copy(name, codec="h264", count=30, **options):
        path = folder / name
        if (key := (name, codec, count, str(options))) not in made:
            made[key] = film(path, count, codec, **options).read_bytes(), read(path).frames
        path.write_bytes(made[key][0])
        return path, made[key][1]

    return copy


def assert_accounted_for(got, intact):
    """Checks that each frame is as it was or lies in a loss, and that no loss touches the next."""

    def lost(time_s):
        return any(start - 1e-3 < time_s < (end or np.inf) - 1e-3 for start, end in got.spans)

    trusted = {frame.number: frame for frame in got.frames if not frame.damaged}
    assert all(lost(frame.time_s) == frame.damaged for frame in got.frames)
    for frame in (frame for frame in intact if not lost(frame.time_s)):
        assert trusted[frame.number].time_s == pytest.approx(frame.time_s, abs=1e-3)
        assert np.array_equal(trusted[frame.number].image, frame.image)
    assert all(a[1] < b[0] for a, b in zip(got.spans, got.spans[1:], strict=False))


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("share", [0.2, 0.8])
def test_an_overwritten_key_frame_is_lost_until_the_next(clip, capfd, codec, fill, share):
    path, intact = clip("a.mp4", codec, size_hw=LARGE)
    position, size = places(path, keys_only=True)[1]
    overwrite(path, position + round(share * size), FILLS[fill])
    got = read(path)
    ((start_s, end_s),) = got.spans
    assert 0.7 <= start_s <= 1 and end_s == 2  # frames before it may be predicted from it
    assert got.numbers == list(range(30)) and got.damaged == list(range(round(10 * start_s), 20))
    assert_accounted_for(got, intact)
    assert not capfd.readouterr().err
    assert got.events.index(got.losses[0]) == got.events.index(got.frames[20]) - 1


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_predicted_frame_that_ends_early_is_lost(tmp_path, codec):
    rng = np.random.default_rng(0)
    settings = "keyint=12:bframes=0:scenecut=0:qp=40:wpp=0:ctu=16:log-level=none"
    options = {"preset": "ultrafast", "x265-params": settings} if codec == "hevc" else {"g": "12"}
    with av.open(str(path := tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream(codec, 10, options, width=640, height=480)
        for _ in range(9):
            image = scene(0, (480, 640)) // 2 + rng.integers(0, 100, (480, 640, 1), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    intact = read(path)
    overwrite(path, places(path)[7][0] + 100, FILLS["noise 0"])
    got = read(path)
    assert not intact.losses and len(got.losses) == 1
    assert_accounted_for(got, intact.frames)


def test_a_black_key_frame_is_not_taken_for_damage(tmp_path):
    with av.open(str(path := tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("h264", 10, {"preset": "ultrafast"}, width=1280, height=720)
        picture = av.VideoFrame.from_ndarray(np.zeros((720, 1280, 3), np.uint8), "bgr24")
        container.mux([*stream.encode(picture), *stream.encode()])
    assert len((got := read(path)).frames) == 1 and not got.losses


def test_a_still_picture_with_flashes_is_not_taken_for_damage(tmp_path):
    options = {"preset": "ultrafast", "x265-params": "lossless=1:scenecut=0:log-level=none"}
    with av.open(str(path := tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("hevc", 10, options, width=160, height=96)
        for number in range(30):
            image = scene(0) * (number % 3 > 0)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    assert len((got := read(path)).frames) == 30 and not got.losses


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv"])
@pytest.mark.parametrize("offset", [0, 8, 2000])
def test_frames_keep_their_times_after_a_damaged_first_key_frame(clip, name, offset):
    path, intact = clip(name, size_hw=LARGE)
    overwrite(path, places(path)[0][0] + offset + 16 * (name == "a.flv"), bytes(4096))
    got = read(path)
    assert got.spans == [(0, 1)] and got.numbers[-20:] == list(range(10, 30))
    assert_accounted_for(got, intact)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts", "a.flv"])
@pytest.mark.parametrize("last", [27, 95])
def test_zeroed_seconds_are_one_loss(clip, name, last):
    path, intact = clip(name, count=120, audio_s=12)
    packets = places(path)
    overwrite(path, packets[22][0], bytes(packets[last][0] - packets[22][0]))
    got = read(path)
    ((start_s, end_s),) = got.spans
    assert 1.8 <= start_s <= 2.2 and last / 10 <= end_s <= last / 10 + 1.5
    assert_accounted_for(got, intact)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.9])
def test_zeros_that_begin_in_one_frame_and_run_on_take_that_frame_too(clip, share):
    path, intact = clip("a.mp4", "hevc", size_hw=LARGE, tune="zerolatency")
    position, size = places(path)[14]
    overwrite(path, position + round(share * size), bytes(4096))
    assert_accounted_for(read(path), intact)


def test_a_transport_stream_is_read_on_after_a_long_run_of_zeros(clip):
    path, intact = clip("a.ts", count=50, size_hw=LARGE)
    keys = places(path, keys_only=True)
    overwrite(path, keys[1][0], bytes(keys[4][0] - keys[1][0] - 1000))
    got = read(path)
    assert keys[4][0] - keys[1][0] > 2**16 and [end_s for _, end_s in got.spans] == [4]
    assert_accounted_for(got, intact)


def test_a_long_hole_in_a_steady_video_is_a_loss(tmp_path):
    got = read(film(tmp_path / "a.mkv", ticks=[*range(20), *range(96, 110)]))
    assert got.spans == [(2, 9.6)] and "no frames" in got.losses[0].cause and not got.damaged
    assert got.numbers == [*range(20), *range(96, 110)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", {"audio_s": 3}),
        ("a.mkv", {"muxer": {"live": "1"}}),
        ("a.mp4", {"audio_s": 3, "muxer": {"movflags": "faststart"}}),
        ("a.ts", {}),
        ("a.flv", {"audio_s": 3}),
        ("a.avi", {}),
    ],
    ids=str,
)
def test_a_cut_video_is_lost_to_its_end(clip, name, options):
    path, intact = clip(name, **options)
    position, size = places(path, keys_only=True)[2]
    cut(path, position + size // 2 | 1)
    got = read(path)
    ((start_s, end_s),) = got.spans
    assert 1.6 <= start_s <= 2 and end_s is None and got.losses[0].cause == "it is cut short"
    assert_accounted_for(got, intact)


def test_a_raw_streams_times_are_doubted_after_damage(clip):
    path, _ = clip("a.h264")
    packets = places(path)
    overwrite(path, packets[12][0] + 10, bytes(packets[16][0] - packets[12][0]))
    got = read(path)
    assert len(got.losses) == len(got.notices) == 1
    assert all(f.spliced or number_in(f.image) == f.number for f in got.frames)
    assert got.frames[-1].spliced and not got.frames[5].spliced


def test_what_cannot_be_opened_is_named_with_its_cause(clip, tmp_path):
    path, _ = clip("a.mp4")
    cut(path, 5000)
    (tmp_path / "text.mov").write_text("not a video")
    (tmp_path / "empty.h264").touch()
    got = read(path, tmp_path / "text.mov", tmp_path / "empty.h264")
    assert got.spans == [(None, None)] * 3 and len(got.finished) == 3
    assert "index is missing" in got.losses[0].cause and "not a video" in got.losses[1].cause
    assert probe(path) == probe(tmp_path / "text.mov") == probe(tmp_path / "gone.mp4") == (0, 0, 0)
