import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.simulator import SENSORS
from benchmarks.survey_checks import feature_gap_m
from maritime_detr import InputError
from maritime_detr.survey import Errors, Setup, locate
from maritime_detr.survey.camera import Camera
from maritime_detr.survey.fix import Doubt, Lens
from maritime_detr.survey.geometry import angles_of, axes_of
from maritime_detr.survey.outputs.templating import degrees_and_minutes
from maritime_detr.survey.position import project
from maritime_detr.survey.telemetry.timeline import Timeline
from tests.flights import SIZE_HW, fix_of, miss_m, pixels_of, write_photo


def placed(fix, pixels, setup=None, size_hw=SIZE_HW, aspect=1.0, widest_deg=None):
    fix = (setup or Setup()).complete(fix, size_hw[1] * aspect / size_hw[0], widest_deg)
    pixels = np.reshape(pixels, (-1, 2)) @ [1, 1j]
    return project(Camera(fix, size_hw, aspect), pixels, Errors(), Doubt()).positions()


@pytest.mark.parametrize(
    "pose", [(5, -9, 60, 200, -90, 0), (0, 0, 30, 37, -25, 8), (9, 9, 80, -100, -60, 180)]
)
def test_projection_is_the_inverse_of_an_independent_camera(pose):
    points = np.random.uniform(-150, 150, (400, 2))
    pixels = pixels_of(points, *pose)
    points, pixels = points[np.isfinite(pixels[:, 0])], pixels[np.isfinite(pixels[:, 0])]
    camera, both = Camera(fix_of(*pose), SIZE_HW), pixels @ [1, 1j]
    assert len(points) > 10 and camera.to_pixels(camera.to_water(both)) == pytest.approx(both)
    assert max(map(miss_m, placed(fix_of(*pose), pixels), points)) < 0.01


