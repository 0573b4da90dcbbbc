#!/usr/bin/env bash
# pg_cron really runs the job that schedule_retention makes. It starts jobs on the minute.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

check "without pg_cron, the error shows the command" \
    "$(sql -c 'SELECT rasfp.schedule_retention()' 2>&1 | grep -c 'schedule_in_database.*CALL rasfp.run_retention')" 1
if [ ! -f "$("$PG_CONFIG" --sharedir)/extension/pg_cron.control" ]; then
    echo "ok - # skip this server has no pg_cron"
    echo 1..2
    exit
fi

# With background workers, jobs need no connection.
start_server "shared_preload_libraries = pg_cron" "cron.use_background_workers = on"
sql >/dev/null <<'SQL'
CREATE EXTENSION rasfp;
CREATE EXTENSION pg_cron;
CREATE ROLE keeper LOGIN;
CREATE ROLE unlucky LOGIN;
GRANT USAGE ON SCHEMA cron TO keeper, unlucky;
CREATE SCHEMA AUTHORIZATION keeper;
CREATE SCHEMA AUTHORIZATION unlucky;
SQL
for role in keeper unlucky; do
    sql -U "$role" >/dev/null <<'SQL'
CREATE TABLE t AS SELECT now() - i * interval '1 day' AS ts FROM generate_series(0, 99) AS i;
SELECT rasfp.add_retention_policy('t', '1 hour');
SELECT rasfp.schedule_retention(), rasfp.schedule_retention('* * * * *');
SQL
done
sql -c 'ALTER TABLE unlucky.t_archive ADD CHECK (false)'
check "scheduling again replaces a role's job" "$(sql -c 'SELECT count(*) FROM cron.job')" 2
wait_for "SELECT count(DISTINCT username) = 2 FROM cron.job_run_details WHERE end_time IS NOT NULL"
check "the job archives its role's rows" \
    "$(sql -U keeper -c 'SELECT (SELECT count(*) FROM t), count(*) FROM t_history')" '1|100'
check "pg_cron sees which job failed" \
    "$(sql -c 'SELECT DISTINCT username, status FROM cron.job_run_details WHERE end_time IS NOT NULL ORDER BY 1' | xargs)" \
    'keeper|succeeded unlucky|failed'
finish
