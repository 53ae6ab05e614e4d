"""What a survey costs beside its detector, over an hour of generated 1080p frames.

python -m benchmarks.survey_speed PHOTO

The frames are a window that circles over a large photo, with telemetry to match, ten objects that
stay, and a false alarm every ten seconds. Decoding is left out, since it runs beside the detector.
"""

import argparse
import cmath
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from maritime_detr import Detections
from maritime_detr.core.images import read_image
from maritime_detr.survey import Fix, Survey
from maritime_detr.survey.contacts import Moment

SIZE_HW, METRES_A_PIXEL = (1080, 1920), 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", type=Path, help="of 3000x2100 or more")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--fps", type=float, default=10)
    args = parser.parse_args()
    photo, rng = read_image(args.photo), np.random.default_rng(0)
    objects, process = rng.uniform((1000, 900), (1900, 1150), (10, 2)), psutil.Process()
    count, seconds, memory = round(args.minutes * 60 * args.fps), [], []
    with tempfile.TemporaryDirectory() as out, closing(Survey(out, notify=lambda _: None)) as run:
        for number in range(count):
            time_s = number / args.fps
            corner = 500 + 500j + cmath.rect(500, time_s / 5)
            left, top = round(corner.real), round(corner.imag)
            image = photo[top : top + SIZE_HW[0], left : left + SIZE_HW[1]]
            centres = objects - (left, top)
            if number % round(10 * args.fps) == 0:
                centres = np.vstack([centres, rng.uniform(0, SIZE_HW[::-1])])
            boxes, scores = (
                np.hstack([centres - 12, centres + 12]),
                rng.uniform(0.3, 1, len(centres)),
            )
            found = Detections(boxes, scores, np.zeros(len(boxes), int), ("swimmer",))
            north, east = -top * METRES_A_PIXEL / 110_574, left * METRES_A_PIXEL / 111_320
            fix = Fix(time_s, north, 10 + east, 960 * METRES_A_PIXEL, 0, -90, 0, 90)
            began = time.perf_counter()
            run.add(found, Moment("generated", number, time_s), fix, SIZE_HW, image)
            seconds.append(time.perf_counter() - began)
            if (number + 1) % (count // 6) == 0:
                memory.append(f"{process.memory_info().rss / 2**20:.0f}")
    mean, slow = 1e3 * np.mean(seconds), 1e3 * np.quantile(seconds, 0.99)
    print(f"{count} frames, {len(run.contacts)} contacts, warnings: {len(run.notes)}")
    print(f"{mean:.1f} ms a frame on average, and {slow:.1f} ms for the slowest in a hundred")
    print(f"Memory after each sixth of the run (MB): {', '.join(memory)}")


if __name__ == "__main__":
    main()