@given(st.floats(-360, 360), st.floats(-120, 90) | st.just(-90.0), st.floats(-180, 180))
def test_attitudes_are_scipys_rotations(yaw, pitch, roll):
    expected = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
    assert axes_of((yaw, pitch, roll)) == pytest.approx(expected, abs=1e-9)
    assert axes_of(angles_of(expected)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("pitch", [-90, -45, -20])
def test_the_radius_holds_94_to_99_of_100_true_positions(pitch):
    """Each flight passes one swimmer, with each of the default errors drawn anew."""
    rng, inside = np.random.default_rng(0), []
    while len(inside) < 700:
        height, yaw, lag_s = rng.uniform(30, 100), rng.uniform(0, 360), rng.normal(0, 0.3)
        ahead = np.array([np.cos(np.radians(yaw)), np.sin(np.radians(yaw))])
        swimmer = ahead * height / np.tan(np.radians(-pitch)) + rng.normal(0, height / 4, 2)
        fov = 2 * np.degrees(np.arctan(np.tan(np.radians(35)) * rng.normal(1, 0.03)))
        errors = rng.normal(0, SENSORS)
        told = (
            np.add((*ahead * 8 * (t + lag_s), height, yaw, pitch, 0), errors)
            for t in (-1, -0.1, 0.1, 1)
        )
        records = [
            fix_of(*p, fov)._replace(time_s=t)
            for p, t in zip(told, (-1, -0.1, 0.1, 1), strict=True)
        ]
        if np.isfinite(pixels := pixels_of([swimmer], 0, 0, height, yaw, pitch)).all():
            (position,) = placed(Timeline(records).at(0, 0.3), pixels)
            inside += [miss_m(position, swimmer) <= position.error_m] if position.error_m else []
    print(f"{np.mean(inside):.1%} at {pitch}°")
    assert 0.94 <= np.mean(inside) <= 0.99


def test_a_calibrated_lens_is_opencvs():
    lens = Lens(0.66, 0.67, 0.01, -0.02, (-0.27, 0.11, 0.002, -0.001, -0.03))
    matrix = np.array([[0.66 * 1920, 0, 960 + 19.2], [0, 0.67 * 1920, 540 - 38.4], [0, 0, 1]])
    points = np.mgrid[-38:38:5j, -72:72:5j].reshape(2, -1).T
    rays = np.column_stack([points[:, 1], -points[:, 0], np.full(25, 100)])
    zeros = np.zeros(3)
    pixels = cv2.projectPoints(rays, zeros, zeros, matrix, np.array(lens.distortion))[0][:, 0]
    fix = fix_of(0, 0, 100, 0, -90, fov=None)._replace(lens=lens)
    assert max(map(miss_m, placed(fix, pixels), points)) < 0.01
    assert Camera(fix, SIZE_HW).to_pixels(points @ [1, 1j]) == pytest.approx(pixels @ [1, 1j])


def test_pixels_that_are_not_square():
    pose, point = (0, 0, 50, 30, -50), (55, 50)
    pixel = pixels_of([point], *pose) * (0.75, 1)
    assert miss_m(placed(fix_of(*pose), pixel, None, (1080, 1440), 4 / 3)[0], point) < 0.01


def test_a_thermal_videos_focal_length_is_of_its_5_to_4_sensor():
    fix = fix_of(0, 0, 100, 0, -90)._replace(focal_mm=40)
    half_m = 100 * np.hypot(36, 24) / 2 / 40  # to a corner
    assert miss_m(placed(fix, (0, 0), None, (512, 640))[0], (0, 0)) == pytest.approx(half_m, 1e-4)


def test_the_users_field_of_view_is_the_unzoomed_lenss():
    def fov(zoom):
        return 2 * np.degrees(np.arctan(np.tan(np.radians(35)) / zoom))

    pose, point, setup = (0, 0, 80, 0, -90, 0), (5, 11), Setup(fov_deg=70)
    pixel = pixels_of([point], *pose, fov(4))
    digital = fix_of(*pose, None)._replace(zoom=4)
    optical = fix_of(*pose, 2 * np.degrees(np.arctan(1 / 4)))  # of a lens whose widest is 90°
    assert miss_m(placed(digital, pixel, setup)[0], point) < 0.01
    assert miss_m(placed(optical, pixel, setup, widest_deg=90)[0], point) < 0.01
    (unsure,) = placed(fix_of(*pose, fov(4)), pixel, setup, widest_deg=fov(4))  # zoomed all along
    assert 30 < miss_m(unsure, point) < unsure.error_m


def test_a_camera_that_is_fixed_to_a_banking_wing():
    airframe, point = (40, 5, 20), (30, -25)
    turn = Rotation.from_euler("ZYX", [airframe, (0, -70, 0)], degrees=True)
    pixel = pixels_of([point], 0, 0, 50, *(turn[0] * turn[1]).as_euler("ZYX", degrees=True))
    fix = fix_of(0, 0, 50, None, None, None)._replace(airframe=airframe)
    assert miss_m(placed(fix, pixel, Setup(pitch_deg=-70, mount="airframe"))[0], point) < 0.01
    with pytest.raises(InputError, match="needs --pitch"):
        Setup(mount="airframe")


@pytest.mark.parametrize("pitch", [-90, -45, -20])
@pytest.mark.parametrize("cliff_m", [0, 10, 30])
def test_the_radius_covers_a_take_off_height_that_was_not_given(pitch, cliff_m, tmp_path):
    pose = 0, 0, 40 + cliff_m, 0, pitch, 0, 71.6
    point = pose[2] / np.tan(np.radians(-pitch)), 20
    photo = write_photo(tmp_path / "a.jpg", fix_of(0, 0, 40, 0, pitch))
    ((x, y),) = pixels_of([point], *pose)
    assumed, given = locate(photo, x, y), locate(photo, x, y, Setup(takeoff_m=cliff_m))
    assert miss_m(assumed, point) < assumed.error_m and miss_m(given, point) < 0.1


@pytest.mark.parametrize(("laser_m", "widened"), [(140, False), (30, True)])
def test_a_laser_gives_the_height_unless_it_hit_something_high(laser_m, widened):
    fix = fix_of(0, 0, 40, 0, -30)._replace(takeoff_m=None, laser_m=laser_m)
    (position,) = placed(fix, (960, 540))
    assert miss_m(position, (laser_m * np.cos(np.radians(30)), 0)) < 0.01
    assert position.error_m > miss_m(position, (69.3, 0)) if widened else position.error_m < 20


def test_a_gimbal_of_zeros_is_unknown_and_follows_the_airframe(tmp_path):
    zeros = {"GimbalRollDegree": 0, "FlightYawDegree": 180, "FlightPitchDegree": 1}
    photo = write_photo(tmp_path / "a.jpg", fix_of(0, 0, 80, 0, 0), FlightRollDegree=0, **zeros)
    ((x, y),) = pixels_of([(25, -20)], 0, 0, 80, 180, -90, 0, 71.6)
    with pytest.raises(InputError, match="no pitch; give --pitch"):
        locate(photo, x, y)
    told, followed = (locate(photo, x, y, Setup(None, -90, yaw, None, 0)) for yaw in (180, None))
    assert miss_m(told, (25, -20)) < 0.1 > miss_m(followed, (25, -20))
    assert followed.error_m > 1.2 * told.error_m


def test_a_photo_in_the_south_and_west(tmp_path):
    pose = 0, 0, 50, 300, -40, 0, 2 * np.degrees(np.arctan(34.6 / 48))
    photo, ((x, y),) = write_photo(tmp_path / "a.jpg", fix_of(*pose)), pixels_of([(40, -45)], *pose)
    position = locate(photo, x, y, Setup(takeoff_m=0))
    assert miss_m(position, (40, -45)) < 0.05 and 5 < position.error_m < 15
    assert miss_m(locate(photo, x, y, Setup(takeoff_m=50)), (80, -90)) < 0.1


@pytest.mark.parametrize(
    ("change", "y", "cause"),
    [
        ({"pitch_deg": -4}, 540, "horizon"),
        ({"pitch_deg": -10}, 0, "horizon"),
        ({"yaw_deg": None, "height_m": None}, 540, "has no height, heading"),
        ({"latitude": 0, "longitude": 0}, 540, "has no position"),
        ({"height_m": -3}, 540, "under 1 m above the water"),
        ({}, 2000, "outside"),
    ],
)
def test_nothing_is_guessed(change, y, cause, tmp_path):
    photo = write_photo(tmp_path / "a.jpg", fix_of(0, 0, 50, 0, -45)._replace(**change))
    with pytest.raises(InputError, match=cause):
        locate(photo, 960, y)


def test_degrees_and_minutes():
    assert degrees_and_minutes(-33.9999999, 7.1625) == "34°00.000'S 007°09.750'E"


def test_neighbouring_dji_photos_agree_within_2_m(real):
    photos = sorted(real("dji_photos").glob("*.JPG"))
    assert feature_gap_m(*photos[:2]) < 2 and feature_gap_m(*photos[1:3]) < 2
