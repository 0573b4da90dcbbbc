-- A site that an earlier release dumped must restore, and go on.
\o /dev/null
\ir ../samples/site_v1.sql
\o
RESET ALL;
SELECT no_plan();
\ir ../include/sample_rows.sql
\ir ../retention_helpers.sql
SET search_path = public, frozen;

SELECT is(differences('events_history', $$(SELECT * FROM events WHERE ts < '2025-01-13')$$), 0::bigint, 'an archive');
SELECT ok(count(*) = 144 AND max(abs(rpm - fan)) BETWEEN 1 AND 50 AND bool_and(site = 'east'),
          'a rounded one, with a renamed column, a renamed value and a new column')
FROM rounded_history AS h JOIN telemetry AS t ON (h.ts, replace(h.location::text, 'first', 'node1')) = (t.ts, t.location);
SELECT is(features::jsonb, meaning, 'a window''s features') FROM windows;
SELECT ok(abs(rasfp.bn_surprise(rasfp.model('network'), '{5,4,0}') - bn_surprise) < 1e-9, 'a network') FROM surprise;
SELECT is(rows_in('rasfp.' || view), nullif(rows_in('frozen.rasfp_' || stored), 0), 'the view ' || view)
FROM (VALUES ('models', 'models'), ('retention_policies', 'policies'), ('retention_log', 'retention_log'),
             ('monitors', 'monitors'), ('monitor_log', 'monitor_log'), ('alerts', 'alerts'), ('silences', 'silences'),
             ('retraining_log', 'retraining_log')) AS kept (view, stored);

INSERT INTO frozen.events SELECT * FROM events WHERE ts >= '2025-01-13';
INSERT INTO frozen.telemetry SELECT * FROM telemetry WHERE ts >= '2025-01-11';
INSERT INTO rounded SELECT '2025-02-01', 'first', 1, 1, 'west';

-- A monitor would do without a state that it can't open, so these are opened directly.
CREATE VIEW states AS SELECT name, settled_until, state FROM rasfp_monitor_states JOIN rasfp.monitors ON name = monitor;
SELECT results_eq($$SELECT ts, round(probability::numeric, 4) FROM states AS s,
                    rasfp._predict_step(rasfp.model(name), 'frozen.events', s.state, settled_until, '2025-01-14', NULL, NULL, NULL)
                    WHERE name = 'risk' AND ts >= '2025-01-13' ORDER BY ts$$,
                  $$SELECT ts, round(probability::numeric, 4) FROM rasfp.predict('risk', 'frozen.events', '2025-01-11', '2025-01-14')
                    WHERE ts >= '2025-01-13'$$, 'a predictor''s state');
SELECT results_eq($$SELECT ts, location, anomalous FROM states AS s,
                    rasfp._detect_step(rasfp.model(name, 1), 'frozen.telemetry', s.state, settled_until, '2025-01-13')
                    WHERE name = 'nodes' AND ts >= '2025-01-11'$$,
                  $$SELECT ts, location, anomalous FROM rasfp._detect(rasfp.model('nodes', 1), 'frozen.telemetry', '2025-01-06', '2025-01-13', NULL, 1)
                    WHERE ts >= '2025-01-11'$$, 'a detector''s state');

CALL rasfp.run_monitors();
CALL rasfp.run_retraining();
CALL rasfp.run_retention();
SELECT isnt_empty(format($$SELECT FROM rasfp.monitor_scores(%L, '2025-01-13')$$, name), 'monitor ' || name || ' goes on')
FROM unnest('{risk,nodes}'::text[]) AS name;
SELECT is(ARRAY[rows_in('frozen.telemetry'), differences('telemetry_history', 'telemetry'), rows_in('rounded_archived')], '{0,0,145}',
          'policies go on');
SELECT is(version, 2, 'and so does training') FROM rasfp.train_predictor('risk', 'frozen.events', 'event_count');
SELECT * FROM finish();
