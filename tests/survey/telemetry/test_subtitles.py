from datetime import datetime

import av
import pytest

from maritime_detr import InputError
from maritime_detr.survey.telemetry import read_recording, read_telemetry
from maritime_detr.survey.telemetry.subtitles import read_subtitles

# The count of cues, and the first one's latitude, longitude, height, yaw and pitch, as written.
SUBTITLES = {
    "set_a/air2s.srt": (17, 41.424724, 2.234156, None, None, None),
    "set_a/matrice_300.srt": (381, 36.6146, -6.112, 0.3, None, None),
    "set_a/mavic_2pro_new.SRT": (8952, -35.080155, -60.286702, None, None, None),
    "set_a/mavic_mini.SRT": (117, 48.0771, -121.7458, 200.7, None, None),
    "set_a/mavic_pro.SRT": (468, -20.2533, 149.0251, 1.9, None, None),
    "set_a/mavic_pro_buggy.SRT": (546, 42.4668, -1.2218, 0, None, None),
    "set_a/p4_rtk.SRT": (55, -34.237922, -58.851745, 85.8, 110.4, -24.4),
    "set_b/Avata360_clip.SRT": (5, 53.36508, 6.460739, 5.4, -162.8, 0),
    "set_b/air3S_clip.SRT": (5, 34.270373, -84.17616, 0, None, None),
    "set_b/neo2_clip_nogps.SRT": (6, None, None, 0.4, None, None),
}

# A cue, and its height, yaw and pitch. All are at 47.6203 N, 8.3491 W.
DIALECTS = {
    "barometer": ("HOME(-8,47) 2026.5.6 07:08:09\nGPS(-8.3491,47.6203,9) BAROMETER:61.25", 61.25),
    "Hb": ("HOME(-8.3,47.6) 2026.05.06 07:08:09\nGPS(-8.3491,47.6203,14) Hb:61.25 Hs:3.50", 61.25),
    "Matrice 300": ("2026.05.06 07:08:09\nGPS(47.6203,-8.3491,0.0M) BAROMETER:61.25M", 61.25),
    "one line": ("F/4, EV 0, GPS (-8.3491, 47.6203, 9), D 7.00m, H 61.25m, H.S 1.00m/s", 61.25),
    "feet": ("F/4, EV 0, GPS (-8.3491, 47.6203, 9), D 7.00ft, H 100.00ft, H.S 1.00ft/s", 30.48),
    "RTK": (
        "RTK (-8.3491, 47.6203, 9), HOME (-8.3, 47.6, 410.00m), H 61.25m, H.S 1.00m/s, "
        "F.PRY (1.5°, -6.5°, 71.5°), G.PRY (-35.5°, 0.0°, 72.5°)",
        61.25, 72.5, -35.5,
    ),
    "altitude": (
        '<font size="36">2026-05-06 07:08:09,000,123\n'
        "[latitude : 47.6203] [longtitude : -8.3491] [altitude: 471.25] </font>",
        None,
    ),
    "brackets": (
        "2026-05-06 07:08:09.000\n[latitude: 47.6203] [longitude: -8.3491] "
        "[rel_alt: 61.25 abs_alt: 471.25] [drone_yaw: 71.5 drone_pitch: 1.5 drone_roll: -6.5] "
        "[gb_yaw: 72.5 gb_pitch: -35.5 gb_roll: 0.0]",
        61.25, 72.5, -35.5,
    ),
    "Autel": (
        "HOME(W: 8.3, N: 47.6) 2026-05-06 07:08:09\nGPS(W: 8.3491, N: 47.6203, 471.25m)\n"
        "F.PRY (1.5°, -6.5°, 71.5°), G.PRY (-35.5°, 0.0°, 72.5°)",
        None, 72.5, -35.5,
    ),
}  # fmt: skip
WHERE = "[latitude: 1.5] [longitude: 2.5]"


def written(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def srt(*cues):
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{cue}\n\n"
        for n, cue in enumerate(cues)
    )


@pytest.fixture
def read(tmp_path):
    return lambda text: read_subtitles(written(tmp_path / "a.srt", text))


@pytest.mark.parametrize("name", DIALECTS)
def test_each_dialect(name, read):
    cue, height_m, *angles = DIALECTS[name]
    recording = read(srt(cue, cue))
    assert recording[1:4] == ((), True, 2)
    fix = recording.fixes[1]
    assert fix[:6] == pytest.approx((1, 47.6203, -8.3491, height_m, *(angles or [None, None])))
    assert fix.airframe == ((71.5, 1.5, -6.5) if angles else None)
    assert fix.clock == (datetime(2026, 5, 6, 7, 8, 9) if "2026" in cue else None)


@pytest.mark.parametrize("name", DIALECTS)
def test_a_file_cut_anywhere_in_its_last_cue_gives_no_wrong_fix(name, read):
    text = srt(*[DIALECTS[name][0]] * 3).rstrip()
    whole = read(text)
    assert len(whole.fixes) == 3 and not whole.notices
    for end in range(text.index("\n3\n") + 2, len(text)):
        recording = read(text[:end])
        assert recording.fixes == whole.fixes[:2], text[:end]
        assert recording.end_s == 2 and "cut short" in recording.notices[0], text[:end]


def test_a_cue_cut_in_the_middle_of_a_file_is_left_out(read):
    cue = DIALECTS["brackets"][0]
    recording = read(srt(cue, cue[: cue.index("1.25")], cue))
    assert [fix.time_s for fix in recording.fixes] == [0, 2] and "at 1 s" in recording.notices[0]


