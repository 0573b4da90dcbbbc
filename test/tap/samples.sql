-- Models that an earlier release stored must open, and give what they gave then.
SELECT no_plan();
\ir ../include/sample_rows.sql

CREATE TABLE samples (name text, summary float8, model text);
\copy samples FROM 'test/samples/models.csv' CSV HEADER
SELECT count(rasfp.import_model(name, decode(model, 'base64'))) FROM samples \gset
SELECT ok(abs(summary(name) / summary - 1) < 1e-4, name) FROM samples;

-- Version 1 of the method auto is scored as version 2 is, so its summary is that of today's scan.
CREATE VIEW found AS
SELECT name, d.*, abnormal, bool_or(abnormal) OVER (PARTITION BY name, location ORDER BY ts ROWS 10 PRECEDING) AS is_recent
FROM unnest('{detector_v1_auto,detector_v2_auto}'::text[]) AS name, rasfp.detect(name, 'telemetry') AS d
JOIN telemetry USING (ts, location);
SELECT ok(min(score) FILTER (WHERE abnormal AND sensors[1] = 'cpu_temp') > max(score) FILTER (WHERE NOT is_recent),
          name || ' ranks its planted spikes first')
FROM found GROUP BY name;
UPDATE telemetry SET cpu_temp = cpu_temp + 30 WHERE location = 'node2' AND ts BETWEEN '2025-01-12' AND '2025-01-12 09:00';
SELECT ok(anomalous AND sensors[1] = 'cpu_temp', name || ' raises an alarm when such a fault lasts')
FROM found WHERE location = 'node2' AND ts = '2025-01-12 09:00';

SELECT * FROM finish();
