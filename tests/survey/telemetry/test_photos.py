import io
import math
import struct
from datetime import datetime

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.PngImagePlugin import PngInfo

from maritime_detr import InputError
from maritime_detr.survey import Setup
from maritime_detr.survey.geometry import offset_between
from maritime_detr.survey.locate import locate
from maritime_detr.survey.telemetry import read_recording
from maritime_detr.survey.telemetry.photo import read_photo

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DJI = "http://www.dji.com/drone-dji/1.0/"
PARROT = "http://www.parrot.com/drone-parrot/1.0/"
PIX4D = "http://pix4d.com/camera/1.0"
SKYDIO = "https://www.skydio.com/drone-skydio/1.0/"
GPANO = "http://ns.google.com/photos/1.0/panorama/"
POSE = {"RelativeAltitude": "+55.50", "GimbalYawDegree": "+120.00", "GimbalPitchDegree": "-40.00"}
DEWARP = "2025-02-03;3600,3610,36,-18,-0.25,0.1,0.001,0.002,-0.02"


def attributes(namespace, prefix="p", **values):
    listed = " ".join(f'{prefix}:{name}="{value}"' for name, value in values.items())
    return f'<rdf:Description xmlns:{prefix}="{namespace}" {listed}/>'


def elements(namespace, **values):
    listed = "".join(f"<p:{name}>{value}</p:{name}>" for name, value in values.items())
    return f'<rdf:Description xmlns:p="{namespace}">{listed}</rdf:Description>'


def packet(*descriptions):
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'{"".join(descriptions)}</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    )


@pytest.fixture
def read(tmp_path):
    """Writes a photo, and reads it. Keywords are EXIF tags."""

    def read(xmp="", size=(80, 60), mount="gimbal", **tags):
        exif, path = Image.Exif(), tmp_path / "a.jpg"
        for name, value in {"FocalLengthIn35mmFilm": 24, **tags}.items():
            if name.startswith("GPS"):
                exif.get_ifd(IFD.GPSInfo)[GPS[name]] = value
            elif name in ("Make", "Model", "Orientation"):
                exif[Base[name]] = value
            else:
                exif.get_ifd(IFD.Exif)[Base[name]] = value
        Image.new("L", size).save(path, exif=exif)
        segment = b"http://ns.adobe.com/xap/1.0/\0" + xmp.encode(errors="surrogateescape")
        head = b"\xff\xd8\xff\xe1" + (len(segment) + 2).to_bytes(2, "big")
        path.write_bytes(head + segment + path.read_bytes()[2:])
        return read_photo(path, mount)

    return read


SKYDIO_CAMERA = "<p:Yaw>120</p:Yaw><p:Pitch>-40</p:Pitch>"
GOOD = packet(attributes(DJI, **POSE))
PACKETS = {
    "DJI": packet(attributes(DJI, "drone-dji", **POSE)),
    "DJI's fields under Autel's prefix": packet(attributes(DJI, "drone", **POSE)),
    "elements": packet(elements(DJI, **POSE)),
    "DJI's prefix on another schema": packet(
        attributes(DJI, **POSE), attributes("urn:other", "drone-dji", GimbalYawDegree=7)
    ),
    "Skydio": packet(elements(SKYDIO, RelativeAltitude=55.5, CameraOrientationNED=SKYDIO_CAMERA)),
    "Skydio's attributes": packet(
        f'<rdf:Description xmlns:s="{SKYDIO}" s:RelativeAltitude="55.5">'
        '<s:CameraOrientationFLU s:Yaw="-120" s:Pitch="40"/>'
        '<s:CameraOrientationNED s:Yaw="120" s:Pitch="-40"/></rdf:Description>'
    ),
    "Parrot": packet(
        elements(PIX4D + "/", AboveGroundAltitude="111/2", Yaw=1, Pitch=2),
        elements(PARROT, CameraYawDegree=120, CameraPitchDegree=-40),
    ),
    "Pix4D": packet(attributes(PIX4D, AboveGroundAltitude=55.5, Yaw=120, Pitch=50, Roll=0)),
    "padding": "\n " + GOOD + "\0" * 50 + " \udcff>",
    "an undeclared prefix": GOOD.replace("p:", "drone-dji:"),
    "a bare ampersand and a bad byte": GOOD.replace(" p:Rel", ' p:Name="A & \udce9" p:Rel'),
    "a repeated attribute": GOOD.replace(" p:Rel", ' p:GimbalYawDegree="+120.00" p:Rel'),
    "no root": "".join(f"<drone-dji:{k}>{v}</drone-dji:{k}>" for k, v in POSE.items()),
    "no end": GOOD[: GOOD.index("/>")],
    "written twice": packet(attributes(DJI, **POSE), elements(DJI, **POSE)),
}


