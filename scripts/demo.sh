#!/usr/bin/env bash
# Runs scripts/demo.sql on a throw-away server or, after "make demo LOG=file", the demo on that log.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -z "${RASFP_DEMO_LOG:-}" ]; then
    exec scripts/with-server.sh psql -Xq -v ON_ERROR_STOP=1 -P pager=off -f scripts/demo.sql
fi
if [ ! -f "$RASFP_DEMO_LOG" ] || [ ! -r "$RASFP_DEMO_LOG" ]; then
    printf 'LOG is not a file that can be read: %s\n' "$RASFP_DEMO_LOG" >&2
    exit 1
fi
exec scripts/with-server.sh scripts/demo/own_log.sh
