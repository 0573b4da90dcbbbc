#!/usr/bin/env bash
# A coordinator and two shard servers, set up as docs/scaling.md says, beside one server with all rows.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

folder=$SERVER_HOME/shards
shard_ctl() {
    SERVER_HOME=$folder/$1 server_ctl "${@:2}"
}
on_shard() {
    sql -h "$folder/$1/data" -d ras -U ras "${@:2}"
}
clean_up() {
    for shard in a b; do
        shard_ctl "$shard" stop --mode immediate 2>/dev/null || true
    done
    rm -rf "$folder"
    dropdb --if-exists --force coordinator
}
trap clean_up EXIT

# The page's blocks that need shards, by what follows the language's name.
blocks() {
    page_sql docs/scaling.md "pgsql$1" | sed -E "s|'([ab])\.example'|'$folder/\1/data'|"
}

for shard in a b; do
    data=$folder/$shard/data
    install -d -m 755 "$folder" "$folder/$shard"
    install -d -m 700 -o "$(as_server_user id -u)" "$data"
    as_server_user "$SERVER_BIN/initdb" -D "$data" --username=ras --auth=trust --encoding=UTF8 \
        --no-locale --no-sync >/dev/null
    # Settings unlike the coordinator's, which must not show in any answer.
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$data'" "port = $PGPORT" "fsync = off" \
        "timezone = 'Asia/Tokyo'" "datestyle = 'SQL, DMY'" "extra_float_digits = -3" >>"$data/postgresql.conf"
    shard_ctl "$shard" start
    createdb -h "$data" -U ras ras
    blocks ' shard' | on_shard "$shard"
done
createdb coordinator
export PGDATABASE=coordinator PGOPTIONS='-c enable_partitionwise_aggregate=on -c client_min_messages=warning'
blocks ' coordinator' | sql

sql <<'SQL'
CREATE TABLE all_events AS
SELECT left(location, 3) AS rack, ts, location, severity, category, message
FROM rasfp.simulate_events(12000, duration => '40 days', racks => 4, incidents => 160);
CREATE TABLE all_telemetry AS
SELECT 'R0' || dense_rank() OVER (ORDER BY location) % 4 AS rack, ts, location, cpu0_temp, fan0, total_power, abnormal
FROM rasfp.simulate_telemetry(8, duration => '5 days', step => '10 min', faults => 8, healthy => '3 days');
INSERT INTO events TABLE all_events;
INSERT INTO telemetry TABLE all_telemetry;
CREATE VIEW rows_of_a AS SELECT * FROM all_telemetry WHERE rack < 'R02';
CREATE VIEW rows_of_b AS SELECT * FROM all_telemetry WHERE rack >= 'R02';

-- Each foreign scan of a query: the rows that it fetched, and what it sent.
CREATE FUNCTION scans(query text) RETURNS TABLE (fetched numeric, sent text, is_async boolean)
LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY SELECT trim_scale((scan -> 'Actual Rows')::numeric), scan ->> 'Remote SQL', (scan -> 'Async Capable')::boolean
                 FROM jsonb_path_query(plan, 'strict $.** ? (@."Node Type" == "Foreign Scan")') AS scan;
END $$;
CREATE FUNCTION rounded(numbers float8[]) RETURNS text
RETURN (SELECT array_agg(round(n::numeric, 9))::text FROM unnest(numbers) AS n);
CREATE FUNCTION rounded(scores rasfp.feature_score[]) RETURNS text
RETURN (SELECT array_agg((feature, round(score::numeric, 9)))::text FROM unnest(scores));
SQL
check "both shards hold rows" "$(sql -c 'SELECT count(DISTINCT tableoid) FROM events' \
    -c 'SELECT count(DISTINCT tableoid) FROM telemetry' | xargs)" '2 2'

# same NAME QUERY QUERY: they give the same rows, and some.
same() {
    local digest="SELECT count(*), md5(string_agg(r::text, ' ' ORDER BY r::text)) FROM"
    check "$1" "$(sql -c "$digest ($2) AS r HAVING count(*) > 0")" "$(sql -c "$digest ($3) AS r")"
}

