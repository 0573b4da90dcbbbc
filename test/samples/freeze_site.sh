#!/usr/bin/env bash
# Prints a dump with every table and stored value that models.csv lacks. A release that changes one
# adds a file, and never makes an earlier release's again:
#     scripts/with-server.sh test/samples/freeze_site.sh > test/samples/site_v1.sql
set -euo pipefail

psql -Xq -v ON_ERROR_STOP=1 >/dev/null <<'SQL'
\i test/include/sample_rows.sql
CREATE SCHEMA frozen;
SET search_path = frozen;
CREATE TYPE node AS ENUM ('node1', 'node2', 'node3');
CREATE TABLE events AS SELECT * FROM public.events WHERE ts < '2025-01-13';
CREATE TABLE telemetry AS SELECT * FROM public.telemetry WHERE ts < '2025-01-11';
CREATE TABLE rounded AS SELECT ts, location::node, cpu_temp, fan FROM telemetry WHERE ts < '2025-01-03';

SELECT rasfp.train_predictor('risk', 'events', 'logistic', until => '2025-01-11'),
       rasfp.train_detector('nodes', 'telemetry', until => '2025-01-06'),
       rasfp.import_model('network', rasfp.bn_learn(ARRAY[(cpu_temp / 10)::integer, (fan / 1000)::integer, abnormal::integer]))
FROM telemetry;
CREATE TABLE windows AS SELECT features, features::jsonb AS meaning FROM rasfp.event_windows('events', 5) LIMIT 2;
CREATE TABLE surprise AS SELECT rasfp.bn_surprise(rasfp.model('network'), '{5,4,0}');

SELECT rasfp.add_monitor('risk', 'risk', 'events', keep_scores => '6 h'),
       rasfp.add_monitor('nodes', 'nodes', 'telemetry', keep_scores => '6 h', retrain_every => '2 days');
SELECT rasfp.add_silence('nodes', 'node2', 'infinity', reason => 'spare');
CALL rasfp.run_monitors();
CALL rasfp.run_retraining();

SELECT rasfp.add_retention_policy('events', '1 day'), rasfp.add_retention_policy('telemetry', '1 day'),
       rasfp.add_retention_policy('rounded', '1 day', bounds => '{"fan": 50}', events => 'events');
CALL rasfp.run_retention();
ALTER TYPE node RENAME VALUE 'node1' TO 'first';
ALTER TABLE rounded RENAME fan TO rpm;
ALTER TABLE rounded ADD site text DEFAULT 'east';
SELECT rasfp.refresh_history('rounded');
SQL
pg_dump --schema=frozen --no-owner | grep -v '^--\|^$\|^\\\(un\)\?restrict'
