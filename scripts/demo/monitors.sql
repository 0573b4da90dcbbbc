\echo
\echo '== Running both models live, on the same SIMULATED data'
\echo 'A monitor scores what follows its model''s training. On a real server, pg_cron runs it every minute.'
\echo
SET timezone = 'UTC';
CREATE INDEX ON events (ts);
CREATE INDEX ON nodes (ts);
SELECT rasfp.add_monitor('racks', 'demo', 'events', since => '2025-06-01'), rasfp.add_monitor('nodes', 'nodes', 'nodes') \gset
CALL rasfp.run_monitors();

\pset title 'rasfp.alerts: the latest of each monitor'
SELECT monitor, opened::timestamp(0), scope, cause, state, left(array_to_string(reasons, '; '), 70) AS reasons
FROM (SELECT *, row_number() OVER (PARTITION BY monitor ORDER BY opened DESC) AS age
      FROM rasfp.alerts WHERE state <> 'merged') AS alerts
WHERE age <= 5 ORDER BY monitor DESC, opened;

\pset title 'rasfp.alert_accuracy(''racks''): the alerts, against what then happened'
SELECT alerts, true_alerts, false_alerts, pending, incidents, missed, date_trunc('second', lead_median) AS lead
FROM rasfp.alert_accuracy('racks');

\pset title 'rasfp.drain_list(''nodes'', max_share => 0.25, causes => ''{anomaly,silent}'')'
SELECT hostlist, nodes, cap, left_out FROM rasfp.drain_list('nodes', max_share => 0.25, causes => '{anomaly,silent}');

\pset title 'rasfp.status'
SELECT kind, name, state, healthy FROM rasfp.status;
\pset title
RESET timezone;
