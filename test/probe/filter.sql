SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION filter_rows(filter bytea, place text, times timestamptz[], readings float8[]) RETURNS boolean[]
LANGUAGE c STRICT AS :'probe', 'probe_filter_rows';

-- A gauge, a counter that resets, and a sensor with sentinels.
CREATE TABLE fleet AS
SELECT ts, location, cpu0_temp AS a, sum(total_power::int) OVER (PARTITION BY location, (ts AT TIME ZONE 'UTC')::date ORDER BY ts) AS b,
       CASE WHEN fan0::int % 50 = 0 THEN -9999 ELSE fan0 END AS c, abnormal
FROM rasfp.simulate_telemetry(2, duration => '4 days', faults => 12);
CREATE TABLE filters AS
SELECT method, rasfp.fit_filter('fleet', instances => method, until => '2025-01-03Z') AS filter
FROM unnest('{joint,statistic,kd_tree,random}'::text[]) AS method;
CREATE TABLE laid_out AS
SELECT location, array_agg(ts ORDER BY ts) FILTER (WHERE i = 1) AS times, array_agg(value ORDER BY ts, i) AS readings
FROM fleet, unnest(ARRAY[a, b, c]::float8[]) WITH ORDINALITY AS u(value, i) WHERE ts >= '2025-01-03Z' GROUP BY location;

SELECT is(rasfp.model_info(filter) #> '{settings,counters}', '["b"]', 'the counter was found') FROM filters LIMIT 1;
SELECT set_eq($$SELECT method, ts, location FROM filters, laid_out, unnest(times, filter_rows(filter, location, times, readings)) AS u(ts, keep) WHERE keep$$,
              $$SELECT method, ts, location FROM filters, rasfp.apply_filter(filter, 'fleet', since => '2025-01-03Z')$$,
              'raw rows are selected as their snapshots are');
SELECT * FROM finish();
