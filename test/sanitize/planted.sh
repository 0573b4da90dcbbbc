#!/usr/bin/env bash
# Commits each fault of planted.c, and fails unless a report appears in the folder given.
set -euo pipefail
. test/include/tap.sh

reports=$1
sql -c "CREATE FUNCTION planted_fault(text) RETURNS integer LANGUAGE c AS 'rasfp'"
sql -c "SELECT planted_fault('none')" >/dev/null
for fault in overrun underrun 'past an argument' 'use after free' cast; do
    sql -c "SELECT planted_fault('$fault')" >/dev/null 2>&1 || true
    grep -qs 'in planted_fault' "$reports"/report.* || { echo "not reported: $fault" && exit 1; }
    rm "$reports"/report.*
    wait_for 'SELECT true'
done
echo "The sanitizers reported each planted fault."
