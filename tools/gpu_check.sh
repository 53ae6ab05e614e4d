#!/usr/bin/env bash
# Runs the GPU tests, then the benchmarks, in about 8 minutes on one GPU. It needs no data.
set -uo pipefail
cd "$(dirname "$0")/.."
python="${PYTHON:-python}"
configs=(rtdetr_r18_seadronessee mso_detr_starnet_s1_seadronessee sr_detr_r18_seadronessee)
status=0

"$python" -m pytest -q -m gpu --show-capture=no --tb=short || status=1
"$python" -m benchmarks.train_step "${configs[@]}" || status=1
"$python" -m benchmarks.gpu_inference || status=1
exit $status
