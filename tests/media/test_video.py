"""Video in and out, held against OpenCV's own reader and writer."""

import json
import shutil
import struct
import time
import tracemalloc
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from maritime_detr import Detections, InputError
from maritime_detr.inference.predict import Findings, predict_sources
from maritime_detr.media.live import LiveStream, without_secrets
from maritime_detr.media.sources import find_sources
from maritime_detr.media.video import Frame, VideoWriter, read_video
from tests.rtsp import serve_rtsp

SEA, ORANGE = (140, 90, 30), (0, 120, 255)


def scene(number, size_hw=(96, 160)):
    """An orange square, 2 px further right in each frame."""
    image = np.full((*size_hw, 3), SEA, np.uint8)
    image[16:32, 2 * (number % 64) :][:, :16] = ORANGE
    return image


def find_orange(image):
    x, y, width, height = cv2.boundingRect(cv2.inRange(image, (0, 70, 190), (70, 170, 255)))
    box = np.array([[x, y, x + width, y + height]], np.float32)
    return Findings(Detections(box, np.array([0.9]), np.array([0]), ("buoy",)))


def film(path, count, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, (160, 96))
    for number in range(count):
        writer.write(scene(number))
    writer.release()
    return path


def play(path):
    capture, images = cv2.VideoCapture(str(path)), []
    while (image := capture.read()[1]) is not None:
        images.append(image)
    return images


def run(names, out, viewer=find_orange, **options):
    outcome = predict_sources({"model": viewer}, find_sources(names, out), out, **options)
    return outcome, json.loads((out / "detections.json").read_text())


def test_a_folder_of_photos_and_videos(tmp_path):
    (flight := tmp_path / "flight").mkdir()
    cv2.imwrite(str(flight / "a.png"), scene(3))
    film(tmp_path / "b.mp4", 20).rename(flight / "b 12:30 é.MP4")
    film(flight / "c.avi", 5, "MJPG")
    for _ in range(2):  # a second run replaces its own drawings
        outcome, rows = run([flight], tmp_path / "out")
    assert [row["frame"] for row in rows] == [0, *range(20), *range(5)] and outcome.frames == 26
    assert "time_s" not in rows[0] and rows[0]["xyxy"] == [6, 16, 22, 32]
    for row in rows[1:]:
        left = 2 * row["frame"]
        assert row["xyxy"] == pytest.approx([left, 16, left + 16, 32], abs=2)
        assert row["time_s"] == row["frame"] / 10
    drawn = play(tmp_path / "out/b 12:30 é.mp4")
    assert len(drawn) == 20 and len(play(tmp_path / "out/c.mp4")) == 5
    assert drawn[7][24, 22] == pytest.approx(ORANGE, abs=12)
    assert drawn[7][90, 150] == pytest.approx(SEA, abs=5)
    assert np.abs(drawn[7].astype(int) - scene(7)).max(2).clip(0, 80).sum() > 80 * 200  # the box


