#!/usr/bin/env bash
# Usage: launch.sh PROCESSES COMMAND [options]. Starts a maritime-detr command under torchrun.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    --nproc-per-node="$1" -m maritime_detr "${@:2}" --launcher pytorch
