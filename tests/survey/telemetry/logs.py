"""Writes flight logs for the tests, as each exporter does."""

from datetime import datetime, timedelta

LOG = (
    "time,latitude,longitude,height,gimbal_yaw,gimbal_pitch\n1.5,-33.90001,-71.70002,30.48,10,-45\n"
)


def written(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


START = datetime(2026, 3, 4, 13, 59, 58)
AIRDATA = (
    "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),altitude(feet),"
    " compass_heading(degrees), pitch(degrees), roll(degrees),isVideo,gimbal_heading(degrees),"
    "gimbal_pitch(degrees),message",
    "{ms},{t:%Y-%m-%d %H:%M:%S},-41.25001,174.50002,100,380,200,-3,4,{on:d},205,-50,{text}",
)
PHANTOMHELP = (
    "sep=,\nCUSTOM.date [local],CUSTOM.updateTime [local],OSD.flyTime,OSD.flyTime [s],"
    "HOME.latitude,OSD.latitude,OSD.longitude,OSD.height [ft],OSD.pitch,OSD.roll,OSD.yaw,"
    "OSD.yaw [360],GIMBAL.pitch,GIMBAL.roll,GIMBAL.yaw,GIMBAL.yaw [360],CAMERA.isVideo,APP.tip",
    "{t.month}/{t.day}/2026,{t:%I:%M:%S.%f %p},5m 1s,{s},9,-41.25001,174.50002,100,-3,4,200,200,"
    "-50,0,205,205,{on},{text}",
)
TXTLOGTOCSV = (
    "CUSTOM.updateTime,CUSTOM.isVideo,OSD.latitude,OSD.longitude,OSD.height [m],OSD.pitch,OSD.roll,"
    "OSD.yaw,OSD.flyTime [s],GIMBAL.pitch,GIMBAL.yaw,RC_GPS.latitude,APP_WARN.warn",
    "{t:%Y/%m/%d %H:%M:%S.%f},{word},-41.25001,174.50002,30.48,-3,4,200,{s},-50,205,9,{text}",
)
LITCHI = (
    "latitude,longitude,altitude(feet),time(millisecond),datetime(utc),datetime(local),pitch(deg),"
    "roll(deg),yaw(deg),isTakingVideo,yawRaw,gimbalPitchRaw,gimbalRollRaw,gimbalYawRaw,AppTip",
    "-41.25001,174.50002,100,{ms},{t},{local},-3,4,200,{on:d},2000,-500,0,2050,{text}",
)
DJI_LOG_PARSER = (
    "CUSTOM.dateTime,OSD.flyTime,OSD.lalitude,OSD.longitude,OSD.height,OSD.pitch,OSD.roll,OSD.yaw,"
    "GIMBAL.pitch,GIMBAL.yaw,CAMERA.isVideo,APP.tip",
    "{t:%Y-%m-%dT%H:%M:%S.%fZ},{s},-41.25001,174.50002,30.48,-3,4,200,-50,205,{on},{text}",
)
METRIC = tuple(each.replace("(feet)", "(meters)").replace(",100,", ",30.48,") for each in AIRDATA)
EXPORTS = {
    "Airdata": (AIRDATA, "+00:00"),
    "Airdata in metres": (METRIC, "+00:00"),
    "PhantomHelp": (PHANTOMHELP, ""),
    "TXTlogToCSV": (TXTLOGTOCSV, "+00:00"),
    "Litchi": (LITCHI, "+05:45"),
    "dji-log-parser": (DJI_LOG_PARSER, "+00:00"),
}


def export(layout, count=12, texts=("",), fly_s=lambda n: 301 + n / 2, start=START):
    """Returns a log with two rows a second, whose rows 4 to 7 are recording."""
    rows = [layout[0]]
    for n in range(count):
        t, on = start + timedelta(seconds=n / 2), 4 <= n < 8
        word = "Recording" if on else "Stop" * (n == 8)
        times = {"t": t, "local": t + timedelta(minutes=345), "s": fly_s(n)}
        text = texts[n % len(texts)]
        rows.append(layout[1].format(**times, ms=int(1000 * fly_s(n)), on=on, word=word, text=text))
    return "\n".join(rows) + "\n"


def edited(layout, old, new):
    assert old in layout[1]
    return layout[0], layout[1].replace(old, new)
