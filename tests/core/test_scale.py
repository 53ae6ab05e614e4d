import cv2
import numpy as np
import pytest

from maritime_detr.core.resize import rescale
from maritime_detr.core.scale import ScaleRule


def fit(smallest_by_side, count=200):
    """Frames of each side, in which a tenth of the objects have that size and the rest more."""
    sizes = np.where(np.arange(count) < count // 10, 1, 3)
    frames = np.repeat([*smallest_by_side], count)
    objects = np.concatenate([small * sizes for small in smallest_by_side.values()])
    return ScaleRule.fit(frames, objects, np.zeros(len(frames)), 10)


def test_one_frame_size_gives_the_scale_that_keeps_its_small_objects():
    assert fit({2000: 40})((2000, 2000)) == pytest.approx(0.25)
    assert fit({500: 6})((500, 500)) == pytest.approx(10 / 6)
    assert fit({500: 1})((500, 500)) == 2
    assert fit({500: 9.5})((500, 500)) == 1


def test_the_rule_follows_the_frame_and_leaves_no_size_too_small():
    sizes = {1000: 20, 2000: 25, 4000: 30}
    rule = fit(sizes)
    kept = [small * rule((side, side)) for side, small in sizes.items()]
    assert min(kept) == pytest.approx(10) and max(kept) < 10.5
    assert rule((2000, 2000)) > rule((3000, 3000)) > rule((4000, 4000))


def test_it_errs_towards_larger_objects():
    rule = fit({1000: 20, 4000: 80})
    assert rule((4000, 4000)) == pytest.approx(0.25)  # the labels alone would allow half that
    assert rule((10000, 10000)) == pytest.approx(0.25)
    assert rule((800, 800)) == pytest.approx(0.5 * 1000 / 800)
    assert rule((50, 50)) == 1


def test_a_stray_box_does_not_set_the_scale():
    frames, objects = np.array([2000] * 50 + [700]), np.array([1] + [40] * 49 + [2])
    assert ScaleRule.fit(frames, objects, np.zeros(51), 10)((2000, 2000)) == pytest.approx(0.25)


@pytest.mark.parametrize("side", [1000, 3000])
def test_a_few_swimmers_among_many_boats_set_it(side):
    frames, objects = np.repeat([1000, side], [5000, 5]), np.repeat([200, 20], [5000, 5])
    assert ScaleRule.fit(frames, objects, objects < 100, 10)((side, side)) == pytest.approx(0.5)


@pytest.mark.parametrize("scale", [0.1, 0.25, 0.37, 0.5])
def test_shrinking_skips_no_pixel(scale):
    image = cv2.GaussianBlur(np.random.randint(0, 256, (400, 600, 3), np.uint8), (0, 0), 0.5)
    small = rescale(image, scale)
    exact = cv2.resize(image, small.shape[1::-1], interpolation=cv2.INTER_AREA)
    skipping = cv2.resize(image, small.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    assert small.shape[:2] == (round(400 * scale), round(600 * scale))
    assert cv2.absdiff(small, exact).mean() < cv2.absdiff(skipping, exact).mean() / 3
