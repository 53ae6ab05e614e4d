"""Intact videos: their formats, times, colours and shapes."""

import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from maritime_detr.media.frame import Finished, Frame
from maritime_detr.media.video import probe
from maritime_detr.media.video_writer import VideoWriter
from tests.media.clips import ORANGE, film, number_in, read, scene


def play(path):
    """Returns the frames as OpenCV's own reader gives them."""
    capture, images = cv2.VideoCapture(str(path)), []
    while (image := capture.read()[1]) is not None:
        images.append(image)
    return images


@pytest.mark.parametrize(
    ("name", "codec", "audio_s"),
    [
        ("b 12:30 é.MP4", "h264", 0),
        ("a.mp4", "hevc", 5),
        ("a.mov", "mjpeg", 1),
        ("a.mkv", "h264", 5),
        ("a.mkv", "hevc", 1),
        ("a.ts", "h264", 5),
        ("a.m2ts", "hevc", 0),
        ("a.flv", "h264", 5),
        ("a.flv", "flv", 0),
        ("a.h264", "h264", 0),
        ("a.h265", "hevc", 0),
        ("a.avi", "h264", 0),
        ("a.avi", "mpeg4", 0),
        ("a.webm", "libvpx-vp9", 0),
        ("a.wmv", "wmv2", 0),
        ("a.mpg", "mpeg2video", 0),
    ],
)
def test_an_intact_video_is_read_whole_and_in_silence(tmp_path, capfd, name, codec, audio_s):
    path = film(tmp_path / name, 25, codec, audio_s=audio_s)
    capfd.readouterr()
    got = read(path)
    assert got.events == [*got.frames, Finished(got.frames[0].source)]
    assert got.numbers == [number_in(frame.image) for frame in got.frames] == list(range(25))
    assert got.times == pytest.approx(np.arange(25) / 10, abs=1e-3)
    assert not any(frame.damaged or frame.spliced for frame in got.frames)
    assert probe(path) == (pytest.approx(2.5, abs=0.01), 25, 10)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "h264", {"muxer": {"live": "1"}}),
        ("a.mp4", "h264", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.ts", "h264", {"muxer": {"muxrate": "2000000"}}),
        (
            "a.ts",
            "h264",
            {"x264-params": "nal-hrd=cbr:bitrate=900:vbv-maxrate=900:vbv-bufsize=900"},
        ),
        ("a.mp4", "h264", {"x264-params": "keyint=10:intra-refresh=1:slices=3"}),
        ("a.mp4", "h264", {"x264-params": "keyint=10:open-gop=1:interlaced=1"}),
        ("a.mp4", "h264", {"x264-params": "keyint=1:cabac=0"}),
        ("a.mp4", "hevc", {"pix_fmt": "yuv420p10le", "size_hw": (90, 150)}),
        ("a.mp4", "h264", {"ticks": range(-3, 25)}),  # trimmed by an edit list
    ],
    ids=str,
)
def test_unusual_encodings_are_no_loss(tmp_path, name, codec, options):
    got = read(path := film(tmp_path / name, 25, codec, **options))
    assert got.numbers == list(range(25)) and not got.losses and not got.notices
    assert probe(path)[:2] == (pytest.approx(2.5, abs=0.01), 25)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(
    "ticks",
    [[*range(12), *range(13, 20), *range(23, 30)], [0, 1, 2, 6, 7, 15, 16, 17, 40, 41, 50, 70, 71]],
    ids=["dropped frames", "variable rate"],
)
def test_an_uneven_rate_is_no_loss(tmp_path, name, ticks):
    got = read(film(tmp_path / name, ticks=ticks))
    assert got.times == pytest.approx(np.divide(ticks, 10)) and not got.losses + got.notices
    assert got.numbers == list(range(len(ticks)))


