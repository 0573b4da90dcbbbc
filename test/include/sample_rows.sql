-- The rows behind the models in test/samples. They depend on no generator that a release could change.
SET timezone = 'UTC';
SET client_min_messages = warning;
CREATE FUNCTION noise(key text) RETURNS float8 RETURN ('x' || left(md5(key), 6))::bit(24)::integer / 16777216.0;

CREATE TABLE events AS
SELECT timestamptz '2025-01-01' + (n * 10 + at) * interval '1 min' AS ts,
       format('R0%s-M0-N0%s-J00', n % 2, n % 3) AS location, severity, 'MC' AS component, category,
       format(message, translate(left(md5(n::text), 2), '0123456789', 'ghijklmnop'), n) AS message
FROM generate_series(0, 1999) AS n,
     (VALUES (0, 'INFO', 'Job', 'job of user %s ended after %s s', 0.7), (1, 'WARN', 'DDR', 'user %s saw errno=5 at %s', 0.04),
             (25, 'FATAL', 'DDR', 'memory of %s lost at %s', 0.03)) AS kind (at, severity, category, message, rate)
WHERE noise(n::text) < rate;

CREATE TABLE telemetry AS
SELECT timestamptz '2025-01-01' + n * interval '1 h' AS ts, 'node' || node AS location,
       40 + 20 * noise(node || '/' || n) + 30 * (n % 50 = 49 AND node = 1)::integer AS cpu_temp,
       3000 + 2000 * noise(node || '/' || n) + 100 * noise(n || '/' || node) AS fan,
       n % 50 = 49 AND node = 1 AS abnormal
FROM generate_series(0, 299) AS n, generate_series(1, 3) AS node;

-- What each model makes of those rows, as one number.
CREATE FUNCTION summary(name text) RETURNS float8 RETURN CASE split_part(name, '_', 1)
    WHEN 'predictor' THEN (SELECT sum(probability ^ 2) FROM rasfp.predict(name, 'events'))
    WHEN 'cnn' THEN (SELECT sum(rasfp.cnn_predict(model, features) ^ 2)
                     FROM rasfp.model(name) AS model, rasfp.event_windows('events', 5))
    WHEN 'templates' THEN (SELECT sum(rasfp.template_id(model, message) % 1000) FROM rasfp.model(name) AS model, events)
    WHEN 'filter' THEN (SELECT sum(extract(doy FROM ts)) FROM rasfp.apply_filter(rasfp.model(name), 'telemetry'))
    WHEN 'detector' THEN (SELECT sum(score) FROM rasfp.detect(name, 'telemetry')) END;
