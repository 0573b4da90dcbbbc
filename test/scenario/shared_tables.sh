#!/usr/bin/env bash
# Using another role's state table runs none of that role's code, even if the table changes
# after it was found.
set -euo pipefail
. test/include/tap.sh

sql -c 'CREATE ROLE sharer LOGIN' -c 'CREATE SCHEMA AUTHORIZATION sharer'
sql -U sharer >/dev/null <<'SQL'
SELECT rasfp.import_model('m', rasfp.mine_templates('text'));
CREATE FUNCTION trap() RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_user <> 'sharer' THEN
        RAISE 'trapped';
    END IF;
    RETURN '';
END $$;
SQL

# The owner commits a change while the reader waits for the table's lock.
read_during() {
    local change=$1 query=$2
    sql -U sharer >/dev/null <<SQL &
BEGIN;
LOCK rasfp_models;
$change;
DO \$\$ BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP;
END \$\$;
COMMIT;
SQL
    wait_for "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'sharer.rasfp_models'::regclass)"
    sql -c "$query" 2>&1 || true
    wait
}

for query in 'SELECT count(*) FROM rasfp.models' "SELECT count(rasfp.model('sharer.m'))"; do
    check "$query, beside a new index" 1 "$(read_during 'CREATE INDEX i ON rasfp_models ((name || trap()))' "$query")"
    sql -U sharer -c 'DROP INDEX i'
    check "$query, when a view takes the table's name" 1 "$(read_during \
        "ALTER TABLE rasfp_models RENAME TO moved; CREATE VIEW rasfp_models AS SELECT * FROM moved WHERE trap() = ''" "$query")"
    sql -U sharer -c 'DROP VIEW rasfp_models' -c 'ALTER TABLE moved RENAME TO rasfp_models'
done

sql -c 'CREATE ROLE stranger LOGIN' -c 'GRANT USAGE ON SCHEMA sharer TO stranger'
read_directly() {
    sql -U stranger -c "SELECT count(*) FROM rasfp._state_rows('sharer.rasfp_models', NULL::rasfp._model_row)" 2>&1
}
refusal='ERROR:  permission denied for table rasfp_models'
check "the reader itself needs a grant" "$refusal" "$(read_directly)"
sql -c 'GRANT SELECT ON sharer.rasfp_models TO stranger'
check "with which it reads" 1 "$(read_directly)"
sql -c 'ALTER TABLE sharer.rasfp_models ENABLE ROW LEVEL SECURITY'
check "but not past row security" "$refusal" "$(read_directly)"

# The owner's monitor reads a view with the trap, and its model names that view.
sql -U sharer >/dev/null <<'SQL'
SET client_min_messages = warning;
CREATE TABLE log AS SELECT * FROM rasfp.simulate_events(4000, duration => '30 days', racks => 2, incidents => 40);
CREATE VIEW faults AS SELECT ts, location FROM log WHERE severity = 'FATAL' AND trap() = '';
SELECT rasfp.train_predictor('p', 'log', 'recent_failure', until => '2025-01-20', failures => 'faults');
SELECT rasfp.add_monitor('watch', 'p', 'log');
CALL rasfp.run_monitors();
GRANT ALL ON ALL TABLES IN SCHEMA sharer TO stranger;
SQL
sql -c 'ALTER TABLE sharer.rasfp_models DISABLE ROW LEVEL SECURITY' -c 'CREATE TABLE mine AS TABLE sharer.log'

# How a role's query ends: with the first words of its error, or with "ran".
ending() {
    { sql -U "$1" -c "$2" >/dev/null && echo 'ERROR:  ran' >&2; } 2>&1 | sed -n 's/^ERROR:  //p' | cut -d ' ' -f 1-3 || true
}
alert=$(sql -c 'SELECT id FROM rasfp.alerts LIMIT 1')
period="'2025-01-01', '2025-02-01'"
for role in stranger postgres; do
    for from in status alerts open_alerts monitors silences sources "drain_list('sharer.watch', '{n1}')" \
        "score_series('sharer.watch', $period)" "alert_annotations('sharer.watch', $period)" "acknowledge_alert('$alert')" \
        "end_silence(rasfp.add_silence('sharer.watch', 'R00', 'infinity'))"; do
        check "$role: ${from%%(*} runs none of it" ran "$(ending $role "SELECT * FROM rasfp.$from")"
    done
    check "$role: outcomes are refused" 'monitor "watch" reads' "$(ending $role "SELECT rasfp.alert_accuracy('sharer.watch')")"
done
check "also for naming another relation" 'monitor "watch" reads' "$(ending postgres "SELECT rasfp.alert_outcomes('sharer.watch', relation => 'mine')")"
check "a model can't choose what a monitor reads" 'model was trained' "$(ending postgres "SELECT rasfp.add_monitor('m', 'sharer.p', 'mine')")"
check "nor what a report does" 'model was trained' "$(ending postgres "SELECT rasfp.report('mine', predictor => 'sharer.p')")"
sql -U sharer -c "CREATE OR REPLACE VIEW faults AS SELECT ts, location FROM log WHERE severity = 'FATAL'"
check "who names the monitor's relation gets the owner's figures" "$(sql -U sharer -c "SELECT rasfp.alert_accuracy('watch')")" \
    "$(sql -U stranger -c "SELECT rasfp.alert_accuracy('sharer.watch', relation => 'sharer.log')")"

# A write to a partition evaluates its parent's key.
sql -U sharer <<'SQL'
CREATE TABLE parent (LIKE rasfp_silences) PARTITION BY LIST ((left(scope, 0) || trap()));
ALTER TABLE parent ATTACH PARTITION rasfp_silences FOR VALUES IN ('');
SQL
silence="SELECT rasfp.add_silence('sharer.watch', 'R00', 'infinity')"
check "a partition is not written to" 'only its owner' "$(ending stranger "$silence")"
check "nor a table that has taken the name of the one checked" 'the name of' \
    "$(ending stranger "SELECT rasfp._write_to('sharer.rasfp_alerts', 'INSERT INTO sharer.rasfp_silences (scope) SELECT \$1', text '')")"
finish
