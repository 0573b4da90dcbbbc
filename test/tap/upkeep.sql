SELECT no_plan();
\ir ../include/small_log.sql
CREATE INDEX ON log (ts);

-- Outcomes, beside plain SQL
SELECT train('racks', 'boosting', per => 'rack') \gset
SELECT rasfp.add_monitor('racks', 'racks', 'log', delay => '0') \gset
CALL rasfp.run_monitors();
CREATE VIEW onsets AS SELECT scope, started FROM rasfp.incidents('log', per => 'rack', since => '2025-02-10');
CREATE VIEW warned AS
SELECT a.id, o.* FROM rasfp.alerts AS a JOIN onsets AS o
  ON o.scope = a.scope AND started > opened + interval '60 s' AND started <= last_alarm + interval '1 h';
SELECT set_eq($$SELECT alert, scope, incident FROM rasfp.alert_outcomes('racks') WHERE outcome = 'true'$$, 'TABLE warned', 'true alerts');
SELECT set_eq($$SELECT scope, incident FROM rasfp.alert_outcomes('racks') WHERE outcome = 'missed'$$,
              'TABLE onsets EXCEPT SELECT scope, started FROM warned', 'missed incidents');
SELECT ok(live.incidents = b.incidents AND live.incidents - live.missed >= b.caught AND live.missed > 0
          AND live.alerts = live.true_alerts + live.false_alerts + live.pending AND abs(live.precision - b.precision) < 0.1,
          'the figures agree with a backtest')
FROM rasfp.alert_accuracy('racks') AS live, rasfp.backtest('racks', 'log') AS b WHERE NOT b.is_baseline;

SELECT set_eq($$SELECT * FROM rasfp.alert_outcomes('racks', '2025-02-20')$$,
              $$SELECT * FROM rasfp.alert_outcomes('racks') WHERE coalesce(opened, incident) >= '2025-02-20'$$, 'a part of the time');
SELECT is_empty($$SELECT FROM rasfp.alert_outcomes('racks', 'infinity')$$, 'and none of it');

SELECT id, opened, scope FROM rasfp.alerts WHERE id IN (SELECT id FROM warned WHERE started > opened + interval '5 min') ORDER BY opened LIMIT 1 \gset
CREATE TABLE spared AS SELECT * FROM log WHERE ts <= :'opened';
SELECT rasfp.add_monitor('spared', 'racks', 'spared', since => :'opened', delay => '0') \gset
CALL rasfp.run_monitors('spared');
INSERT INTO spared (ts, location, severity) VALUES (timestamptz :'opened' + interval '1 min', 'R00', 'INFO');
CALL rasfp.run_monitors('spared');
SELECT is((SELECT outcome FROM rasfp.alert_outcomes('spared') WHERE scope = :'scope'), 'pending', 'an alert is pending while it stands');
INSERT INTO spared (ts, location, severity) VALUES (timestamptz :'opened' + interval '20 h', 'R00', 'INFO');
CALL rasfp.run_monitors('spared');
SELECT is((SELECT outcome FROM rasfp.alert_outcomes('spared') WHERE scope = :'scope'), 'false', 'and false if nothing follows');
SELECT scope, incident FROM rasfp.alert_outcomes('racks') WHERE outcome = 'missed' LIMIT 1 \gset
SELECT rasfp.add_silence('racks', :'scope', timestamptz :'incident' + interval '1 s', :'incident') \gset
SELECT is_empty(format($$SELECT FROM rasfp.alert_outcomes('racks') WHERE incident = %L$$, :'incident'), 'an incident under a silence is not missed');
SELECT rasfp.remove_monitor('spared') \gset

-- Retraining. In "changed", failures had no precursors when the first version was trained.
CREATE VIEW trial AS SELECT * FROM rasfp.retraining_log ORDER BY started DESC LIMIT 1;
SELECT rasfp.add_monitor('racks', 'racks', 'log', retrain_every => '15 days') \gset
CALL rasfp.run_retraining();
SELECT is_empty('TABLE trial', 'nothing is retrained before there is a period to learn from and one to judge on');

CREATE TABLE changed AS SELECT * FROM log WHERE ts >= '2025-01-25' OR planted <> 'precursor' OR planted IS NULL;
SELECT chosen FROM rasfp.train_predictor('stale', 'changed', 'boosting', '2 h', per => 'rack', until => '2025-01-25',
                                         options => '{"max_samples": 4000, "trees": 30}') \gset
SELECT rasfp.add_monitor('stale', 'stale', 'changed', since => '2025-03-01', retrain_every => '12 days') \gset
CALL rasfp.run_monitors('stale');
SELECT is(state, 'behind', 'the status shows retraining that is overdue') FROM rasfp.status WHERE kind = 'retraining' AND name = 'stale';
CALL rasfp.run_retraining();
SELECT is((outcome, old_version, new_version)::text, '(promoted,1,2)', 'a better version is promoted') FROM trial;
SELECT ok(m.is_current AND m.until <= trial.since AND m.settings - 'clock' = old.settings - 'clock',
          'it has the same settings, and did not see the trial')
