#!/usr/bin/env bash
# The manual's role, materialized view and pg_cron job, as they stand there.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

if [ ! -f "$("$PG_CONFIG" --sharedir)/extension/pg_cron.control" ]; then
    printf '%s\n' 'ok # skip this server has no pg_cron' 1..1
    exit
fi
page=docs/dashboards.md

start_server "shared_preload_libraries = pg_cron" "cron.use_background_workers = on"
sql -c 'CREATE EXTENSION rasfp' -c 'CREATE EXTENSION pg_cron' -c 'CREATE ROLE keeper LOGIN' \
    -c 'GRANT USAGE ON SCHEMA cron TO keeper' -c 'GRANT CREATE ON SCHEMA public TO keeper'
page_sql "$page" | sql -U keeper >/dev/null
grep -E '^(CREATE ROLE|GRANT|ALTER ROLE) ' "$page" | sql
sql -c 'REVOKE SELECT ON events FROM grafana'

panel="SELECT sum(value) FROM hourly_events WHERE time <= now()"
before=$(sql -U grafana -c "$panel")
sql -U keeper -c "INSERT INTO events (ts, category) SELECT now() - interval '1 s', 'new' FROM generate_series(1, 7)"

# A job for the server's start spares the wait for a whole minute.
grep '^SELECT cron.schedule' "$page" | sed "s|'\*/10 \* \* \* \*'|'@reboot'|" | sql -U keeper >/dev/null
server_ctl restart
wait_for "SELECT count(*) > 0 FROM cron.job_run_details WHERE end_time IS NOT NULL"
check "pg_cron refreshes the view" succeeded "$(sql -c 'SELECT status FROM cron.job_run_details')"
check "a viewer with no right to the log sees its new rows" $((before + 7)) "$(sql -U grafana -c "$panel")"

# The reader's lock would make a plain refresh time out.
refresh=$(sql -c 'SELECT command FROM cron.job')
check "a refresh does not wait for a reader" refreshed "$(sql -U grafana <<SQL | tail -1
BEGIN;
$panel;
\! psql -XqAt -U keeper -v ON_ERROR_STOP=1 -c "SET lock_timeout = '5 s'" -c "$refresh" -c "SELECT 'refreshed'"
SQL
)"

page_sql docs/operations.md 'pgsql cron' | sql -U keeper >/dev/null
check "the jobs of docs/operations.md are scheduled" "run_monitors run_retention run_retraining" \
    "$(sql -c "SELECT string_agg(call, ' ' ORDER BY call) FROM cron.job, substring(command FROM 'CALL rasfp.(\\w+)') AS call")"
finish
