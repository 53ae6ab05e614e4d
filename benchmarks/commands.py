"""Times every command and the Python API from start to exit, on a small and a large input.

python -m benchmarks.commands DATA CHECKPOINT --out DIR

DATA holds afo/, dji_photos/ and dji_srt/, and CHECKPOINT is a trained fullres_nano_seadronessee.
The inputs are made in DIR/inputs the first time. `--only label "predict one 4K"` runs the rows
whose command and input hold one of those texts.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from maritime_detr.core.tables import as_markdown

_STEP = "--work-dir {out} --max-minutes 0.001"  # start-up and one step always happen
_LOG = "--telemetry log.csv --fps 0.25"
_API = "-c 'import glob, maritime_detr as m, maritime_detr.survey as s; {}'"
_DETECT = "-c 'import glob, maritime_detr as m; {}'"
_JUDGE = (  # calls every other contact a person, and the rest false alarms
    "-c 'import pathlib, sys; from maritime_detr.review.archive import Archive; "
    "from maritime_detr.survey.verdicts import FALSE_ALARM, PERSON; "
    "survey = Archive(pathlib.Path(sys.argv[1])); "
    '[survey.journal.add(dict(do="verdict", id=n, verdict=[PERSON, FALSE_ALARM][n % 2])) '
    "for n in list(survey.board().entries)[:500]]'"
)

ROWS = {
    ("--help", ""): "--help",
    ("check-data", "4 frames"): "check-data small",
    ("check-data", "large, as COCO"): "check-data large",
    ("check-data", "large, as YOLO"): "check-data large_yolo",
    ("train, one step", "4 frames"): f"train fullres_nano_custom --data-root small {_STEP}",
    ("train, one step", "large"): f"train fullres_nano_custom --data-root large {_STEP}",
    ("train RT-DETR, one step", "4 frames"): f"train rtdetr_r18_custom --data-root small {_STEP}",
    ("train RT-DETR, one step", "large"): f"train rtdetr_r18_custom --data-root large {_STEP}",
    ("train RT-DETR, one step", "crowds"): f"train rtdetr_r18_custom --data-root crowd {_STEP}",
    ("test", "4 frames"): "test fullres_nano_custom {pth} --data-root small --out small.json",
    ("test", "15,000 crops"): "test fullres_nano_custom {pth} --data-root large --out large.json",
    ("evaluate", "4 frames"): "evaluate small small.json",
    ("evaluate", "15,000 crops"): "evaluate large large.json",
    ("calibrate", "4 frames"): "calibrate {pth} --data-root small --split val --out {out}/a.pth",
    (
        "calibrate",
        "1,500 crops",
    ): "calibrate {pth} --data-root large --split test --out {out}/a.pth",
    ("export", "no data"): "export {pth} --out model.onnx",
    ("export", "large"): "export {pth} --out {out}/model.onnx --data-root large",
    ("predict, checkpoint", "one 4K photo"): "predict {pth} photo.jpg --out {out}",
    ("predict, checkpoint", "100 megapixels"): "predict {pth} huge.jpg --out {out}",
    ("predict", "one 4K photo"): "predict model.onnx photo.jpg --out {out}",
    ("predict", "100 megapixels"): "predict model.onnx huge.jpg --out {out}",
    ("predict", "8 crowds"): "predict model.onnx crowd/images/val --out {out}",
    ("predict", "10,000 crops"): "predict model.onnx photos --out {out}",
    ("predict", "900 frames of 1080p"): "predict model.onnx video.mp4 --out {out}",
    ("survey", "5 DJI photos"): "survey model.onnx {data}/dji_photos --out {out}",
    ("survey", "100 megapixels"): f"survey model.onnx huge.jpg --out {{out}} {_LOG}",
    ("survey", "8 crowds"): f"survey model.onnx crowd/images/val --out {{out}} {_LOG}",
    ("survey", "10,000 crops"): f"survey model.onnx photos --out {{out}} {_LOG}",
    (
        "survey",
        "900 frames of 1080p",
    ): "survey model.onnx video.mp4 --out {out} --telemetry log.csv",
    ("label", "a survey of 4 frames"): "label judged_small --out {out}",
    ("label", "500 verdicts on 1,500 crops"): "label judged_large --out {out}",
    (
        "tune, one step",
        "500 verdicts",
    ): "tune labelled --model {pth} --out {out} --max-minutes 0.001",
    ("explain", "one 4K photo"): "explain {pth} photo.jpg --out {out}",
    ("explain", "100 megapixels"): "explain {pth} huge.jpg --out {out}",
    ("compare, one step", "one run"): "compare fullres_nano_custom --data-root small "
    "--max-minutes 0.001 --out {out}",
    ("compare, one step", "six runs"): "compare fullres_nano_custom rtdetr_r18_custom "
    "--seeds 0 1 2 --data-root small --max-minutes 0.001 --out runs",
    ("gather", "one run"): "gather runs/fullres_nano_custom/seed_0 --out {out}",
    ("gather", "six runs"): "gather runs --out {out}",
    ("flops", "nano"): "flops fullres_nano_custom",
    ("flops", "the papers' three"): "flops rtdetr_r18_afo mso_detr_starnet_s1_afo sr_detr_r18_afo",
    ("benchmark", "nano"): "benchmark fullres_nano_custom",
    ("benchmark", "SR-DETR"): "benchmark sr_detr_r18_custom",
    ("Detector, checkpoint", "one 4K photo"): _DETECT.format('m.Detector("{pth}")("photo.jpg")'),
    ("Detector", "one 4K photo"): _DETECT.format('m.Detector("model.onnx")("photo.jpg")'),
    ("Detector", "1,500 crops"): _DETECT.format(
        'm.Detector("model.onnx")(glob.glob("large/images/test/*"))'
    ),
    ("locate", "one photo"): _API.format('s.locate("{data}/dji_photos/DJI_0019.JPG", 9, 9)'),
    ("read_telemetry", "8,952 subtitles"): _API.format(
        's.read_telemetry("{data}/dji_srt/set_a/mavic_2pro_new.SRT")'
    ),
    ("read_telemetry", "40,000 rows"): _API.format('s.read_telemetry("log.csv")'),
}
# What makes each file that other rows read. It runs, untimed, if the file is not there yet.
_MADE_BY = {
    "small.json": [ROWS["test", "4 frames"]],
    "large.json": [ROWS["test", "15,000 crops"]],
    "model.onnx": [ROWS["export", "no data"]],
    "runs": [ROWS["compare, one step", "six runs"]],
    "labelled": ["label judged_large --out labelled"],
    **{
        name: [f"survey model.onnx {images} --out {name} {_LOG}", f"{_JUDGE} {name}"]
        for name, images in (
            ("judged_small", "small/images/val"),
            ("judged_large", "large/images/test"),
        )
    },
}


def time_command(arguments: list[str], folder: Path, log: Path) -> tuple[float, float]:
    """Returns the seconds that a command takes, and its largest process's peak megabytes."""
    command = [sys.executable, *([] if arguments[0] == "-c" else ["-m", "maritime_detr"])]
    with log.open("w") as file:
        began = time.perf_counter()
        process = subprocess.Popen(command + arguments, cwd=folder, stdout=file, stderr=file)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{shlex.join(arguments)} failed:\n{log.read_text()[-2000:]}")
    return time.perf_counter() - began, usage.ru_maxrss / 2**10


