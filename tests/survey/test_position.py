import numpy as np
import pytest

from benchmarks.survey_checks import feature_gap_m
from maritime_detr import InputError
from maritime_detr.survey import Errors, Setup, locate
from maritime_detr.survey.camera import Camera
from maritime_detr.survey.position import positions
from maritime_detr.survey.render import degrees_and_minutes
from tests.flights import SIZE_HW, boxes_at, fix_of, fly, miss_m, pixels_of, write_photo


@pytest.mark.parametrize(
    "pose", [(5, -9, 60, 200, -90, 0), (0, 0, 30, 37, -25, 8), (9, 9, 80, -100, -60, 180)]
)
def test_projection_is_the_inverse_of_an_independent_camera(pose):
    points = np.random.uniform(-150, 150, (400, 2))
    pixels = pixels_of(points, *pose) @ [1, 1j]
    points, pixels = points[np.isfinite(pixels)], pixels[np.isfinite(pixels)]
    camera = Camera.of(fix_of(*pose), SIZE_HW, Errors())
    assert len(points) > 10 and camera.to_pixels(camera.to_water(pixels)) == pytest.approx(pixels)
    assert max(map(miss_m, positions(camera, pixels), points)) < 0.01


@pytest.mark.parametrize("pitch", [-90, -45, -20])
def test_the_stated_radius_holds_90_to_99_of_100_true_positions(pitch, tmp_path):
    """Each flight passes one swimmer. Most of each sensor's error stays, and the rest is noise."""
    rng, errors, inside = np.random.default_rng(0), Errors(), []
    spread = np.array([errors.gps_m, errors.gps_m, errors.height_m, errors.yaw_deg, 1, 1, 1.9])
    for flight in range(150):
        height, yaw, bias = rng.uniform(30, 100), rng.uniform(0, 360), 0.9 * rng.normal(0, spread)
        ahead, lag_s = (
            np.array([np.cos(np.radians(yaw)), np.sin(np.radians(yaw))]),
            rng.normal(0, 0.3),
        )
        swimmer = ahead * (10 + height / np.tan(np.radians(-pitch))) + rng.normal(0, height / 12, 2)
        frames = []
        for time_s in np.arange(6) / 2:
            true, told = (
                (*ahead * 5 * t, height, yaw, pitch, 0, 70) for t in (time_s, time_s + lag_s)
            )
            noisy = told + bias + 0.44 * rng.normal(0, spread)
            frames.append((time_s, boxes_at(pixels_of([swimmer], *true)), fix_of(*noisy)))
        for contact in fly(tmp_path / str(flight), frames).contacts:
            position = contact.located.position
            inside.append(miss_m(position, swimmer) <= position.error_m)
    print(f"{np.mean(inside):.3f} of {len(inside)}")
    assert 140 <= len(inside) <= 152 and 0.9 <= np.mean(inside) <= 0.99


def test_a_photo_in_the_south_and_west(tmp_path):
    pose = 0, 0, 50, 300, -40, 0, 2 * np.degrees(np.arctan(34.6 / 48))
    photo, ((x, y),) = write_photo(tmp_path / "a.jpg", fix_of(*pose)), pixels_of([(40, -45)], *pose)
    position = locate(photo, x, y)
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
