#!/usr/bin/env bash
# The five real tasks run from \copy to backtest. Their scores are for the benchmark to report.
set -euo pipefail
. test/include/tap.sh

if [ ! -f "${RASFP_DATA:-}/lanl/events.csv.gz" ] || [ ! -f "$RASFP_DATA/mira/fatal_events.csv.gz" ]; then
    printf '%s\n' 'ok # skip RASFP_DATA has no LANL and Mira logs' 1..1
    exit
fi
sql -f bench/real_tasks.sql
check "each task has its known number of incidents" "183 924 340 93 17" "$(sql -c "
    SELECT string_agg(incidents::text, ' ' ORDER BY number) FROM scores WHERE NOT is_baseline")"
check "each model beats alarming all the time" 5 "$(sql -c "
    SELECT count(*) FROM scores AS model JOIN scores AS baseline USING (task)
    WHERE NOT model.is_baseline AND baseline.method = 'always' AND model.f1 > baseline.f1")"
finish