# refused NAME PATTERN ARGUMENT...: psql prints no row, and an error that matches.
refused() {
    local output
    output=$(sql "${@:3}" 2>"$folder/error") && output='no error'
    check "$1" "$output$(grep -q -- "$2" "$folder/error" || cat "$folder/error")" ''
}

readings='ARRAY[cpu0_temp, fan0, total_power]'
recent="ts >= (SELECT now() - interval '100 years') AND ts < '2025-01-05'"
declare -A shipping
while IFS='|' read -r table state accessor whole; do
    name=${state%%(*}
    merged="SELECT $accessor(rasfp.merge_states(state)))
            FROM (SELECT rasfp.$state AS state FROM $table WHERE $recent GROUP BY rack) AS racks"
    single="SELECT $whole) FROM all_$table WHERE $recent"
    same "$name: merged from the racks, as on one server" "$merged" "$single"
    shipped="SELECT count(*), sum(fetched) = (SELECT count(DISTINCT rack) FROM all_$table WHERE $recent)
             FROM scans(\$\$$merged\$\$) WHERE sent LIKE '%rasfp.$name(%WHERE%ts <%GROUP BY%' AND is_async"
    check "$name: the shards get the aggregate and the period together, and each sends a row a rack" \
        "$(sql -c "$shipped")" '2|t'
    shipping[$name]=$shipped
    same "$name: merged from on_shards" "$single" \
        "SELECT $accessor(rasfp.merge_states(result))) FROM
         rasfp.on_shards('$table', \$\$SELECT rasfp.$state FROM $table WHERE $recent\$\$, NULL::bytea)"
done <<EOF
events|clusters_state(ts, '5 min')|unnest(rasfp.clusters_of|unnest(rasfp.temporal_clusters(ts, '5 min')
telemetry|pearson_state($readings, abnormal)|rounded(rasfp.ranking_of|rounded(rasfp.pearson_rank($readings, abnormal)
telemetry|info_gain_state($readings, abnormal)|unnest(rasfp.ranking_of|unnest(rasfp.info_gain_rank($readings, abnormal)
telemetry|correlation_state($readings)|rounded(rasfp.correlations_of|rounded(rasfp.correlation_matrix($readings)
EOF
sql -c 'ANALYZE events, telemetry'
for name in "${!shipping[@]}"; do
    check "$name: with statistics too" "$(sql -c "${shipping[$name]}")" '2|t'
done
check "without the grouping, every row travels" \
    "$(sql -c "SELECT sum(fetched) FROM scans('SELECT rasfp.temporal_clusters(ts, ''5 min'') FROM events')")" \
    "$(sql -c 'SELECT count(*) FROM all_events')"

# Workflows on the coordinator. @ stands for the sharded table, then for the local one.
sql >/dev/null <<'SQL'
SELECT rasfp.train_predictor(t, t::regclass, 'logistic', until => '2025-02-01') FROM unnest('{events,all_events}'::text[]) AS t;
SELECT rasfp.train_detector(t, t::regclass, until => '2025-01-04') FROM unnest('{telemetry,all_telemetry}'::text[]) AS t;
SQL
while read -r call; do
    same "${call%%(*} over the partitions, as on one server" \
        "SELECT * FROM rasfp.${call//@/}" "SELECT * FROM rasfp.${call//@/all_}"
done <<'EOF'
incidents('@events', per => 'rack', since => '2025-01-10')
event_windows('@events', until => '2025-01-10')
predict('@events', '@events', since => '2025-02-01')
backtest('@events', '@events')
sensors('@telemetry')
detect('@telemetry', '@telemetry', since => '2025-01-04')
EOF

# Scoring where the rows are.
sql >/dev/null <<'SQL'
SELECT rasfp.on_shards('telemetry', $$SELECT rasfp.train_detector('own', 'telemetry', until => '2025-01-04')$$);
SELECT rasfp.train_detector(t, t::regclass, until => '2025-01-04') FROM unnest('{rows_of_a,rows_of_b}'::text[]) AS t;
SELECT rasfp.train_detector(m, 'all_telemetry', m, until => '2025-01-04') FROM unnest('{svm,moving_average}'::text[]) AS m;
SELECT rasfp.train_predictor('racks', 'all_events', 'logistic', per => 'rack', until => '2025-02-01');
SELECT rasfp.train_predictor('isolated', 'all_events', per => 'rack', until => '2025-02-01', options => '{"isolated": true}');
SQL
detections() {
    echo "SELECT (result).* FROM rasfp.on_shards('telemetry',
          \$\$SELECT * FROM rasfp.detect('$1', 'telemetry', since => '2025-01-04') ${2:-}\$\$, NULL::rasfp.detection)"
}
same "each shard is a fleet of its own" "$(detections own 'WHERE anomalous')" \
    "SELECT d.* FROM unnest('{rows_of_a,rows_of_b}'::text[]) AS t, rasfp.detect(t, t::regclass, since => '2025-01-04') AS d WHERE anomalous"
check "scoring on the shards opens no foreign scan" "$(sql -c "SELECT count(*) FROM scans(\$q\$$(detections own)\$q\$)")" 0
for method in svm moving_average; do
    check "$method: shared" "$(sql -c "SELECT * FROM rasfp.share_model('$method', 'telemetry')" | xargs)" 'a|1 b|1'
    same "$method: scores as on one server" "$(detections "$method")" \
        "SELECT * FROM rasfp.detect('$method', 'all_telemetry', since => '2025-01-04')"
done
sql -c "SELECT rasfp.share_model('isolated', 'events')" >/dev/null
predictions="SELECT * FROM rasfp.predict('isolated', 'events', '2025-02-01', '2025-02-10')"
same "an isolated predictor scores as on one server" "${predictions/events/all_events}" \
    "SELECT (result).* FROM rasfp.on_shards('events', \$\$$predictions\$\$, NULL::rasfp.prediction)"
refused "a detector with peers is not shared" 'Train it on each shard' -c "SELECT rasfp.share_model('telemetry', 'telemetry')"
sql -c "SELECT rasfp.train_detector('room', 'all_telemetry', 'moving_average', options => '{\"per\": \"machine\"}')" >/dev/null
refused "nor one for the machine" 'whole machine' -c "SELECT rasfp.share_model('room', 'telemetry')"
refused "nor a predictor for the machine" 'whole machine' -c "SELECT rasfp.share_model('events', 'events')"
refused "nor one that reads other places" 'isolated' -c "SELECT rasfp.share_model('racks', 'events')"

# on_shards itself.
ask() {
    echo "SELECT result FROM rasfp.on_shards('events', \$q\$$1\$q\$${2:+, NULL::$2})"
}
same "rows beyond one batch arrive whole" "$(ask 'TABLE events -- all' events | sed 's/result/(result).*/')" 'TABLE all_events'
on_shard a -c "CREATE VIEW pairs AS SELECT 'R00' AS rack, 'R00-M0' AS location"
on_shard b -c "CREATE VIEW pairs AS SELECT 'R02-M0' AS location, 'R02' AS rack"
sql -c 'CREATE TYPE pair AS (rack text, location text)'
refused "columns in another order are refused" 'shards a and b give different columns' -c "$(ask 'TABLE pairs' pair)"
check "unless they are listed" "$(sql -c "$(ask 'SELECT rack, location FROM pairs' pair)" | xargs)" '(R00,R00-M0) (R02,R02-M0)'
for shard in a b; do
    on_shard "$shard" -c 'CREATE SEQUENCE calls'
done
check "a query runs once" "$(sql -c "$(ask "SELECT nextval('calls'), 0" pair)" | xargs)" '(1,0) (1,0)'
check "rows are jsonb by default" "$(sql -c "$(ask "SELECT 1 AS answer, '100%' AS \"it's\";")" | uniq)" \
    "{\"it's\": \"100%\", \"answer\": 1}"
check "times read as the caller reads them" "$(sql -c "SET timezone = 'America/Chicago'; SET datestyle = 'SQL, MDY'" \
    -c "$(ask "SELECT timestamptz '01/02/2025 03:00'" timestamptz)" | uniq)" '01/02/2025 03:00:00 CST'
on_shard a -c 'ALTER DATABASE ras SET standard_conforming_strings = off'
check "as do strings" "$(sql -c "$(ask "SELECT 'C:\\new'" text)" | uniq)" 'C:\new'
on_shard a -c 'ALTER DATABASE ras RESET standard_conforming_strings'
on_shard a -c 'ALTER TABLE events SET (parallel_workers = 2)' \
    -c 'ALTER DATABASE ras SET parallel_setup_cost = 0' -c 'ALTER DATABASE ras SET parallel_leader_participation = off' \
    -c "CREATE FUNCTION process() RETURNS integer LANGUAGE internal PARALLEL SAFE AS 'pg_backend_pid'"
check "a shard may use workers" "$(sql -c "SELECT result FROM rasfp.on_shards('events_a',
    'SELECT (SELECT min(process()) FROM events) <> pg_backend_pid()', NULL::boolean)")" t
refused "a read-only transaction stays so" 'read-only' -c 'BEGIN READ ONLY' -c "SELECT rasfp.share_model('svm', 'events')"
on_shard b -c "ALTER TABLE rasfp_models ADD CHECK (version = 1)"
refused "an error names its shard" 'shard 2: b' -c "SELECT rasfp.share_model('svm', 'events')"
check "and the other shard keeps nothing" "$(on_shard a -c "SELECT max(version) FROM rasfp.models WHERE name = 'svm'")" 1
on_shard b -c "ALTER TABLE rasfp_models DROP CONSTRAINT rasfp_models_version_check"
refused "a local table is refused" 'all_events is not on a shard' -c "SELECT rasfp.on_shards('all_events', 'SELECT 1')"
refused "as is a local partition" 'here is not on a shard' -c 'BEGIN' -c 'ALTER TABLE events DETACH PARTITION events_b' \
    -c 'CREATE TABLE here PARTITION OF events DEFAULT' -c "$(ask 'SELECT 1')"
refused "a role needs its own right to the servers" 'permission denied for foreign server a' -c 'BEGIN' \
    -c 'CREATE ROLE visitor' -c 'CREATE USER MAPPING FOR PUBLIC SERVER a' -c 'SET ROLE visitor' -c "$(ask 'SELECT 1')"
check "a timeout ends the wait, and leaves no connection" "$(psql -XqAt -c "SET statement_timeout = '300 ms'" \
    -c "$(ask 'SELECT pg_sleep(600)')" -c 'RESET statement_timeout' -c 'SELECT dblink_get_connections() IS NULL' 2>&1 |
    grep -c 'statement timeout\|^t$')" 2
check "nor does one that comes while it connects" "$(psql -XqAt -c "SELECT dblink_connect('mine', 'a')" -c 'BEGIN' \
    -c "ALTER SERVER b OPTIONS (options '-c post_auth_delay=1')" -c "SET statement_timeout = '500 ms'" \
    -c "$(ask 'SELECT 1')" -c 'ROLLBACK' -c 'SELECT dblink_get_connections()' 2>&1 | grep -c 'statement timeout\|^{mine}$')" 2
sleepers="SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
wait_for "SELECT sum(result) = 0 FROM ($(ask "$sleepers" bigint)) AS shards"

# The page's other blocks end by adding retention.
check "the page's examples run" "$(blocks '' | sql 2>&1 >/dev/null)" ''
for shard in a b; do
    on_shard "$shard" -c 'CALL rasfp.run_monitors()' -c 'CALL rasfp.run_retention()' >/dev/null 2>&1
done
sql -c "SELECT rasfp.add_monitor(t, t, t::regclass) FROM unnest('{rows_of_a,rows_of_b}'::text[]) AS t" \
    -c 'CREATE TYPE alert AS (scope text, cause text, opened timestamptz, peak float8)' -c 'CALL rasfp.run_monitors()' >/dev/null
alerts="SELECT scope, cause, opened, peak FROM rasfp.alerts WHERE cause <> 'no data'"
same "monitors on the shards alert as on one server" "$alerts" "$(ask "$alerts" alert | sed 's/result/(result).*/')"
check "retention moves the rows on the shards" "$(sql -c "$(ask 'SELECT count(*) FROM telemetry' bigint)" | xargs)" '0 0'
same "the coordinator still reads them" 'TABLE telemetry' 'TABLE all_telemetry'
same "as its calls do" "SELECT sensor, score FROM rasfp.rank_sensors('telemetry')" "SELECT sensor, score FROM rasfp.rank_sensors('all_telemetry')"
same "and those on the shards" "$(detections svm)" "SELECT * FROM rasfp.detect('svm', 'all_telemetry', since => '2025-01-04')"
for relation in telemetry telemetry_b mapped; do
    refused "$relation: live rows alone are refused" 'telemetry_b leaves out the rows that its shard has archived' -c 'BEGIN' \
        -c "ALTER FOREIGN TABLE telemetry_b OPTIONS (SET table_name 'telemetry')" \
        -c 'CREATE VIEW mapped AS TABLE telemetry' -c "SELECT rasfp.rank_sensors('$relation')"
done

# Only b archives this table, and no condition can pick one of its partitions.
on_shard a -c 'CREATE TABLE mixed (LIKE telemetry)'
on_shard b -c 'CREATE TABLE mixed (LIKE telemetry)' -c "SELECT rasfp.add_retention_policy('mixed', '30 days')" >/dev/null
sql <<'SQL'
CREATE TABLE mixed (LIKE telemetry) PARTITION BY HASH (rack);
CREATE FOREIGN TABLE mixed_a PARTITION OF mixed FOR VALUES WITH (MODULUS 2, REMAINDER 0) SERVER a OPTIONS (table_name 'mixed');
CREATE FOREIGN TABLE mixed_b PARTITION OF mixed FOR VALUES WITH (MODULUS 2, REMAINDER 1) SERVER b OPTIONS (table_name 'mixed_history');
SQL
analyst="CREATE ROLE analyst; GRANT SELECT ON telemetry, mixed, rasfp_models TO analyst;
         CREATE USER MAPPING FOR analyst SERVER a OPTIONS (user 'ras', password_required 'false');
         CREATE USER MAPPING FOR analyst SERVER b OPTIONS (user 'ras', password_required 'false'); SET ROLE analyst"
for relation in telemetry mixed; do
    refused "$relation: also for a role that may read only the whole" "a partition of public.$relation leaves out" -c 'BEGIN' \
        -c "ALTER FOREIGN TABLE ${relation}_b OPTIONS (SET table_name '$relation')" -c "$analyst" \
        -c "SELECT rasfp.sensors('$relation')"
    check "$relation: which reads the history" "$(sql -c 'BEGIN' -c "$analyst" -c "SELECT count(*) FROM rasfp.detect('svm', '$relation')" 2>&1)" \
        "$(sql -c "SELECT count(*) FROM rasfp.detect('svm', '$relation')")"
done

# Shard b is lost in the middle of a query, after a has answered.
stalled=$(ask "SELECT pg_sleep(CASE WHEN min(rack) < 'R02' THEN 0 ELSE 600 END) FROM events")
(
    PGHOST=$folder/b/data PGUSER=ras PGDATABASE=ras wait_for "SELECT ($sleepers) = 1"
    shard_ctl b stop --mode immediate
) &
refused "a shard lost during a query is an error" 'shard 2: b\|shard b' -c "$stalled"
wait
refused "a lost shard is an error for states" 'could not connect to server "b"' -c \
    "SELECT rasfp.merge_states(s) FROM (SELECT rasfp.clusters_state(ts, '60 s') AS s FROM events GROUP BY rack) AS racks"
refused "for scoring on the shards" 'shards/b/data' -c "$(detections own)"
refused "and for a call on the coordinator" 'could not connect to server "b"' -c "SELECT rasfp.predict('events', 'events')"
finish