@pytest.mark.parametrize("first_tick", [0, 9000])
def test_time_keeps_rising_when_the_timestamps_restart(tmp_path, first_tick):
    parts = [
        film(tmp_path / f"{n}.ts", ticks=range(t, t + 15)) for n, t in enumerate([first_tick, 0, 0])
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    got = read(path)
    assert got.times == pytest.approx(np.arange(45) / 10) and not got.losses
    assert [frame.spliced for frame in got.frames] == [False] * 15 + [True] * 30
    assert len(got.notices) == 1 and "breaks off at 0:01.5" in got.notices[0]
    assert probe(path) == (4.5, 45, 10)


@pytest.mark.parametrize(
    ("turn", "shape", "aspect"), [(0, (96, 160), 4 / 3), (90, (160, 96), 3 / 4)]
)
def test_a_video_is_upright_and_keeps_its_pixel_aspect(tmp_path, turn, shape, aspect):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    data = film(path := tmp_path / "a.mp4", 1, setup=setup).read_bytes()
    if turn:  # the track's display matrix, which is the last one
        one, matrix = 2**16, lambda *row: np.array(row, ">i4").tobytes()
        head, _, tail = data.rpartition(matrix(one, 0, 0, 0, one))
        path.write_bytes(head + matrix(0, -one, 0, one, 0) + tail)
    (frame,) = read(path).frames
    assert frame.image.shape[:2] == shape and frame.pixel_aspect == pytest.approx(aspect)
    assert np.abs(frame.image.astype(int) - np.rot90(scene(0), turn // 90)).mean() < 5
    writer = VideoWriter(tmp_path / "drawn.mp4")
    writer.write(frame)
    writer.close()
    assert read(writer.path).frames[0].pixel_aspect == pytest.approx(aspect)


@pytest.mark.parametrize(
    ("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114), (9, 0.2627, 0.0593)]
)
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("transfer", "bits"), [(1, 8), (9, 8), (18, 10)], ids=["709", "log", "HLG"]
)
def test_colours_follow_the_stated_matrix_and_range(
    tmp_path, matrix, red, blue, full, transfer, bits
):
    b, g, r = np.divide(colour := (30, 120, 220), 255)
    y = red * r + (1 - red - blue) * g + blue * b
    chroma = np.array([(b - y) / (1 - blue), (r - y) / (1 - red)]) / 2
    yuv = [255 * y, *(128 + 255 * chroma)] if full else [16 + 219 * y, *(128 + 224 * chroma)]
    picture = av.VideoFrame(64, 64, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, value in zip(picture.planes, yuv, strict=True):
        np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)[:] = round(
            value * 2 ** (bits - 8)
        )
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("h264", 10, {"crf": "1"}, width=64, height=64)
        codec = stream.codec_context
        codec.pix_fmt, codec.colorspace, codec.color_range = picture.format.name, matrix, 1 + full
        codec.color_trc, codec.color_primaries = transfer, matrix
        container.mux([*stream.encode(picture), *stream.encode()])
    assert read(tmp_path / "a.mp4").frames[0].image[32, 32].tolist() == pytest.approx(colour, abs=3)


def test_a_raw_thermal_video_is_stretched(tmp_path):
    counts = np.random.default_rng(0).normal(7000, 5, (64, 64)).astype(np.uint16)
    counts[10:12, 10:12] = 7100
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, width=64, height=64, pix_fmt="gray16le")
        picture = av.VideoFrame.from_ndarray(counts, "gray16le")
        container.mux([*stream.encode(picture), *stream.encode()])
    image = read(tmp_path / "a.mkv").frames[0].image
    assert image[10, 10, 0] > 100 + image[20:].max()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(("codec", "count", "named"), [("h264", 12, True), ("mjpeg", 1, False)])
def test_a_second_video_is_named_but_not_a_thumbnail(tmp_path, name, codec, count, named):
    with av.open(str(path := tmp_path / name), "w") as container:
        other = container.add_stream(codec, 10, width=80, height=48)
        other.codec_context.pix_fmt = "yuvj420p"
        main = container.add_stream("h264", 10, width=160, height=96)
        for stream, frames in (other, count), (main, 12):
            for number in range(frames):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(number), "bgr24")))
            container.mux(stream.encode())
    got = read(path)
    assert [frame.image.shape for frame in got.frames] == [(96, 160, 3)] * 12
    assert [loss.source for loss in got.losses] == [f"track 0 of {path}"] * named


def test_a_written_video_plays_even_if_it_is_never_closed(tmp_path):
    writer = VideoWriter(tmp_path / "new/whole.mp4")
    for number in range(60):
        writer.write(Frame(scene(number, (95, 161)), None, number, number / 10, Fraction(10)))
    shutil.copy(writer.path, tmp_path / "unclosed.mp4")
    writer.close()
    assert len(play(writer.path)) == 60 and len(play(tmp_path / "unclosed.mp4")) >= 40
    assert play(writer.path)[7][24, 22].tolist() == pytest.approx(ORANGE, abs=12)
    # Nor is metadata that is not UTF-8 an obstacle.
    writer.path.write_bytes(writer.path.read_bytes().replace(b"drawn by", b"dr\xe4wn by"))
    assert len((got := read(writer.path)).frames) == 60 and not got.losses


def test_the_sample_files_are_read_whole(real):
    got = read(real("../cases"), real("dji_photos"))
    assert not got.losses + got.notices and len(got.frames) > len(got.finished) > 15
