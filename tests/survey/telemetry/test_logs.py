import csv
import io
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maritime_detr import InputError
from maritime_detr.survey.telemetry import read_telemetry
from tests.survey.telemetry.logs import (
    AIRDATA,
    LITCHI,
    LOG,
    PHANTOMHELP,
    TXTLOGTOCSV,
    edited,
    export,
    written,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (LOG, "utf-8"),
        (
            "sep=;\r\n" + LOG.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;\r\n"),
            "utf-8-sig",
        ),
        (LOG.replace(",", "\t").upper(), "utf-16"),
        (LOG.replace(",", "|"), "utf-8"),
        (LOG.replace("1.5", "1.5E+00").replace("-45", "\uff0d\uff14\uff15"), "utf-8"),
        (LOG.replace("pitch", "pitch,message"), "utf-8"),
        ("Flight 7, North Sea\n\nPilot;A\n" + LOG.replace("-", "\u2212"), "utf-8"),
        (LOG.replace("pitch", "pitch (°)").replace("-45", "-45°"), "cp1252"),
        (LOG.replace("time", "time(ms)").replace("1.5", '"1,500.0"'), "utf-8"),
        (
            "time(millisecond), Lat, Lng, height_above_takeoff(feet), pitch(degrees), "
            "gimbal_heading(degrees), gimbal_pitch_deg\n"
            "1500, -33.90001, -71.70002, 100, 3, 10, -45",
            "utf-8",
        ),
    ],
)
def test_logs_as_people_save_them(text, encoding, tmp_path):
    (fix,) = read_telemetry(written(tmp_path / "a.csv", text, encoding))
    assert fix[:6] == pytest.approx((1.5, -33.90001, -71.70002, 30.48, 10, -45))


@pytest.mark.parametrize(
    "date",
    ["2024-06-23", "2024/06/23", "23.06.2024", "23/06/2024", "6/23/2024", "23 Jun 2024"],
)
def test_dates_as_spreadsheets_write_them(date, tmp_path):
    (fix,) = read_telemetry(written(tmp_path / "a.csv", f"time,lat,lon\n{date} 16:32:06,1,2"))
    assert fix.clock == datetime(2024, 6, 23, 16, 32, 6)


def test_rows_without_a_fix_or_a_time_and_a_named_zone(tmp_path):
    rows = (
        f"{seconds},1 May 2024 12:00:0{n} GMT+0200,{where}"
        for n, (seconds, where) in enumerate([(100, "--,-nan"), ("", "1,2"), (102, "3,4")])
    )
    fixes = read_telemetry(written(tmp_path / "a.csv", "\n".join(["time,datetime,lat,lon", *rows])))
    assert [fix[:2] for fix in fixes] == [(100, None), (102, 3)]
    assert fixes[0].clock.isoformat() == "2024-05-01T12:00:00+02:00"


def test_a_cell_that_is_not_a_number_is_named_and_the_rest_is_kept(tmp_path):
    text = LOG + "2.5,-33.9,-71.7,#DIV/0!,n/a,-45\n"
    with pytest.warns(UserWarning, match="line 3: '#DIV/0!' under 'height'"):
        first, second = read_telemetry(written(tmp_path / "a.csv", text))
    assert (first.height_m, second.height_m, second.yaw_deg) == (30.48, None, None)


@pytest.mark.parametrize("cut", ["2.5,-33.9", "2.5,-33.9\n", "2.5,-33.9,-71.7,30,10,-4"])
def test_a_row_that_was_cut_short_is_named_and_left_out(cut, tmp_path):
    with pytest.warns(UserWarning, match="line 3 seems cut short"):
        (fix,) = read_telemetry(written(tmp_path / "a.csv", LOG + cut))
    assert fix.pitch_deg == -45