@pytest.mark.parametrize("name", PACKETS)
def test_each_makers_xmp(name, read):
    assert read(PACKETS[name])[3:6] == (55.5, 120, -40)


@pytest.mark.parametrize("form", [attributes, elements])
def test_a_packet_cut_in_a_number_loses_that_number(form, read):
    text = packet(form(DJI, **POSE))
    assert read(text[: text.index("-40") + 2])[3:6] == (55.5, 120, None)


@pytest.mark.parametrize("form", [attributes, elements])
def test_entities_are_not_expanded(form, read):
    body = packet(form(DJI, **POSE | {"RelativeAltitude": "&h;"}))
    assert read('<!DOCTYPE x [<!ENTITY h "99">]>' + body)[3:6] == (None, 120, -40)


@pytest.mark.parametrize("angles", [(30, 0, 20), (200, 35, -10), (10, 0, 180), (50, -10, 5)])
def test_pix4ds_roll_is_about_the_bodys_nose(angles, read):
    def matrix(yaw, pitch, roll):
        (cy, sy), (cp, sp), (cr, sr) = (
            (np.cos(a), np.sin(a)) for a in np.radians([yaw, pitch, roll])
        )
        z, y = [[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]], [[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]]
        return np.array(z) @ y @ [[1, 0, 0], [0, cr, -sr], [0, sr, cr]]

    xmp = packet(attributes(PIX4D, Yaw=angles[0], Pitch=angles[1], Roll=angles[2]))
    body, camera = matrix(*angles), matrix(*read(xmp)[4:7])
    # The camera looks along the body's down axis, and their right-hand axes are the same.
    assert np.allclose(camera[:, :2], body[:, [2, 1]])
    fixed = read(xmp, mount="airframe")
    assert (fixed.airframe, fixed.pitch_deg) == (angles, None)


@pytest.mark.parametrize(
    ("tags", "written", "pitch"),
    [
        ({"Make": "Autel Robotics"}, -1, -91),
        ({"Make": "Autel Robotics"}, -30, -30),
        ({"Make": "Camera", "Model": "XL715"}, -1, -1),
        ({"Make": "Other"}, -60, None),
    ],
)
def test_a_negative_pitch_in_pix4ds_schema(tags, written, pitch, read):
    assert read(packet(attributes(PIX4D, Yaw=9, Pitch=written, Roll=0)), **tags).pitch_deg == pitch


def test_a_gimbal_that_is_all_zeros_is_unknown(read):
    zeros = {f"Gimbal{axis}Degree": "+0.00" for axis in ("Yaw", "Pitch", "Roll")}
    flight = {"FlightYawDegree": 75, "FlightPitchDegree": -4, "FlightRollDegree": 2}
    fix = read(packet(attributes(DJI, **zeros, **flight)))
    assert (*fix[4:7], fix.looks_ahead, fix.airframe) == (None, None, None, True, (75, -4, 2))
    fix = read(packet(attributes(DJI, **zeros | {"GimbalPitchDegree": -90})))
    assert (*fix[4:7], fix.looks_ahead) == (0, -90, 0, False)


@pytest.mark.parametrize(
    ("status", "distance", "laser_m"),
    [("Normal", 91.5, 91.5), ("Normal", 0, None), ("TooFar", 9, None)],
)
def test_a_lasers_range(status, distance, laser_m, read):
    xmp = packet(attributes(DJI, LRFStatus=status, LRFTargetDistance=distance))
    assert read(xmp).laser_m == laser_m


def test_positions_and_absolute_altitudes(read):
    gps = {"GPSLatitudeRef": "S", "GPSLongitudeRef": "W", "GPSAltitude": 90.0}
    xmp = packet(attributes(DJI, AbsoluteAltitude=90, GpsLatitude=5.5, GpsLongtitude=6.5))
    fix = read(xmp, **gps, GPSLatitude=(10.0, 30.0, 36.0), GPSLongitude=(20.0, 15.0, 0.0))
    assert fix[1:4] == pytest.approx((-10.51, -20.25, None))
    zeros = dict.fromkeys(("GPSLatitude", "GPSLongitude"), (0.0, 0.0, 0.0))
    assert read(xmp, **gps, **zeros)[1:3] == (5.5, 6.5)
    assert read(**gps, **zeros)[1:3] == (None, None)


