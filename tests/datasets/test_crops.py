import cv2
import numpy as np
import pytest

from maritime_detr.datasets import CropDataset, crop_dataset
from maritime_detr.datasets.crops import Cropper
from maritime_detr.datasets.pool import FramePool, Scene
from maritime_detr.datasets.synthetic import write_scenes


def frame_with(box):
    image = np.zeros((900, 1200, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    return Scene(image, np.array([box], float), np.array([3]))


@pytest.mark.parametrize(
    "box", [(500, 400, 520, 430), (0, 0, 14, 12), (1180, 870, 1200, 900), (200, 300, 700, 500)]
)
def test_a_crops_box_is_where_its_pixels_are(box):
    cropper, whole = Cropper(flip=(0.5, 0.5), coarse=0), []
    for _ in range(60):
        image, xyxy, labels = cropper(frame_with(box), on_object=True)
        assert image.shape == (160, 160, 3)
        if len(labels):
            x, y, w, h = cv2.boundingRect((image[..., 0] > 127).astype(np.uint8))
            assert labels.tolist() == [3]
            assert np.abs(xyxy[0] - (x, y, x + w, y + h)).max() <= 1
            whole.append(xyxy[0])
    assert len(whole) > 40  # even the one that is three times as long as the crop


def test_objects_land_anywhere_in_the_crop_and_random_crops_mostly_on_water():
    frame, cropper = frame_with((500, 400, 520, 420)), Cropper(coarse=0)
    lefts = [cropper(frame, True).xyxy[0, 0] for _ in range(200)]
    assert min(lefts) < 10 and max(lefts) > 125
    assert sum(len(cropper(frame, False).labels) for _ in range(200)) < 20


def test_the_pool_keeps_to_its_limit_and_finds_the_rare_frame_with_objects():
    pool, empty = FramePool(10 / 1024), Scene(np.zeros(2**20, np.uint8), np.zeros((0, 4)), [])
    for index in range(30):
        pool.add(index, empty._replace(labels=[1]) if index == 25 else empty)
    assert [index for index in range(30) if index in pool] == list(range(20, 30))
    assert {pool.draw(np.arange(30) % 25 == 0) for _ in range(20)} == {25}
    assert pool[25].labels == [1] and pool.draw(np.arange(30) < 20) is None


def test_held_out_frames_are_never_decoded_and_the_others_once(tmp_path, monkeypatch):
    write_scenes(tmp_path, {"train": 44})
    read, decoded = crop_dataset.read_image, []
    monkeypatch.setattr(crop_dataset, "read_image", lambda path: decoded.append(path) or read(path))
    dataset = CropDataset(data_root=tmp_path, split="train", crops_per_frame=3, scale=0.5)
    crops = [crop for _ in range(2) for index in range(len(dataset)) for crop in dataset[index]]
    held_out = {str(record.path) for record in dataset.held_out_records}
    assert 2 <= len(held_out) <= 8 and len(crops) == 2 * len(decoded) * 3
    assert len(decoded) == len(set(decoded) - held_out) == 44 - len(held_out) - 2  # the gap
    assert dataset.rule((2160, 3840)) == 0.5

    write_scenes(tmp_path, {"train": 70})
    grown = CropDataset(data_root=tmp_path, split="train").held_out_records
    assert len(grown) > len(held_out) and not {str(each.path) for each in grown} & set(decoded)