@given(
    rows=st.lists(
        st.tuples(*(st.floats(1, top) for top in (80, 170, 400, 359, 90))), min_size=1, max_size=4
    ),
    order=st.permutations(range(6)),
    marks=st.sampled_from([",.", ";.", ";,", "\t,", ",,"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
)
def test_any_log_in_any_dialect(rows, order, marks, ending, encoding, case, tmp_path_factory):
    wanted = [
        (n / 2, -north, east, up, yaw, -down) for n, (north, east, up, yaw, down) in enumerate(rows)
    ]
    cells = [[f"{value:.7f}".replace(".", marks[1]) for value in row] for row in wanted]
    text = io.StringIO()
    csv.writer(text, delimiter=marks[0], lineterminator=ending).writerows(
        [row[index] for index in order] for row in [case(LOG).split()[0].split(","), *cells]
    )
    path = written(tmp_path_factory.mktemp("log") / "a.csv", text.getvalue(), encoding)
    assert np.allclose([fix[:6] for fix in read_telemetry(path)], wanted, rtol=0, atol=1e-7)


def test_a_dated_log_is_put_in_order(tmp_path):
    text = "timestamp,lat,lon,altitude\n2027-01-02T10:00:03Z,1.5,2,9\n1798884001000,0,0,9\n"
    with pytest.warns(UserWarning, match="'altitude' is not used"):
        first, second = read_telemetry(written(tmp_path / "a.csv", text))
    assert (first.time_s, first.latitude, second.time_s, second.height_m) == (0, None, 2, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "columns time, latitude and longitude"),
        (LOG.replace("-45", "45"), "down is negative"),
        (LOG.replace("height", "height(fathoms)"), "unit"),
        (LOG.replace("-33.90001", "151.2"), "line 2: 151.2, -71.70002 is not a latitude"),
        (LOG.replace("1.5", "02/01/2027 10:00:01"), "day or the month first"),
        (LOG.replace(".", ","), "more cells"),
        (LOG.replace("\n", "\n,,,ft,,\n", 1), "keep one row of headers"),
        (LOG.split()[0], "a header but no rows"),
        ("\x01\x7f\0\0,\0a", "export a flight record as CSV"),
        (LOG.replace("height", "height(deg)"), "unit 'deg'"),
        ("time,lat,lon\n" + "".join(f"{n % 6},1,{n}\n" for n in range(12)), "goes back from 5 s"),
        (LOG.replace("\n", "\ns,deg,deg,ft,deg,deg\n", 1), "keep one row of headers"),
        (LOG.replace("-33.90001", "33.9S"), "line 2: '33.9S' under 'latitude' is not a number"),
        (LOG.replace("gimbal_yaw", "Latitude"), "two columns named"),
        (LOG.replace("1.5", '"1,500"'), "'1,500' under 'time' may have decimals or thousands"),
        (LOG.replace("1.5", "1.71457E+12"), "rounded by a spreadsheet"),
        ("utc,lat,lon\n45466.688958,1,2\n45466.68897,1,2", "day numbers"),
        ("time,lat,lon\n2027-01-02 10:05,1,2\n2027-01-02 10:05,1.1,2", "no seconds"),
    ],
)
def test_a_doubtful_log_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_telemetry(written(tmp_path / "a.csv", text))


def test_a_plain_gimbal_that_mostly_points_up_is_read_if_it_also_looks_far_down(read):
    log = read("time,lat,lon,gimbal_pitch\n0,1,2,20\n1,1,2,20\n2,1,2,-90\n")
    assert [fix.pitch_deg for fix in log.fixes] == [20, 20, -90]


@pytest.mark.parametrize(
    "fly_s", [lambda n: n % 20 / 2, lambda n: max(n - 20, 0) / 2], ids=["restarts", "stalls"]
)
def test_the_clock_replaces_a_fly_time_that_is_unsound(fly_s, read):
    log = read(export(PHANTOMHELP, 40, fly_s=fly_s))
    assert [fix.time_s for fix in log.fixes] == [n / 2 for n in range(40)]