@pytest.mark.parametrize(
    ("size", "model", "width_mm"),
    [
        ((80, 60), "", 34.61),
        ((60, 80), "", 34.61),
        ((90, 60), "", 36),
        ((80, 45), "", 34.61),
        ((80, 45), "L1D-20c", 36),
        ((80, 60), "FC6310", 32),
        ((80, 64), "", 33.79),
    ],
)
def test_the_field_of_view_follows_the_sensors_shape(size, model, width_mm, read):
    xmp = packet(attributes(DJI, CalibratedFocalLength=9100))  # as a thermal camera writes it
    fix = read(xmp, size, Model=model)
    assert 48 * math.tan(math.radians(fix.fov_deg / 2)) == pytest.approx(width_mm, abs=0.01)
    assert (fix.lens, fix.focal_mm, fix.problem) == (None, None, None)


@pytest.mark.parametrize(
    ("size", "centre", "tags", "width"),
    [
        ((90, 60), (2736, 1824), {}, 5472),
        ((80, 45), (2736, 1824), {}, 5472),
        ((80, 60), (2736, 1824), {"Model": "FC6310R"}, 4864),
        ((90, 60), (0, 0), {"ExifImageWidth": 5472, "ExifImageHeight": 3648}, 5472),
        ((90, 60), (0, 0), {"ExifImageWidth": 90, "ExifImageHeight": 60}, 5400),
    ],
)
def test_djis_calibration_of_a_resized_or_cut_picture(size, centre, tags, width, read):
    values = {"CalibratedOpticalCenterX": centre[0], "CalibratedOpticalCenterY": centre[1]}
    lens = read(
        packet(attributes(DJI, DewarpFlag=0, DewarpData=DEWARP, **values)), size, **tags
    ).lens
    assert np.multiply(lens[:4], width) == pytest.approx([3600, 3610, 36, -18])
    assert lens.distortion == (-0.25, 0.1, 0.001, 0.002, -0.02)


def test_a_corrected_picture_has_no_distortion(read):
    assert read(packet(attributes(DJI, DewarpFlag=1, DewarpData=DEWARP))).lens is None


def test_pix4ds_calibration(read):
    terms = "".join(f"<rdf:li>{term}</rdf:li>" for term in (-0.1, 0.2, -0.3, 0.004, 0.005))
    values = {"PerspectiveFocalLength": "28/5", "PrincipalPoint": "4.08,2.96"}
    xmp = packet(elements(PIX4D, **values, PerspectiveDistortion=f"<rdf:Seq>{terms}</rdf:Seq>"))
    lens = read(xmp, FocalPlaneXResolution=100.0, FocalPlaneResolutionUnit=3).lens
    assert lens[:4] == pytest.approx((0.7, 0.7, 0.01, -0.005))
    assert lens.distortion == (-0.1, 0.2, 0.004, 0.005, -0.3)


@pytest.mark.parametrize(
    ("focal_mm", "ratio", "zooms"), [(24, 0.0, (1, None)), (24, 2.0, (2, None)), (48, 2.0, (2, 1))]
)
def test_a_digital_zoom(focal_mm, ratio, zooms, read):
    fix = read(FocalLengthIn35mmFilm=focal_mm, DigitalZoomRatio=ratio)
    assert (fix.zoom, fix.other_zoom) == zooms
    assert fix.fov_deg == read(FocalLengthIn35mmFilm=focal_mm).fov_deg


@pytest.mark.parametrize(
    ("xmp", "size", "tags", "word"),
    [
        (attributes(GPANO, ProjectionType="equirectangular"), (80, 60), {}, "panorama"),
        ("", (180, 60), {}, "panorama"),
        (attributes(PIX4D, ModelType="fisheye"), (80, 60), {}, "fisheye"),
        ("", (60, 80), {"ExifImageWidth": 80, "ExifImageHeight": 60}, "turned"),
    ],
)
def test_a_picture_that_is_no_pinholes_has_a_problem(xmp, size, tags, word, read):
    assert word in read(packet(xmp), size, **tags).problem