FROM trial, rasfp.models AS m JOIN rasfp.models AS old USING (name) WHERE name = 'stale' AND m.version = 2 AND old.version = 1;
SELECT is(new_figure, f1, 'its figure is the backtest''s') FROM trial, rasfp.backtest('stale', 'changed', trial.since, trial.until) WHERE NOT is_baseline;
CALL rasfp.run_retraining();
SELECT is(count(*), 1::bigint, 'and it is not due again yet') FROM rasfp.retraining_log;

-- The log does not change, so whatever lead a new version has is luck.
SELECT count(*) FILTER (WHERE new_figure > old_figure + 0.01) AS lucky, count(*) FILTER (WHERE outcome = 'promoted') AS promoted
FROM rasfp._monitors, generate_series(timestamptz '2025-02-13', '2025-02-25', '3 days') AS since,
     rasfp._try_predictor(m, jsonb_populate_record(NULL::rasfp._trial_row, jsonb_build_object('since', since, 'until', since + '5 days')),
                          ARRAY[rasfp.model('racks'), rasfp._refit_predictor(rasfp.model('racks'), 'log', since - interval '40 days', since, NULL, NULL, NULL)])
WHERE (m).name = 'racks' \gset
SELECT ok(:lucky > 0 AND :promoted = 0, 'a lead that is within chance promotes nothing');

-- Here it is the period that a new version would learn from that has no precursors.
DELETE FROM log WHERE ts BETWEEN '2025-02-01' AND '2025-02-21' AND planted = 'precursor';
SELECT rasfp.add_monitor('racks', 'racks', 'log', retrain_every => '9 days', retrain_on => '1 hour') \gset
\set ON_ERROR_STOP off
CALL rasfp.run_retraining('racks');
\set ON_ERROR_STOP on
SELECT ok(state = 'failed' AND :'LAST_ERROR_MESSAGE' LIKE 'retraining failed for racks: %incidents%', 'a failure is reported')
FROM rasfp.status WHERE kind = 'retraining' AND name = 'racks';
SELECT rasfp.add_monitor('racks', 'racks', 'log', retrain_every => '9 days', retrain_on => '19 days') \gset
CALL rasfp.run_retraining('racks');
SELECT ok(outcome = 'kept' AND new_figure < old_figure AND (SELECT count(*) FROM rasfp.models WHERE name = 'racks') = 1,
          'a worse version is not stored') FROM trial;

-- Detectors. In "noisier", the fans have been far less steady since the first version was trained.
CREATE TABLE labelled AS
SELECT ts, location, cpu0_temp, cpu1_temp, cpu0_power, cpu1_power, fan0, fan1, abnormal
FROM rasfp.simulate_telemetry(4, duration => '12 days', step => '10 min', faults => 0);
CREATE TABLE steady AS SELECT ts, location, cpu0_temp, cpu1_temp, cpu0_power, cpu1_power, fan0, fan1 FROM labelled;
SELECT setseed(0.1) \gset
UPDATE labelled SET fan0 = fan0 + 4000 * random(), fan1 = fan1 + 4000 * random() WHERE ts >= '2025-01-05';
CREATE TABLE noisier AS SELECT ts, location, cpu0_temp, cpu1_temp, cpu0_power, cpu1_power, fan0, fan1 FROM labelled;
CREATE TABLE blinded AS TABLE noisier;
UPDATE blinded SET fan0 = 1e6 * random(), fan1 = 1e6 * random(), cpu0_temp = 1e4 * random(), cpu1_temp = 1e4 * random(),
                   cpu0_power = 1e5 * random(), cpu1_power = 1e5 * random() WHERE ts >= '2025-01-05' AND ts < '2025-01-09';
UPDATE labelled SET cpu0_temp = cpu0_temp + 60, abnormal = true WHERE location = 'node002' AND ts >= '2025-01-12 08:00' AND ts < '2025-01-12 16:00';
CREATE VIEW faults AS SELECT ts, location FROM labelled WHERE abnormal;
SELECT rasfp.train_detector(name, name::regclass, until => '2025-01-04'),
       rasfp.add_monitor(name, name, name::regclass, '2025-01-12', retrain_every => '3 days', retrain_on => '4 days')