@pytest.mark.parametrize(
    ("cues", "last"),
    [
        (["DZOOM 2.000"], (None, 2, None)),
        (["[focal_len: 24.00] [dzoom_ratio: 4.00]"], (24, 4, None)),
        (["[focal_len : 240] [dzoom_ratio: 10000, delta:0]"], (24, 1, None)),
        (["[focal_len : 240] [dzoom_ratio: 25000, delta:0]"], (24, 2.5, None)),
        (["[focal_len : 240]", "[focal_len : 480]"], (48, 1, None)),
        (["[focal_len: 96.00] [dzoom_ratio: 2.00]"], (96, 2, 1)),
        ([f"[focal_len: 96.00] [dzoom_ratio: {n}.00]" for n in (1, 2)], (96, 2, None)),
        ([f"[focal_len: {48 * n}.00] [dzoom_ratio: {n}.00]" for n in (1, 2)], (48, 2, None)),
    ],
)
def test_zoom_and_focal_length(cues, last, read):
    fix = read(srt(*(f"{cue}, {WHERE}" for cue in cues))).fixes[-1]
    assert (fix.focal_mm, fix.zoom, fix.other_zoom) == last
    fov_deg = {None: None, 24: 71.6, 48: 39.7, 96: 20.4}[last[0]]
    assert fix.fov_deg == pytest.approx(fov_deg, abs=0.1)


def test_a_gimbal_is_unknown_only_if_it_is_all_zeros_throughout(read):
    level, down = (f"{WHERE} [gb_yaw: 0.0 gb_pitch: {p} gb_roll: 0.0]" for p in (0.0, -9.0))
    recording = read(srt(level, level))
    assert {(*fix[4:7], fix.looks_ahead) for fix in recording.fixes} == {(None, None, None, True)}
    assert "--pitch" in recording.notices[0]
    assert read(srt(level, down)).fixes[0][4:7] == (0, 0, 0)


def test_no_position_is_not_0_0(read):
    (fix,) = read(srt("GPS(0.0000,0.0000,0) BAROMETER:2.5")).fixes
    assert fix[1:4] == (None, None, 2.5)


@pytest.mark.parametrize("text", ["", srt("Look: 2 boats")])
def test_subtitles_without_telemetry(text, read, tmp_path):
    assert read(text).fixes == []
    with pytest.raises(InputError, match="holds no telemetry"):
        read_recording(tmp_path / "a.srt")


def test_files_that_were_joined_are_refused(read):
    with pytest.raises(InputError, match="goes back from 5 s to 0 s"):
        read(srt(*[WHERE] * 6) + srt(*[WHERE.replace("1.5", "1.6")] * 6))


def test_columns_are_only_for_logs(tmp_path):
    with pytest.raises(InputError, match="is for a flight log"):
        read_recording(written(tmp_path / "a.srt", srt(WHERE)), columns={"time": "T"})


def test_autels_ass_file(tmp_path):
    cue = DIALECTS["Autel"][0].replace("\n", "\\N")
    text = "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    text += f"Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{cue}\n"
    (fix,) = read_telemetry(written(tmp_path / "a.ass", text))
    assert fix[:6] == (3, 47.6203, -8.3491, None, 72.5, -35.5)


@pytest.mark.parametrize("name", SUBTITLES)
def test_real_subtitles(name, real):
    fixes = read_telemetry(real("dji_srt") / name)
    assert (len(fixes), *fixes[0][1:6]) == SUBTITLES[name]
    assert [fix.time_s for fix in fixes] == sorted(fix.time_s for fix in fixes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_focal_lengths_in_tenths_and_subtitles_as_windows_saves_them(encoding, tmp_path):
    cue = "{0}\r\n00:00:0{0},000 --> 00:00:0{0},500\r\n"
    cue += "[focal_len: {1}] [latitude: 1.5] [longitude: 2.5]\r\n\r\n"
    text = cue.format(1, "240") + cue.format(2, "24.00") + cue.format(3, "120.00")
    fixes = read_telemetry(written(tmp_path / "a.srt", text, encoding))
    assert [fix.fov_deg for fix in fixes] == pytest.approx([71.6, 71.6, 16.4], abs=0.1)


def test_an_order_of_coordinates_that_nothing_shows_is_asked_for(tmp_path):
    path = written(tmp_path / "a.srt", "1\n00:00:01,000 --> 00:00:02,000\nGPS(7.1625,53.7214,9)\n")
    with pytest.raises(InputError, match="--gps-order"):
        read_telemetry(path)
    assert read_telemetry(path, "lon,lat")[0].latitude == 53.7214


def test_subtitles_inside_a_video(tmp_path):
    cue = "1\n00:00:01,000 --> 00:00:02,000\n[latitude: 1.5] [longitude: 2.5] [rel_alt: 30.0]\n"
    with (
        av.open(str(written(tmp_path / "a.srt", cue))) as source,
        av.open(str(tmp_path / "b.mkv"), "w") as video,
    ):
        stream = video.add_stream_from_template(source.streams[0])
        packet = next(source.demux())
        packet.stream = stream
        video.mux(packet)
    assert [fix[:4] for fix in read_telemetry(tmp_path / "b.mkv")] == [(1, 1.5, 2.5, 30)]