def test_a_cropped_or_turned_photo_loses_what_no_longer_holds(read):
    xmp = packet(
        attributes(DJI, **POSE, DewarpData=DEWARP, LRFTargetDistance=80, FlightYawDegree=1)
    )
    for fix in read(xmp, (90, 60), ExifImageWidth=400, ExifImageHeight=300), read(xmp, (60, 60)):
        assert (fix.fov_deg, fix.lens, fix.laser_m, fix.yaw_deg) == (None, None, None, 120)
    fix = read(xmp, Orientation=6)
    assert (fix.yaw_deg, fix.lens, fix.airframe, fix.pitch_deg) == (None, None, None, -40)


def exif_of(image, thumbnail):
    """Returns the EXIF that a camera would write."""
    exif, small = Image.Exif(), io.BytesIO()
    shot = {Base.ExifImageWidth: image.width, Base.ExifImageHeight: image.height}
    exif.get_ifd(IFD.Exif).update(shot | {Base.FocalLengthIn35mmFilm: 24})
    data = bytearray(exif.tobytes())
    if thumbnail:  # Pillow writes none, so its directory is linked in after the first, of one tag
        image.resize((160, 120)).save(small, "JPEG")
        struct.pack_into(">I", data, 6 + 8 + 2 + 12, end := len(data) - 6)
        tags = 513, 4, 1, end + 30, 514, 4, 1, small.tell()
        data += struct.pack(">HHHIIHHIII", 2, *tags, 0) + small.getvalue()
    return bytes(data)


@pytest.mark.parametrize("thumbnail", [True, False])
def test_a_photo_that_is_smaller_than_its_exif_says(thumbnail, tmp_path):
    def place(image, x, y):
        xmp = packet(attributes(DJI, **POSE, GpsLatitude=54.00001, GpsLongitude=7.00001))
        image.save(path := tmp_path / "a.jpg", exif=exif_of(whole, thumbnail), xmp=xmp.encode())
        return locate(path, x, y, Setup(takeoff_m=0))

    noise = np.random.default_rng(0).integers(0, 255, (45, 60), np.uint8)
    whole = Image.fromarray(noise).resize((800, 600))
    true = place(whole, 420, 310)
    resized = place(whole.resize((400, 300)), 210, 155)
    assert abs(offset_between(true, resized)) < 0.01
    assert (resized.error_m == pytest.approx(true.error_m)) == thumbnail
    for x, y in (400, 300), (200, 150), (40, 30), (400, 30):
        cropped = place(whole.crop((x, y, x + 400, y + 300)), 420 - x, 310 - y)
        assert abs(offset_between(true, cropped)) < cropped.error_m


@pytest.mark.parametrize(
    ("tags", "zone"),
    [
        ({}, ""),
        ({"OffsetTimeOriginal": "-03:30"}, "-03:30"),
        ({"OffsetTimeOriginal": "   :  "}, ""),
        ({"GPSDateStamp": "2026:02:02", "GPSTimeStamp": (19.0, 20.0, 25.0)}, "+05:45"),
        ({"GPSDateStamp": "2026:02:02", "GPSTimeStamp": (19.0, 27.0, 0.0)}, ""),
        ({"GPSDateStamp": "2026:01:02", "GPSTimeStamp": (19.0, 20.0, 6.0)}, ""),
    ],
)
def test_the_clocks_zone(tags, zone, read):
    fix = read(DateTimeOriginal="2026:02:03 01:05:06", SubsecTimeOriginal="25", **tags)
    assert fix.clock.isoformat() == f"2026-02-03T01:05:06.250000{zone}"


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_xmp_in_other_formats(suffix, tmp_path):
    chunks = PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", GOOD)
    path = tmp_path / f"a.{suffix}"
    Image.new("L", (80, 60)).save(path, pnginfo=chunks, tiffinfo={700: GOOD.encode()})
    assert read_photo(path)[3:6] == (55.5, 120, -40)


def test_a_file_that_is_no_picture(tmp_path):
    (tmp_path / "a.jpg").write_text("nothing")
    with pytest.raises(InputError, match="cannot read"):
        read_recording(tmp_path / "a.jpg")


def test_a_real_photo(real):
    (fix,) = read_recording(real("dji_photos") / "DJI_0019.JPG").fixes
    assert fix[1:6] == pytest.approx((46.842691, -91.994427, 40.1, 42.8, -89.9))
    assert (fix.clock, fix.airframe) == (datetime(2016, 6, 23, 16, 32, 6), (40.1, 1.2, 0.4))
