\echo
\echo '== Failure prediction on a SIMULATED Blue Gene/Q log'
\echo 'Precursors were planted before 70% of its failures, so these scores say nothing about a real machine.'
\echo
CREATE TABLE events AS SELECT * FROM rasfp.simulate_events();

\pset title 'The log'
SELECT count(*) AS events, min(ts)::date AS first_day, max(ts)::date AS last_day,
       (SELECT count(*) FROM rasfp.incidents('events')) AS incidents
FROM events;

\pset title 'rasfp.train_predictor(''demo'', ''events'', per => ''rack'', until => ''2025-05-01'')'
SELECT chosen, incidents, round(validation_f1::numeric, 2) AS validation_f1
FROM rasfp.train_predictor('demo', 'events', per => 'rack', until => '2025-05-01');

CREATE TABLE scores AS SELECT * FROM rasfp.backtest('demo', 'events');
\pset title 'rasfp.backtest(''demo'', ''events''): the two months that it has not seen'
SELECT method, incidents, alarms, round(precision::numeric, 2) AS precision,
       round(recall::numeric, 2) AS recall,
       format('%s (%s to %s)', round(f1::numeric, 2), round(f1_low::numeric, 2),
              round(f1_high::numeric, 2)) AS f1,
       date_trunc('second', lead_median) AS lead,
       round(false_alarms_per_day::numeric, 1) AS "false/day"
FROM scores;
\pset title
SELECT verdict FROM scores WHERE NOT is_baseline;

\pset title 'rasfp.predict(''demo'', ''events''): the last alarms, and what came next'
SELECT ts::timestamp(0), scope, round(probability::numeric, 2) AS probability,
       (SELECT failure.category || ' failure after ' || date_trunc('second', failure.ts - alarm.ts)
        FROM events AS failure
        WHERE severity = 'FATAL' AND rasfp.scope(location, 'rack') = scope
          AND failure.ts > alarm.ts AND failure.ts <= alarm.ts + '1 h'
        ORDER BY failure.ts LIMIT 1) AS "then"
FROM (SELECT * FROM rasfp.predict('demo', 'events', since => '2025-06-20')
      WHERE raised ORDER BY ts DESC LIMIT 5) AS alarm
ORDER BY ts;
\pset title
