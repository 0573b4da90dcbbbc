-- A view for each workflow's answer. Views bind their names and constants now, so later settings
-- reach only rasfp.
\ir names.sql
\set risk 'site.Risk ''é"'
\set watch 'site.Watch ''é"'
CREATE SCHEMA answers;
SET search_path = answers;

CREATE VIEW models AS
SELECT name, version, is_current, kind, method, since, until, settings, validation, rasfp.model_info(model), md5(model)
FROM rasfp.models, rasfp.model('site.' || name, version) AS model ORDER BY name COLLATE "C", version;

CREATE VIEW check_events AS SELECT * FROM rasfp.check_events(:'events');
CREATE VIEW incidents AS SELECT * FROM rasfp.incidents(:'events', per => 'rack');
CREATE VIEW reliability AS SELECT * FROM rasfp.reliability(:'events', 'rack', 'category', every => 'week');
CREATE VIEW repeat_offenders AS SELECT * FROM rasfp.repeat_offenders(:'events', 'board');
CREATE VIEW precursors AS SELECT * FROM rasfp.precursors(:'events', all_kinds => true);
CREATE VIEW whats_new AS SELECT * FROM rasfp.whats_new(:'events', since => '2025-02-17Z', baseline => '2 days');
CREATE VIEW event_windows AS SELECT * FROM rasfp.event_windows(:'events', 20, since => '2025-03-08Z', until => '2025-03-12Z');
CREATE VIEW parse_events AS SELECT *, rasfp.log_format('site.syslog') FROM rasfp.parse_events('site.syslog', time_zone => 'Europe/Berlin', year => 2025);
CREATE VIEW parse_telemetry AS SELECT * FROM rasfp.parse_telemetry('site.influx');
CREATE VIEW templates AS SELECT * FROM rasfp.templates(rasfp.model('site.templates'));

CREATE VIEW predict AS SELECT * FROM unnest(ARRAY[:'risk', 'site.boards', 'site.windows']) AS name, rasfp.predict(name, :'events', '2025-04-15Z');
CREATE VIEW predict_from_sensors AS SELECT * FROM rasfp.predict('site.sensors', 'site.faults', '2025-03-12Z');
CREATE VIEW risk AS SELECT * FROM unnest(ARRAY[:'risk', 'site.boards']) AS name, rasfp.risk(name, :'events', '2025-04-10Z');
CREATE VIEW backtest AS SELECT * FROM rasfp.backtest(:'risk', :'events');
CREATE VIEW backtest_curves AS SELECT * FROM rasfp.backtest_curves('site.windows', :'events');
CREATE VIEW backtest_incidents AS SELECT * FROM rasfp.backtest_incidents(:'risk', :'events');
CREATE VIEW checkpoint_savings AS SELECT * FROM rasfp.checkpoint_savings(:'risk', :'events', nodes => 100);
CREATE VIEW sweep AS SELECT * FROM rasfp.sweep(:'events', '2025-03-28Z', horizons => '{1 day}', method => 'recent_failure');

CREATE VIEW sensors AS SELECT * FROM rasfp.sensors('site.long', options => '{"per": "machine"}');
CREATE VIEW snapshots AS SELECT * FROM rasfp.snapshots(:'telemetry', 'site.faults', options => '{"step": "1 day"}');
CREATE VIEW rank_sensors AS SELECT * FROM unnest('{info_gain,pearson}'::text[]) AS method, rasfp.rank_sensors(:'telemetry', method);
CREATE VIEW apply_filter AS SELECT * FROM rasfp.apply_filter(rasfp.model('site.lean'), :'telemetry');
CREATE VIEW evaluate_filter AS
SELECT classifier, isr, fsr, f_measure, raw_f_measure, diagnosis_accuracy, bytes, scored_since
FROM rasfp.evaluate_filter(rasfp.model('site.lean'), :'telemetry', 'svm');
CREATE VIEW search_filter AS
SELECT period, features, instances, f_measure, diagnosis_accuracy, md5(filter)
FROM rasfp.search_filter(:'telemetry', 0.05, since => '2025-03-09Z');

