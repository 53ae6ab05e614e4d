"""The logs of named exporters."""

import pytest

from maritime_detr import InputError
from maritime_detr.survey.telemetry import read_recording, read_telemetry
from tests.survey.telemetry.logs import (
    AIRDATA,
    DJI_LOG_PARSER,
    EXPORTS,
    LOG,
    PHANTOMHELP,
    edited,
    export,
)


@pytest.mark.parametrize("name", EXPORTS)
def test_each_exporters_log(name, read):
    layout, zone = EXPORTS[name]
    log = read(export(layout))
    assert log[1:3] == ((), False)
    assert [fix.time_s for fix in log.fixes] == [n / 2 for n in range(12)]
    assert [fix.recording for fix in log.fixes] == [False] * 4 + [True] * 4 + [False] * 4
    fix = log.fixes[5]
    assert fix[1:6] == pytest.approx((-41.25001, 174.50002, 30.48, 205, -50))
    assert fix.airframe == (200, -3, 4)
    minute = "19:45" if name == "Litchi" else "14:00"
    assert fix.clock.isoformat() == f"2026-03-04T{minute}:00.500000{zone}"


@pytest.mark.parametrize("name", EXPORTS)
def test_messages_never_cost_a_row(name, read):
    texts = ['"Wind, strong"', '"open', 'shut"', "a, b, c", '"two\nlines"', '5" "x"y', "\x85\u2028"]
    layout, _ = EXPORTS[name]
    assert read(export(layout, texts=texts)) == read(export(layout))


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_without_rows_says_so(name, read):
    with pytest.raises(InputError, match="a header but no rows"):
        read(export(EXPORTS[name][0], count=0))


def test_a_row_that_a_message_has_shifted_is_left_out(read):
    log = read("time,note,lat,lon\n0,a,1.5,2.5\n1,b,7,1.5,2.5\n2,,1.5,2.5\n")
    assert [fix[:2] for fix in log.fixes] == [(0, 1.5), (2, 1.5)]
    assert "line 3 has more cells" in log.notices[0]


def test_an_exports_rows_may_all_be_longer_than_its_header(read):
    header, row = DJI_LOG_PARSER
    layout = f"OSD.voltageWarning,OSD.isNotEnoughForce,{header}", f"0,false,{row},4.1,4.2"
    assert read(export(layout)) == read(export(DJI_LOG_PARSER))


def test_an_export_with_bare_decimal_commas_is_refused(read):
    with pytest.raises(InputError, match="more cells"):
        read(export(AIRDATA, texts=["x"]).replace(".", ","))


def test_a_stray_quote_costs_only_its_own_cells(read):
    log = read(LOG.replace(",10", ',"10') + "2.5,-33.9,-71.7,30,20,-45\n")
    assert [fix.yaw_deg for fix in log.fixes] == [None, 20] and "line 2" in log.notices[0]


def test_an_export_cut_in_a_number_loses_that_row(read):
    text = export(AIRDATA, count=4).replace(",-50,", ",0,", 1)
    log = read(text[: text.rindex("0,")])
    assert [fix.pitch_deg for fix in log.fixes] == [0, -50, -50] and "cut short" in log.notices[0]


@pytest.mark.parametrize("pitch", [0, 25])
def test_an_exporters_gimbal_may_be_level_or_point_up(pitch, read):
    log = read(export(edited(PHANTOMHELP, "-50", str(pitch))))
    assert {fix[4:6] for fix in log.fixes} == {(205, pitch)} and not log.notices


@pytest.mark.parametrize(
    ("name", "yaw"), [("phantomhelp", -90), ("litchi", 90), ("txtlogtocsv", 90)]
)
def test_sample_exports(name, yaw, real):
    fix = read_telemetry(real("../cases") / f"{name}.csv")[0]
    assert fix[:6] == pytest.approx((0, 54, 7, 80, yaw, -90), abs=0.02)


def test_real_exports(real):
    airdata = read_recording(real("flight_logs") / "airdata.csv")
    assert (len(airdata.fixes), airdata.fixes[-1].time_s, airdata.notices) == (4530, 1028.6, ())
    assert airdata.fixes[0].clock.isoformat().startswith("2017-08-29T05:05:33")
    assert airdata.fixes[-1][3:6] == pytest.approx((1.3, 274.1, -0.9))
    fixes = read_telemetry(real("flight_logs") / "txtlogtocsv.csv")
    assert (len(fixes), sum(fix.recording for fix in fixes)) == (1219, 188)
    assert fixes[-1][3:6] == (0.6, 141.1, -90)
