#!/usr/bin/env bash
# What other sessions, and the log, see of runs that are cut short, fail, or pass an older snapshot.
set -euo pipefail
. test/include/tap.sh
export PGOPTIONS='-c client_min_messages=error'

sql -c 'DROP EXTENSION rasfp' -f test/include/busy.sql -c 'CALL add_rows(10)'
run() {
    sql -c 'CALL rasfp.run_retention()'
}

# The row lock stops the run after its first step.
sql <<'SQL' >/dev/null
BEGIN;
SELECT FROM t FOR UPDATE;
\! psql -Xq -c "CALL rasfp.run_retention('t')" 2>/dev/null &
DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP; END $$;
SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE NOT granted;
SQL
check "the log shows a run that was cut short" "$(sql -c 'SELECT status FROM rasfp.retention_log')" interrupted
run

# Two runs, the second of which would truncate the emptied partition, under an older snapshot.
sql -c 'CALL add_rows(1000)'
check "an older snapshot sees each row once" "$(
    sql <<'SQL'
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT FROM ledger LIMIT 0;
\! psql -Xq -c 'CALL rasfp.run_retention()' -c 'CALL rasfp.run_retention()'
SELECT agrees(), count(*) FROM t;
SQL
)" 't|1000'

sql <<'SQL'
CALL add_rows(10);
CREATE TABLE broken AS SELECT timestamptz '2020-01-01' AS ts;
DO $$ BEGIN PERFORM rasfp.add_retention_policy('broken', '1 day'); END $$;
ALTER TABLE broken_archive ADD CONSTRAINT no_room CHECK (false);
SQL
check "a failing policy fails the call" \
    "$(PGOPTIONS='-c client_min_messages=error -c default_transaction_isolation=serializable' run 2>&1 | grep -c 'ERROR:  retention failed for public.broken')" 1
check "keeps its rows, and stops no other" "$(sql -c 'SELECT (SELECT count(*) FROM broken), count(*) FROM t')" '1|0'
check "and is logged" "$(sql -c "SELECT status, error ~ 'no_room' FROM rasfp.retention_log WHERE relation ~ 'broken'")" 'failed|t'
finish