@pytest.mark.parametrize("wrong", ["1970/01/01", "2031/03/04"])
def test_one_wrong_clock_is_dropped_and_its_row_kept(wrong, read):
    fixes = read(export(TXTLOGTOCSV, 60).replace("2026/03/04", wrong, 1)).fixes
    assert (fixes[0].clock, fixes[0].time_s, fixes[-1].time_s) == (None, 0, 29.5)


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d-%m-%y %H:%M", "%m/%d/%Y %I:%M %p"])
def test_a_coarse_clock_is_rebuilt_from_its_ticks(form, read):
    start = datetime(2026, 3, 24, 23, 59, 41, 500_000, UTC)
    fixes = read(export(edited(AIRDATA, "%Y-%m-%d %H:%M:%S", form), 60, start=start)).fixes
    assert [fix.clock for fix in fixes] == [start + timedelta(seconds=n / 2) for n in range(60)]


@pytest.mark.parametrize(
    ("form", "count", "cause"),
    [
        ("%Y-%m-%d %H:%M", 4, "has no seconds"),
        ("%d/%m/%Y %H:%M:%S", 12, "day or the month first"),
        ("46085.5833%S", 12, "day numbers"),
        ("%M:%S.0", 12, "neither seconds nor a date"),
    ],
)
def test_a_log_is_read_without_a_clock_that_is_in_doubt(form, count, cause, read):
    log = read(export(edited(AIRDATA, "%Y-%m-%d %H:%M:%S", form), count))
    assert [(fix.time_s, fix.clock) for fix in log.fixes] == [(n / 2, None) for n in range(count)]
    assert cause in log.notices[0]


def test_one_date_settles_the_order_of_the_others(read):
    first, _ = read("time,lat,lon\n12/06/2026 23:59:59,1,2\n13/06/2026 00:00:01,1,2\n").fixes
    assert first.clock == datetime(2026, 6, 12, 23, 59, 59)


def test_placeholders_are_no_values(read):
    text = export(AIRDATA, 2).replace("-41.25001,174.50002", "0,0", 1)
    log = read(text.replace(",205,", ",Available with a subscription,", 1))
    assert [(fix.latitude, fix.yaw_deg) for fix in log.fixes] == [(None, None), (-41.25001, 205)]
    assert not log.notices


def test_a_gimbal_that_is_all_zeros_is_unknown(read):
    text = export(edited(PHANTOMHELP, "-50,0,205,205", "0,0,0,0"))
    log = read(text)
    assert {(*fix[4:7], fix.looks_ahead) for fix in log.fixes} == {(None, None, None, True)}
    assert "--pitch" in log.notices[0]
    assert read(text.replace(",0,0,0,0", ",-1,0,0,0", 1)).fixes[-1][4:7] == (0, 0, 0)


def test_a_gimbal_yaw_that_counts_from_the_nose_is_no_heading(read):
    log = read(export(edited(LITCHI, ",2050,", ",3,")).replace(",4,200,", ",4,20,", 6))
    assert {(*fix[4:6], fix.looks_ahead) for fix in log.fixes} == {(None, -50, True)}


@pytest.mark.parametrize(
    "cells",
    [",Recording,,,Stop,", ",Recording,Recording,Recording,,", "0,1,,1,0,", "no,YES,on,true,0,0"],
)
def test_a_recording_flag_is_on_every_row(cells, read):
    rows = "".join(f"{n},1,2,{cell}\n" for n, cell in enumerate(cells.split(",")))
    log = read(f"time,lat,lon,recording\n{rows}")
    assert [fix.recording for fix in log.fixes] == [False, True, True, True, False, False]
    assert not log.starts_with_video


def test_only_a_plain_log_in_seconds_starts_with_its_video(read):
    assert read(LOG).starts_with_video
    assert not read(LOG.replace("1.5", "2027-01-02 10:00:01")).starts_with_video


@pytest.mark.parametrize(
    ("times", "spread"),
    [("4 4 4 4 5 5", [4, 4, 4.5, 4.5, 5, 5]), ("4 4 4 4 4.5 4.5", [4, 4, 4, 4, 4.5, 4.5])],
)
def test_whole_seconds_are_spread_for_gps_and_gimbal_rows_apart(times, spread, read):
    rows = (t + (",,,,80,-40" if n % 2 else ",54,8,30") for n, t in enumerate(times.split()))
    fixes = read("\n".join([LOG.split()[0], *rows, ""])).fixes
    assert [fix.time_s for fix in fixes] == spread
    assert [fix.yaw_deg for fix in fixes] == [None, 80] * 3