CREATE VIEW detect AS SELECT * FROM unnest('{site.nodes,site.svm}'::text[]) AS name, rasfp.detect(name, :'telemetry', '2025-03-10Z');
CREATE VIEW anomalies AS SELECT * FROM rasfp.anomalies('site.nodes', :'telemetry', '2025-03-10Z');
CREATE VIEW anomaly_episodes AS SELECT * FROM rasfp.anomaly_episodes('site.nodes', :'telemetry', '2025-03-10Z');
CREATE VIEW server_health AS SELECT * FROM rasfp.server_health('site.nodes', :'telemetry', '2025-03-10Z');
CREATE VIEW compare_detectors AS SELECT * FROM rasfp.compare_detectors(:'telemetry', '{site.nodes,site.svm}');
CREATE VIEW sensor_levels AS SELECT * FROM rasfp.sensor_levels(rasfp.model('site.nodes'), :'telemetry', '2025-03-12Z');
CREATE VIEW detector_sensors AS SELECT * FROM rasfp.detector_sensors(rasfp.model('site.nodes'));
CREATE VIEW correlation_dot AS SELECT rasfp.correlation_dot(rasfp.model('site.nodes'));

-- Without the space saved, since sizes on disk do differ.
CREATE VIEW report AS
SELECT regexp_split_to_table(regexp_replace(split_part(page, 'Space saved</h2>', 1), 'Space saved</dt>.*?</dd>', ''), '(?=<)')
FROM rasfp.report(:'events', :'telemetry', :'risk', 'site.nodes', title => 'größe') AS page;

CREATE VIEW history AS SELECT * FROM site.rounded_history ORDER BY ts, host COLLATE "C";
CREATE VIEW bounds AS SELECT DISTINCT archive_bounds::text COLLATE "C" FROM site.rounded_archived ORDER BY 1;
CREATE VIEW retention_policies AS SELECT older_than, tolerance, bounds, spreads FROM rasfp.retention_policies ORDER BY tolerance;
CREATE VIEW retention_log AS SELECT status, sum(rows) FROM rasfp.retention_log GROUP BY status;

CREATE VIEW monitors AS
SELECT name, kind, model, version, threshold, since, scored_until, newest_row, rows, late_rows, error, clear_after, keep_alerts
FROM rasfp.monitors ORDER BY kind;
CREATE VIEW monitor_scores AS
SELECT * FROM unnest(ARRAY[:'watch', 'site.nodes']) AS name, rasfp.monitor_scores(name, until => '2025-03-29Z');
CREATE VIEW alerts AS
SELECT monitor, scope, cause, state, opened, last_alarm, closed, alarms, peak, reasons, version
FROM rasfp.alerts ORDER BY opened, scope COLLATE "C", cause;
CREATE VIEW silences AS SELECT monitor, scope, since, until, reason FROM rasfp.silences;
CREATE VIEW alert_outcomes AS SELECT outcome, scope, opened, incident, lead FROM rasfp.alert_outcomes('site.nodes');
CREATE VIEW alert_accuracy AS SELECT * FROM rasfp.alert_accuracy(:'watch');
CREATE VIEW drain_list AS SELECT * FROM rasfp.drain_list('site.nodes', max_share => 1);
CREATE VIEW event_series AS SELECT * FROM rasfp.event_series(:'events', '2025-03-05Z', '2025-03-15Z', '1 day', 3, 'category');
CREATE VIEW sensor_series AS SELECT * FROM rasfp.sensor_series(:'telemetry', 'fan "0"; %s', '2025-03-05Z', '2025-03-12Z', '1 day');
CREATE VIEW score_series AS SELECT * FROM rasfp.score_series('site.nodes', '2025-03-10Z', '2025-03-13Z', '1 day');
CREATE VIEW incident_annotations AS SELECT * FROM rasfp.incident_annotations(:'events', '2025-03-05Z', '2025-03-15Z', per => 'rack');
CREATE VIEW alert_annotations AS SELECT time, text, tags FROM rasfp.monitors, rasfp.alert_annotations(schema || '.' || name, NULL, NULL, NULL)
ORDER BY time, text COLLATE "C";
CREATE VIEW retraining_log AS
SELECT monitor, since, until, outcome, old_figure, new_figure, detail FROM rasfp.retraining_log ORDER BY until;
RESET search_path;
