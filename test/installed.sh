#!/usr/bin/env bash
# Runs the rasfp that is installed in the server's own tree, beside the threaded OpenBLAS.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

SERVER_BIN=$("$PG_CONFIG" --bindir)
make_server_home
# shellcheck disable=SC2119  # the default settings
start_cluster
sql -c 'CREATE EXTENSION rasfp' -c 'CREATE ROLE analyst LOGIN' -c 'CREATE SCHEMA AUTHORIZATION analyst'

mapfile -t seen < <(sql -U analyst <<'SQL'
SET client_min_messages = warning;
CREATE TABLE events AS SELECT * FROM rasfp.simulate_events(30000);
CREATE TABLE telemetry AS SELECT * FROM rasfp.simulate_telemetry(4, duration => '4 days', step => '5 min', faults => 4, healthy => '3 days');
SELECT FROM rasfp.add_retention_policy('telemetry', '1 day'), rasfp.train_detector('nodes', 'telemetry', until => '2025-01-04'),
            rasfp.train_predictor('risk', 'events', until => '2025-05-01') \gset
CALL rasfp.run_retention();
SELECT beats_baselines FROM rasfp.backtest('risk', 'events') WHERE NOT is_baseline;
SELECT (SELECT count(*) FROM telemetry), count(*) FROM telemetry_history;
SELECT bool_or(anomalous) FROM rasfp.detect('nodes', 'telemetry', since => '2025-01-04');
SELECT pg_backend_pid() AS pid \gset
\setenv BACKEND :pid
\! ls /proc/$BACKEND/task | wc -l
\! grep -o '/openblas-[a-z]*/' /proc/$BACKEND/maps | sort -u | xargs
SQL
)
check "a predictor beats the baselines" "${seen[0]-}" t
check "retention moves every row" "${seen[1]-}" '0|4608'
check "a detector finds a fault" "${seen[2]-}" t
check "the system prefers the threaded OpenBLAS" \
    "$(realpath /usr/lib/*/libopenblas.so.0 | grep -o '/openblas-[a-z]*/')" /openblas-pthread/
check "the backend has one thread" "${seen[3]-}" 1
check "and only the serial OpenBLAS" "${seen[4]-}" /openblas-serial/
finish
