#!/usr/bin/env bash
# A log and telemetry are replayed into a server whose monitors only pg_cron runs. The server is
# stopped in the middle of a batch, once cleanly and once not. The alerts must be a batch run's.
#
# pg_cron 1.4 starts jobs on the minute, which retention_cron.sh waits for. "@reboot" starts one at
# each start of the server, with no wait.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

if [ ! -f "$("$PG_CONFIG" --sharedir)/extension/pg_cron.control" ]; then
    echo "ok - # skip this server has no pg_cron"
    echo 1..1
    exit
fi

start_server "shared_preload_libraries = pg_cron" "cron.use_background_workers = on"
sql >/dev/null <<'SQL'
CREATE EXTENSION rasfp;
CREATE EXTENSION pg_cron;
CREATE ROLE watcher LOGIN;
GRANT USAGE ON SCHEMA cron TO watcher;
CREATE SCHEMA AUTHORIZATION watcher;
SQL
export PGUSER=watcher
sql -f test/include/small_log.sql -f test/include/batch_alerts.sql -f - >/dev/null <<'SQL'
CREATE TABLE readings AS
SELECT * FROM rasfp.simulate_telemetry(3, start => '2025-02-02', duration => '28 days', step => '5 min', faults => 12, healthy => '8 days');
CREATE TABLE events AS SELECT * FROM log WHERE ts < '2025-02-10';
CREATE TABLE sensors AS SELECT * FROM readings WHERE ts < '2025-02-10';
CREATE INDEX ON events (ts);
CREATE INDEX ON sensors (ts);
CREATE PROCEDURE feed(since timestamptz, until timestamptz) BEGIN ATOMIC
    INSERT INTO events SELECT * FROM log WHERE ts >= since AND ts < until;
    INSERT INTO sensors SELECT * FROM readings WHERE ts >= since AND ts < until;
END;
SELECT train('racks', 'boosting', per => 'rack', events => 'events'), rasfp.train_detector('nodes', 'sensors');
SELECT rasfp.add_monitor('racks', 'racks', 'events'), rasfp.add_monitor('nodes', 'nodes', 'sensors');
SELECT rasfp.schedule_monitors('@reboot');

-- A batch that passes its monitor's time in "trap" hangs, with its scores written but not committed.
CREATE TABLE trap (name text, ts timestamptz);
CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM pg_sleep(600) FROM watcher.trap WHERE name = NEW.name AND ts < NEW.settled_until; RETURN NEW; END $$;
CREATE TRIGGER hang BEFORE UPDATE ON rasfp_monitors FOR EACH ROW EXECUTE FUNCTION hang();
SQL

hangs="SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')"
scored="SELECT string_agg(DISTINCT settled_until::date::text, ' ') FROM rasfp.monitors"

sql -c "CALL feed('2025-02-10', '2025-02-19')" -c "INSERT INTO trap VALUES ('racks', '2025-02-18')"
server_ctl restart --mode fast
wait_for "$hangs"
check "pg_cron's run has committed its first batches" "$(sql -c "SELECT settled_until BETWEEN '2025-02-16' AND '2025-02-18' FROM rasfp.monitors WHERE name = 'racks'")" t
sql -c 'CREATE TABLE early AS SELECT id FROM rasfp.alerts' -c "CALL feed('2025-02-19', '2025-02-26')" -c "UPDATE trap SET name = 'nodes', ts = '2025-02-25'"
server_ctl restart --mode fast
wait_for "$hangs"
sql -c "CALL feed('2025-02-26', 'infinity')" -c 'DELETE FROM trap'
server_ctl restart --mode immediate
wait_for "SELECT EXISTS (SELECT FROM cron.job_run_details WHERE status = 'succeeded')"

check "it has reached the end" "$(sql -c "$scored")" 2025-03-01
for monitor in racks nodes; do
    check "$monitor: the alerts are the batch run's, each once" \
        "$(sql -c "SELECT wrong_alerts('$monitor'), count(*) >= 10 FROM raised_alerts('$monitor')")" '0|t'
done
check "those from before the restarts are the same alerts" \
    "$(sql -c 'SELECT count(*) > 0, count(*) = count(a.id) FROM early LEFT JOIN rasfp.alerts AS a USING (id)')" 't|t'
check "the status is good" "$(sql -c 'SELECT DISTINCT state FROM rasfp.status')" ok
finish