def test_a_clock_is_spread_with_its_rows(read):
    fixes = read("time,lat,lon\n" + "2027-01-02 10:05:07,1,2\n" * 2).fixes
    assert [(fix.time_s, fix.clock.microsecond) for fix in fixes] == [(0, 0), (0.5, 500_000)]


@pytest.mark.parametrize(
    ("pitch", "options", "camera", "airframe", "notice"),
    [
        (-8, {}, (None,) * 3, (90, -8, 20), "--mount airframe"),
        (-60, {}, (90, -60, 20), None, "taken as the camera's"),
        (-8, {"mount": "airframe"}, (None,) * 3, (90, -8, 20), None),
        (-60, {"mount": "airframe"}, (None,) * 3, (90, -60, 20), None),
        (-60, {"columns": {"yaw": "yaw", "pitch": "pitch"}}, (None,) * 3, (90, -60, 20), None),
        (
            -8,
            {"columns": {"gimbal_yaw": "yaw", "gimbal_pitch": "pitch"}},
            (90, -8, None),
            None,
            None,
        ),
    ],
)
def test_whose_angles_a_bare_yaw_pitch_and_roll_are(pitch, options, camera, airframe, notice, read):
    log = read(f"time,lat,lon,yaw,pitch,roll\n0,1,2,90,{pitch},20\n", **options)
    assert (log.fixes[0][4:7], log.fixes[0].airframe) == (camera, airframe)
    assert notice in log.notices[0] if notice else not log.notices


def test_a_fixed_camera_is_not_taken_to_fly_level(read):
    log = read("time,lat,lon,yaw,pitch\n0,1,2,90,3\n", mount="airframe")
    assert log.fixes[0].airframe is None and "lacks the airframe's roll" in log.notices[0]


def test_columns_are_mapped_with_their_units(read):
    text = "T,GPS:N,GPS:E,Alt,height,Tilt (rad),Z\n1500,-339000100,717000200,100,7,-0.5,2\n"
    columns = {"time": "T:ms", "latitude": "GPS:N:degE7", "longitude": "gps:e:degE7"}
    columns |= {"height": "Alt:ft", "gimbal_pitch": "Tilt (rad)", "zoom": "Z"}
    (fix,) = read(text, columns=columns).fixes
    assert (*fix[:4], fix.pitch_deg, fix.zoom) == pytest.approx(
        (1.5, -33.90001, 71.70002, 30.48, -28.64789, 2)
    )


def test_a_mapping_overrides_a_profile(read):
    log = read(export(AIRDATA), columns={"height": "altitude(feet)", "time": "time(millisecond)"})
    assert log.fixes[0][:5] == pytest.approx((301, -41.25001, 174.50002, 115.824, 205))


def test_a_zoom_holds_until_it_changes_and_may_be_in_a_changing_fov(read):
    text = "time,lat,lon,zoom,fov\n0,1,2,1,70\n1,1,2,2,{}\n2,1,2,,\n"
    for fov, other in (70, None), (39, 1):
        fixes = read(text.format(fov)).fixes
        assert [(fix.zoom, fix.other_zoom) for fix in fixes] == [(1, None), (2, other), (2, other)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": {"altitude": "height"}}, "no name 'altitude'"),
        ({"columns": {"height": "Alt"}}, "no column 'Alt'"),
        ({"columns": {"height": "height:yd"}}, "unit 'yd'"),
        ({"gps_order": "lat,lon"}, "is for subtitles"),
        ({"mount": "wing"}, "gimbal or airframe"),
    ],
)
def test_options_that_do_not_fit_a_log_are_refused(options, cause, read):
    with pytest.raises(InputError, match=cause):
        read(LOG, **options)


def test_a_wide_log_of_40000_rows_is_quick(read):
    header = PHANTOMHELP[0] + "".join(f",RC.stick{n}" for n in range(180))
    text = export((header, PHANTOMHELP[1] + ",1024" * 180), 40_000)
    start_s = time.process_time()
    assert read(text).fixes[-1].time_s == 19_999.5
    assert time.process_time() - start_s < 10
