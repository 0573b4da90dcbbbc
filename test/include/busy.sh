# shellcheck shell=bash
# The jobs of busy.sql, and what must hold however they were disturbed. Source tap.sh first.

JOBS=(retention monitors training)
declare -A STATEMENTS=([retention]='CALL rasfp.run_retention()' [monitors]='CALL rasfp.run_monitors()'
    [training]="CALL train('again')")

# Prints the backend's id, and then any error. Retention gets its smallest batches.
run_job() {
    local limit=1GB
    [ "$1" != retention ] || limit=4MB
    sql -c "LOAD 'rasfp'" -c "SET rasfp.memory_limit = '$limit'" -c 'SELECT pg_backend_pid()' \
        -c "${STATEMENTS[$1]}" 2>&1
}

add_work() {
    sql -c 'CALL add_rows(2000)' -c 'CALL feed()' -c 'CALL feed()' -c 'CALL feed()'
}

write() {
    for _ in 1 2 3; do
        echo 'CALL feed();'
        for _ in {1..15}; do echo 'CALL add_rows(5); CALL change_row();'; done
    done | sql
}

# Lets every job finish, and compares the outcome with that of jobs that nothing disturbed.
check_outcome() {
    local job alerts
    for job in "${JOBS[@]}"; do
        run_job "$job" >/dev/null
    done
    check "the next runs archive every row, once" 't|0' "$(sql -c 'SELECT agrees(),
        (SELECT count(*) FROM t) + (SELECT count(*) FROM events) + (SELECT count(*) FROM readings)')"
    check "and the log counts each of $(sql -c 'SELECT sum(rows) FROM ledger') rows once" t \
        "$(sql -c 'SELECT sum(rows) = (SELECT sum(rows) FROM ledger) FROM rasfp.retention_log')"
    check "each model has whole versions in sequence, the last of them current" '2|t' "$(sql -c "
        SELECT count(*), bool_and(sound) FROM (
            SELECT count(*) = max(version) AND array_agg(version) FILTER (WHERE is_current) = ARRAY[max(version)]
                   AND bool_and(rasfp.model(name, version) = rasfp.model(replace(name, 'again', 'first'))) AS sound
            FROM rasfp.models WHERE name ^@ 'again' GROUP BY name) AS models")"

    sql -c "CALL watch('calm')" -c 'CALL rasfp.run_monitors()'
    alerts="SELECT count(DISTINCT monitor), count(*), md5(string_agg(a::text, '' ORDER BY a::text)) FROM rasfp_alerts,
            LATERAL (SELECT scope, cause, opened, last_alarm, closed, alarms, peak, reasons) AS a WHERE monitor ^@"
    IFS='|' read -r _ count digest < <(sql -c "$alerts 'calm'")
    check "both monitors have the $count alerts of an undisturbed run, each once" \
        "2|$count|$digest" "$(sql -c "$alerts 'disturbed'")"
    check "and have read each row once" '{t,t}' "$(sql -c "
        SELECT array_agg(a.rows = b.rows AND a.late_rows = 0) FROM rasfp.monitors AS a
        JOIN rasfp.monitors AS b ON a.relation = b.relation AND a.name > b.name")"
}
