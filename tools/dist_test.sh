#!/usr/bin/env bash
# Usage: dist_test.sh CONFIG CHECKPOINT PROCESSES [test.py's options]
# On several machines, also set NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 CONFIG CHECKPOINT PROCESSES [options]" >&2; exit 2; }
exec "$(dirname "$0")/launch.sh" "$3" test "$1" "$2" "${@:4}"
