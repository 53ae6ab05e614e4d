#!/usr/bin/env bash
# Usage: dist_train.sh CONFIG PROCESSES [train.py's options]
# On several machines, also set NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG PROCESSES [options]" >&2; exit 2; }
exec "$(dirname "$0")/launch.sh" "$2" train "$1" "${@:3}"