def test_a_turned_bt709_video_is_upright_and_true_to_colour(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("h264", 10, {"crf": "1"}, width=160, height=96)
        stream.codec_context.colorspace = 1
        stream.set_display_rotation(90)
        picture = av.VideoFrame.from_ndarray(scene(0), "bgr24")
        picture = picture.reformat(format="yuv420p", dst_colorspace="itu709")
        container.mux([*stream.encode(picture), *stream.encode()])
    ((image, *_),), (reference,) = read_video(tmp_path / "a.mp4"), play(tmp_path / "a.mp4")
    assert image.shape == reference.shape == (160, 96, 3)
    assert find_orange(image)[0].xyxy == pytest.approx(find_orange(reference)[0].xyxy, abs=1)
    assert image[150, 24] == pytest.approx(ORANGE, abs=4)


def test_metadata_that_is_not_utf8_is_no_obstacle(tmp_path):
    writer = VideoWriter(path := tmp_path / "a.mp4")
    writer.write(Frame(np.zeros((32, 32, 3), np.uint8)))
    writer.close()
    path.write_bytes(path.read_bytes().replace(b"drawn by", b"dr\xe4wn by"))
    assert len(list(read_video(path))) == 1


def test_damaged_videos_are_named_and_the_rest_is_kept(tmp_path, capsys):
    writer = VideoWriter(tmp_path / "whole.mp4")
    for number in range(60):
        writer.write(Frame(scene(number, (95, 161)), number, number / 10, Fraction(10)))
    shutil.copy(tmp_path / "whole.mp4", tmp_path / "unclosed.mp4")
    writer.close()
    assert len(play(tmp_path / "whole.mp4")) == 60 and len(play(tmp_path / "unclosed.mp4")) >= 40

    with (
        av.open(tmp_path / "whole.mp4") as source,
        av.open(tmp_path / "cut.mp4", "w", container_options={"movflags": "faststart"}) as copy,
    ):
        copy.add_stream_from_template(source.streams[0])
        copy.mux([packet for packet in source.demux() if packet.size])
    (tmp_path / "cut.mp4").write_bytes((tmp_path / "cut.mp4").read_bytes()[:-600])
    (tmp_path / "text.mov").write_text("not a video")
    outcome, rows = run(
        [tmp_path / n for n in ("cut.mp4", "text.mov", "whole.mp4")], tmp_path / "o"
    )
    assert [source.origin.name for source in outcome.skipped] == ["cut.mp4", "text.mov"]
    assert 70 < len(rows) < 120 and "cut short" in capsys.readouterr().err


def test_results_are_on_disk_as_they_come_and_survive_an_interruption(tmp_path):
    seen = []

    def impatient(image):
        if len(seen) == 6:
            assert len(json.loads((tmp_path / "out/detections.json").read_text())) == 6
            raise KeyboardInterrupt
        seen.append(image)
        return find_orange(image)

    outcome, rows = run([film(tmp_path / "a.mp4", 30)], tmp_path / "out", impatient)
    assert outcome.interrupted and len(rows) == len(play(tmp_path / "out/a.mp4")) == 6


def test_nothing_is_kept_for_each_frame(tmp_path):
    sources, peaks = find_sources([film(tmp_path / "a.mp4", 1500)], tmp_path / "out"), []
    for count in 100, 1500:
        tracemalloc.start()
        predict_sources({"model": find_orange}, sources, tmp_path / "out", False, count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 150_000  # the rows alone would take 700 kB


def test_a_tiff_with_a_mask_is_searched(tmp_path):
    mask = Image.new("1", (64, 48))
    Image.new("RGB", (64, 48)).save(path := tmp_path / "a.tif", append_images=[mask])
    # The second page's photometric interpretation becomes 4, as GDAL writes its masks.
    black_is_zero, as_mask = (struct.pack("<HHII", 262, 3, 1, value) for value in (1, 4))
    assert black_is_zero in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(black_is_zero, as_mask))
    outcome, _ = run([path], tmp_path / "out")
    assert outcome.frames == 1 and not outcome.skipped


def test_a_stream_that_stops_and_returns(tmp_path, capsys):
    visits = [[scene(n) for n in range(30)], [scene(n) for n in range(30, 60)]]
    (tmp_path / "detections.json").write_text("an earlier flight")
    with serve_rtsp(visits) as address:
        secret = address.replace("//", "//pilot:s3cret@") + "?token=s3cret"
        outcome, rows = run([secret], tmp_path, reconnect_s=0.7)
    told = capsys.readouterr().err
    assert outcome.streams[0].reconnects == 1 and "is lost" in told and "is back" in told
    assert {row["source"] for row in rows} == {address} and "s3cret" not in told
    assert rows[-1]["xyxy"][0] >= 2 * 58 - 2 and any(row["xyxy"][0] < 60 for row in rows)
    assert len(play(tmp_path / "stream.mp4")) == len(rows)
    assert find_sources([address], tmp_path)[0].output.name == "stream_2.mp4"
    assert (tmp_path / "detections_1.json").read_text() == "an earlier flight"

    (namesake := tmp_path / "in/stream.mp4").parent.mkdir()
    namesake.write_bytes(film := (tmp_path / "stream.mp4").read_bytes())
    for _ in range(2):
        run([namesake], tmp_path)
    assert json.loads((tmp_path / "detections_2.json").read_text()) == rows
    assert not (tmp_path / "detections_3.json").exists()
    assert (tmp_path / "stream.mp4").read_bytes() == film


@pytest.mark.parametrize(("second", "named"), [((64, 48), True), ((32, 24), False)])
def test_the_later_pages_of_a_stack_are_named_but_not_a_preview(second, named, tmp_path, capsys):
    pages = [Image.new("RGB", second)]
    Image.fromarray(scene(0)).resize((64, 48)).save(tmp_path / "a.tif", append_images=pages)
    outcome, _ = run([tmp_path / "a.tif"], tmp_path / "out")
    assert outcome.frames == 1 and len(outcome.skipped) == named
    assert ("only the first was read" in capsys.readouterr().err) == named


def test_a_slow_detector_gets_the_newest_frame():
    with serve_rtsp([[scene(n) for n in range(60)]], rate=100) as address:
        stream, numbers = LiveStream(address, 0, notify=lambda _: None), []
        for frame in stream:
            numbers.append(frame.number)
            time.sleep(0.15)
    assert stream.received >= 59 and numbers[-1] == stream.received - 1
    assert stream.dropped == stream.received - len(numbers) > 0


def test_a_stream_that_never_answers_is_an_error_without_its_password(tmp_path):
    with serve_rtsp([]) as address, pytest.raises(InputError, match="cannot read rtsp://127") as e:
        run([address.replace("//", "//pilot:s3@cret@")], tmp_path)
    assert "cret" not in str(e.value) and without_secrets("rtsp://a:b/?c@d/e") == "rtsp://d/e"
