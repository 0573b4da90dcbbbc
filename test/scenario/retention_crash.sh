#!/usr/bin/env bash
# No row is lost or doubled by writers, a second run, a cancel or kill -9. ROUNDS sets the length.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

start_server "rasfp.memory_limit = 4MB" "client_min_messages = error" "restart_after_crash = on"
RANDOM=1

# A writer changes the table and a ledger in one statement, so the two must always agree.
sql <<'SQL'
CREATE EXTENSION rasfp;
CREATE TABLE t (id bigserial, ts timestamptz, node text, value float8) PARTITION BY RANGE (ts);
CREATE TABLE t_old PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2020-01-15');
CREATE TABLE t_rest PARTITION OF t DEFAULT;
CREATE TABLE ledger (rows bigint, digest numeric);
CREATE FUNCTION digest(id bigint, ts timestamptz, value float8) RETURNS numeric
RETURN hashfloat8extended(value, timestamp_hash_extended(ts AT TIME ZONE 'UTC', id));
CREATE PROCEDURE add_rows(count integer) BEGIN ATOMIC
    WITH new AS (INSERT INTO t (ts, node, value)
                 SELECT timestamptz '2020-01-01' + random() * interval '30 days', 'n' || i % 9, random()
                 FROM generate_series(1, count) AS i RETURNING *)
    INSERT INTO ledger SELECT count(*), sum(digest(id, ts, value)) FROM new;
END;
CREATE PROCEDURE change_row() BEGIN ATOMIC
    WITH changed AS (UPDATE t SET value = -value WHERE id = (SELECT max(id) FROM t) RETURNING *)
    INSERT INTO ledger SELECT 0, sum(digest(id, ts, value) - digest(id, ts, -value)) FROM changed;
END;
DO $$ BEGIN PERFORM rasfp.add_retention_policy('t', '1 day'); END $$;
CREATE FUNCTION agrees() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT (count(*), sum(digest(id, ts, value))) = (SELECT sum(rows), sum(digest) FROM ledger) FROM t_history
$$;
SQL

write() {
    for _ in {1..150}; do echo 'CALL add_rows(5); CALL change_row();'; done | sql
}

run() {
    PGAPPNAME=victim sql -c 'CALL rasfp.run_retention()'
}

busy_run="SELECT pid FROM rasfp_retention_log JOIN pg_stat_activity USING (pid)
          WHERE status = 'running' AND rows > 0 AND started > backend_start LIMIT 1"

# Sends a signal to a backend of this server that is in the middle of a run.
disturb() {
    local signal=$1 victim=
    sql -c 'CALL add_rows(60000)'
    write >/dev/null 2>&1 &
    run >/dev/null 2>&1 &
    run >/dev/null 2>&1 &
    wait_for "SELECT EXISTS ($busy_run) OR NOT EXISTS (SELECT FROM t OFFSET 2000)"
    sql -c 'SELECT agrees()' >"$SERVER_HOME/meanwhile" 2>/dev/null &
    sleep "0.0$((RANDOM % 5))"
    victim=$(sql -c "$busy_run")
    if [ -n "$victim" ] && kill "-$signal" "$victim" 2>/dev/null; then
        hits=$((hits + 1))
    fi
    wait
    wait_for 'SELECT true'
    # A crash may have ended the reader too.
    [ "$(sql -c 'SELECT agrees()')" = t ] && ! grep -q f "$SERVER_HOME/meanwhile" ||
        disagreements=$((disagreements + 1))
}

for signal in INT KILL; do
    hits=0 disagreements=0
    for ((round = 0; hits < ${ROUNDS:-3} && round < 5 * ${ROUNDS:-3}; round++)); do
        disturb "$signal"
    done
    check "SIG$signal met runs at work" "$hits" "${ROUNDS:-3}"
    check "the history agreed with the ledger, during them and after" "$disagreements" 0
done
check "the log shows them as interrupted" \
    "$(sql -c "SELECT count(*) >= 3 FROM rasfp.retention_log WHERE status = 'interrupted'")" t
run
check "the next run finishes the work" "$(sql -c 'SELECT agrees(), count(*) FROM t')" 't|0'
check "and the log counts each row once" \
    "$(sql -c 'SELECT sum(rows) = (SELECT sum(rows) FROM ledger) FROM rasfp.retention_log')" t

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
    "$(PGOPTIONS='-c default_transaction_isolation=serializable' run 2>&1 | grep -c 'ERROR:  retention failed for public.broken')" 1
check "keeps its rows, and stops no other" "$(sql -c 'SELECT (SELECT count(*) FROM broken), count(*) FROM t')" '1|0'
check "and is logged" "$(sql -c "SELECT status, error ~ 'no_room' FROM rasfp.retention_log WHERE relation ~ 'broken'")" 'failed|t'
finish
