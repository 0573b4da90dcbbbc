#!/usr/bin/env bash
# The roles of docs/operations.md can do what that page says, and no more.
set -euo pipefail
. test/include/tap.sh
export PGOPTIONS='-c client_min_messages=error'

page_sql docs/operations.md | sql >/dev/null
sql -c 'CREATE ROLE stranger LOGIN' -c 'GRANT USAGE ON SCHEMA site TO stranger' -c 'CREATE SCHEMA AUTHORIZATION stranger'

# The roles for which a statement gives true. Each attempt is undone.
allowed() {
    local role
    for role in keeper analyst dashboard on_call stranger; do
        [ "$(sql -U "$role" -c BEGIN -c "$1" -c ROLLBACK 2>/dev/null)" != t ] || echo "$role"
    done | xargs
}

only() {
    check "only $1: $2" "$1" "$(allowed "$2")"
}

for role in postgres dba analyst; do
    sql -U "$role" -c 'CALL rasfp.run_retention()' -c 'CALL rasfp.run_monitors()'
done
check "no other role's run takes the owner's jobs" '0|0' \
    "$(sql -c 'SELECT (SELECT count(*) FROM site.events_archive), count(*) FROM rasfp.alerts')"
sql -U dba -c 'SET ROLE keeper' -c 'CALL rasfp.run_retention()' -c 'CALL rasfp.run_monitors()'
check "the DBA's does, as the owner" '0|t' \
    "$(sql -c 'SELECT (SELECT count(*) FROM site.events), count(*) > 0 FROM rasfp.alerts')"
alert=$(sql -c 'SELECT id FROM rasfp.alerts LIMIT 1')
silence=$(sql -U keeper -c "SELECT rasfp.add_silence('daily', 'R00', 'infinity')")

for from in site.events_history site.events_archived rasfp.models "rasfp.incidents('site.events')" \
    "rasfp.predict('site.daily', 'site.events', '2025-06-29')" "rasfp.risk('site.daily', 'site.events', '2025-06-29')" \
    "rasfp.report('site.events', since => '2025-06-20')"; do
    only 'keeper analyst' "SELECT count(*) > 0 FROM $from"
done
only 'keeper analyst' "SELECT version = 1 FROM rasfp.train_predictor('mine', 'site.events', 'recent_failure')"

for from in rasfp.monitors rasfp.monitor_log rasfp.alerts rasfp.silences rasfp.retention_policies rasfp.retention_log \
    "rasfp.monitor_scores('site.daily')" "rasfp.drain_list('site.daily', '{n1}')"; do
    only 'keeper dashboard on_call' "SELECT count(*) > 0 FROM $from"
done
only 'keeper dashboard on_call' 'SELECT count(*) = 2 AND bool_and(healthy) FROM rasfp.status'

only 'keeper on_call' "SELECT rasfp.acknowledge_alert('$alert')"
for call in "add_silence('site.daily', '', 'infinity')" "end_silence('$silence')"; do
    only 'keeper on_call' "SELECT count(*) = 1 FROM rasfp.$call"
done

for from in site.events_archive site.rasfp_monitor_states "rasfp.alert_accuracy('site.daily')" \
    "rasfp.import_model('site.daily', rasfp.model('site.daily'))" "rasfp.rollback_model('site.daily', 1)" \
    "rasfp.drop_model('site.daily')" "rasfp.add_monitor('site.daily', 'site.daily', 'site.events')" \
    "rasfp.pause_monitor('site.daily')" "rasfp.remove_monitor('site.daily')" \
    "rasfp.add_retention_policy('site.events', '1 hour')" "rasfp.pause_retention('site.events')" \
    "rasfp.restore_rows('site.events', '2025-06-29')" "rasfp.remove_retention_policy('site.events', 'drop')"; do
    only keeper "SELECT count(*) > 0 FROM $from"
done

# An analyst's own monitor, on the site's table and model.
sql -U analyst -c "SELECT rasfp.add_monitor('mine', 'site.daily', 'site.events', since => '2025-06-25')" \
    -c 'CALL rasfp.run_monitors()' >/dev/null
only analyst "SELECT count(*) > 0 FROM rasfp.alerts WHERE owner = 'analyst'"
own_run() {
    sql -U analyst -c 'CALL rasfp.run_monitors()' 2>&1 | grep -c "ERROR:.*$1"
}
sql -c 'REVOKE SELECT ON site.rasfp_models FROM analyst'
check "its job stops when the model is no longer shared" 1 "$(own_run 'no model')"
sql -U keeper >/dev/null <<'SQL'
GRANT SELECT ON rasfp_models TO analyst;
SELECT rasfp.remove_retention_policy('events', 'restore');
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY one_row ON events USING (location ^@ 'R0');
SQL
check "or when row security would hide rows from it" 1 "$(own_run 'site.events')"
incidents="SELECT count(*), md5(string_agg(i::text, '')) FROM rasfp.incidents"
check "a workflow sees just the rows that row security shows" "$(sql -U analyst -c "$incidents('site.events') AS i")" \
    "$(sql -c "CREATE VIEW shown AS SELECT * FROM site.events WHERE location ^@ 'R0'" -c "$incidents('shown') AS i")"
finish