def _run(command: str, names: dict[str, Path], folder: Path) -> tuple[float, float]:
    """Makes what the command reads and clears what it writes, and then times it."""
    inputs, reads = folder / "inputs", command.partition("--out")[0]
    for name, makers in _MADE_BY.items():
        if re.search(rf'[ "]{name}\b', reads) and not (inputs / name).exists():
            for maker in makers:
                _run(maker, names, folder)
    for stale in [names["out"], *[inputs / "runs"] * command.endswith("--out runs")]:
        shutil.rmtree(stale, ignore_errors=True)
    arguments = [each.format(**names) for each in shlex.split(command)]
    return time_command(arguments, inputs, folder / "last.log")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="the rows that hold one of these")
    args = parser.parse_args()
    chosen = [key for key in ROWS if any(part in " ".join(key) for part in args.only)]
    if not chosen:
        parser.error("--only matches no row")
    inputs, out = (args.out.resolve() / name for name in ("inputs", "outputs"))
    if not inputs.exists():
        # In a process of its own, since a child's peak memory starts from its parent's.
        making = sys.executable, "-m", "benchmarks.inputs", args.data / "afo", inputs
        subprocess.run(making, check=True)
    names = {"data": args.data.resolve(), "pth": args.checkpoint.resolve(), "out": out}
    rows: list[list[object]] = [["Command", "Input", "Time (s)", "Memory (MB)"]]
    for key in chosen:
        seconds, peak = _run(ROWS[key], names, args.out.resolve())
        rows.append([*key, f"{seconds:.1f}", f"{peak:,.0f}"])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
