#!/usr/bin/env bash
# Runs scripts/demo.sql on a throw-away server or, after "make demo LOG=file", the demo on that log.
# Either leaves a report.
set -euo pipefail
cd "$(dirname "$0")/.."

report=build/report.html

if [ -z "${RASFP_DEMO_LOG:-}" ]; then
    demo=(psql -Xq -v ON_ERROR_STOP=1 -v report="$report" -P pager=off -f scripts/demo.sql)
elif [ -f "$RASFP_DEMO_LOG" ] && [ -r "$RASFP_DEMO_LOG" ]; then
    demo=(scripts/demo/own_log.sh "$report")
else
    printf 'LOG is not a file that can be read: %s\n' "$RASFP_DEMO_LOG" >&2
    exit 1
fi
rm -f "$report"
scripts/with-server.sh "${demo[@]}"
printf '\nOpen the report in a browser: %s\n' "$PWD/$report"