FROM unnest('{steady,noisier,blinded,labelled}'::text[]) AS name \g /dev/null
CALL rasfp.run_monitors();
CALL rasfp.run_retraining();
SELECT results_eq($$SELECT monitor, outcome, measure FROM rasfp.retraining_log WHERE monitor NOT IN ('racks', 'stale') ORDER BY 1$$,
                  $$VALUES ('blinded', 'kept', 'anomalous share'), ('labelled', 'promoted', 'f1'),
                           ('noisier', 'promoted', 'anomalous share'), ('steady', 'kept', 'anomalous share')$$,
                  'a detector is replaced if it has drifted, but not by one that is blind');

SELECT ok(abs(new.correlation) < abs(old.correlation) / 2, 'it learns anew which sensors go together')
FROM rasfp.sensor_correlations(rasfp.model('noisier', 1)) AS old JOIN rasfp.sensor_correlations(rasfp.model('noisier')) AS new USING (sensor, other)
WHERE ARRAY[sensor, other] <@ '{fan0,fan1}' LIMIT 1;
SELECT set_eq($$SELECT sensor, sensor_group, cuts FROM rasfp.detector_sensors(rasfp.model('noisier'))$$,
              $$SELECT sensor, sensor_group, cuts FROM rasfp.detector_sensors(rasfp.model('noisier', 1))$$, 'and keeps their groups and cuts');

SELECT throws_like($$SELECT rasfp.alert_outcomes('labelled')$$, '%has no failures to score%', 'a detector''s outcomes need a truth');
SELECT rasfp.add_monitor('judged', 'labelled', 'labelled', '2025-01-12', failures => 'faults') \gset
CALL rasfp.run_monitors('judged');
SELECT results_eq($$SELECT DISTINCT outcome, scope, incident FROM rasfp.alert_outcomes('judged') WHERE incident IS NOT NULL$$,
                  $$VALUES ('true', 'node002', timestamptz '2025-01-12 08:00')$$, 'and are scored against it');

-- Status. Moving stored times back stands for the time that passes.
CREATE FUNCTION state(of text, called text) RETURNS text
RETURN (SELECT state || ' ' || healthy FROM rasfp.status WHERE kind = of AND name = called);
SELECT rasfp.add_monitor('m', 'racks', 'log') \gset
SELECT is(state('monitor', 'm'), 'new true', 'a new monitor');
CALL rasfp.run_monitors('m', max_time => '1 us');
SELECT ok(state = 'behind' AND lag BETWEEN '19 days' AND '20 days', 'one that is out of time has done a batch, and is behind')
FROM rasfp.status WHERE name = 'm';
CALL rasfp.run_monitors('m');
SELECT is(state('monitor', 'm'), 'ok true', 'and catches up');
UPDATE rasfp_monitors SET last_run = last_run - interval '11 min' WHERE name = 'm';
SELECT is(state('monitor', 'm'), 'stopped false', 'one that nothing runs has stopped');
UPDATE rasfp_monitors SET last_run = last_run - interval '3 days', run_gap = '1 min' WHERE name = 'm';
CALL rasfp.run_monitors('m');
UPDATE rasfp_monitors SET last_run = last_run - interval '31 min' WHERE name = 'm';
SELECT is(state('monitor', 'm'), 'stopped false', 'one run by hand does not hide that for days');
UPDATE rasfp_monitors SET run_gap = '20 min' WHERE name = 'm';
SELECT is(state('monitor', 'm'), 'ok true', 'unless it runs that seldom');
SELECT rasfp.add_monitor('m', 'racks', 'log', since => '2025-03-01') \gset
CALL rasfp.run_monitors('m');
INSERT INTO log SELECT * FROM log WHERE ts > '2025-03-01';
UPDATE rasfp_monitor_log SET finished = finished - interval '3 h' WHERE until <= '2025-03-01';
CALL rasfp.run_monitors('m');
SELECT is(state('monitor', 'm'), 'incomplete false', 'one that misses half of its rows');
SELECT rasfp.pause_monitor('m') \gset
SELECT is(state('monitor', 'm'), 'paused true', 'a paused one');

SELECT rasfp.add_retention_policy('spared', '1 day') \gset
SELECT is(state('retention', 'spared'), 'stopped false', 'a policy that has never run');
ALTER TABLE spared_archive ADD CONSTRAINT never CHECK (false);
\set ON_ERROR_STOP off
CALL rasfp.run_retention();
\set ON_ERROR_STOP on
SELECT ok(state = 'failed' AND detail LIKE '%never%', 'one that failed') FROM rasfp.status WHERE kind = 'retention';
ALTER TABLE spared_archive DROP CONSTRAINT never;
CALL rasfp.run_retention();
SELECT is(state('retention', 'spared'), 'ok true', 'one that works');
UPDATE rasfp_retention_log SET started = started - interval '2 days', updated = updated - interval '2 days', cutoff = cutoff - interval '2 days';
SELECT ok(state = 'stopped' AND lag >= '2 days', 'and one that has stopped') FROM rasfp.status WHERE kind = 'retention';

SELECT * FROM finish();
