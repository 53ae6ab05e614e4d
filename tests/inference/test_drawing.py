import cv2
import numpy as np

from maritime_detr import Detections
from maritime_detr.inference.drawing import draw_detections


def test_small_neighbours_in_a_4k_frame_stay_uncovered_with_labels_apart():
    boxes = np.array([[2000 + 40 * i, 1000, 2010 + 40 * i, 1010] for i in range(3)])
    found = Detections(boxes.astype(float), np.full(3, 0.9), np.arange(3), ("swimmer",) * 3)
    frame = np.full((2160, 3840, 3), 77, np.uint8)
    drawn = draw_detections(frame, found)
    assert (frame == 77).all()
    for left, top, right, bottom in boxes:
        assert (drawn[top:bottom, left:right] == 77).all()
    colours = {tuple(drawn[1005, left - 7]) for left in boxes[:, 0]}
    assert len(colours) == 3
    areas = [cv2.countNonZero(cv2.inRange(drawn, np.array(c), np.array(c))) for c in colours]
    assert min(areas) > 3000 and min(areas) > 0.9 * max(areas)  # no label hides another
