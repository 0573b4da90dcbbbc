\ir ../retention_helpers.sql
SELECT no_plan();

CREATE TABLE before AS
SELECT *, (power / 7)::numeric(8, 3) AS amps, power AS job_id,
       node = 'n002' AND ts BETWEEN '2020-01-03 10:00Z' AND '2020-01-03 11:00Z' AS abnormal
FROM readings(6, 5);
UPDATE before SET temp = ('{NaN,Infinity,0,NULL,-0.001,9999}'::real[])[1 + fan % 6] WHERE fan % 211 = 0;
CREATE TABLE failures (ts timestamptz, location text, severity text);
INSERT INTO failures VALUES ('2020-01-02 12:00Z', 'n004', 'FATAL'), ('2020-01-04 12:00Z', 'chiller', 'FATAL'),
                            ('2020-01-05 12:00Z', 'n001', 'INFO');
CREATE VIEW evidence AS
SELECT * FROM before WHERE abnormal OR node = 'n004' AND ts BETWEEN '2020-01-02 11:00Z' AND '2020-01-02 13:00Z'
                        OR ts BETWEEN '2020-01-04 11:00Z' AND '2020-01-04 13:00Z';

CREATE FUNCTION spread(sensor text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    ends float8[];
BEGIN
    EXECUTE format('SELECT percentile_cont(''{0.01,0.99}''::float8[]) WITHIN GROUP (ORDER BY %1$I)
                    FROM before WHERE %1$I < 1e9', sensor) INTO ends;
    RETURN ends[2] - ends[1];
END $$;
CREATE FUNCTION worst(relation text, sensor text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    error float8;
BEGIN
    EXECUTE format('SELECT max(abs(a.%2$I::float8 - b.%2$I)) FROM %1$s AS a JOIN before AS b USING (ts, node)
                    WHERE b.%2$I < 1e9', relation, sensor) INTO error;
    RETURN error;
END $$;

CREATE TABLE wide AS TABLE before;
SELECT rasfp.add_retention_policy('wide', '1 day', tolerance => 0.01, events => 'failures') \gset
BEGIN READ ONLY;
SELECT bounds, inexact_rows FROM rasfp.retention_preview('wide') \gset
COMMIT;
SELECT ok((:'bounds'::jsonb -> 'temp')::float8 / spread('temp') BETWEEN 0.0099 AND 0.01
          AND :'bounds'::jsonb @> '{"fan": 0, "amps": 0}' AND NOT :'bounds'::jsonb ? 'job_id',
          'the preview gives each sensor''s bound');
SELECT is(:inexact_rows::bigint, rows_in('before') - rows_in('evidence'), 'and the rows that will be inexact');
CALL rasfp.run_retention();
SELECT ok(worst('wide_history', s) / spread(s) BETWEEN 0.005 AND 0.01, s || ' is rounded, within its bound')
FROM unnest('{temp,power}'::text[]) AS s;
SELECT is(worst('wide_history', s), 0::float8, s || ' is untouched') FROM unnest('{fan,amps,job_id}'::text[]) AS s;
SELECT is(differences('(SELECT ts, node, temp FROM wide_history WHERE coalesce(temp = 0 OR temp > 1000, true))',
                      '(SELECT ts, node, temp FROM before WHERE coalesce(temp = 0 OR temp > 1000, true))'),
          0::bigint, 'NaN, infinity, zero, NULL and a lone outlier stay');
SELECT is(differences('(SELECT ts, node, temp, power, fan, amps, job_id, abnormal FROM wide_archived WHERE archive_exact)',
                      'evidence'), 0::bigint,
          'just the rows that are abnormal or near a failure are exact; one with no known place counts everywhere');
SELECT is_empty($$SELECT FROM wide_archived AS a JOIN before AS b USING (ts, node)
                  WHERE abs(a.power - b.power) > coalesce((archive_bounds -> 'power')::float8, 0)$$,
                'each row keeps to the bound that it states');

-- Late rows are judged by the spread of the first run, not by their own.
INSERT INTO wide (ts, node, power) SELECT '2019-01-01', 'late', i * i FROM generate_series(1, 500) AS i;
CALL rasfp.run_retention();
SELECT cmp_ok(max((bounds -> 'power')::float8), '<=', 0.01 * spread('power'), 'a bound never grows') FROM wide_archive;
DELETE FROM wide_archive WHERE last_time < '2020-01-01';

SELECT throws_like($$SELECT rasfp.restore_rows('wide')$$, '%are inexact', 'inexact rows go back only on request');
CREATE TABLE rounded AS TABLE wide_history;
SELECT rasfp.restore_rows('wide', inexact => true), rasfp.add_retention_policy('wide', '1 day', 0.03) \gset
CALL rasfp.run_retention();
SELECT is(differences('wide_history', 'rounded') + rows_in('wide'), 0::bigint, 'and are not rounded twice');
ALTER TABLE wide RENAME abnormal TO flagged;
SELECT throws_like($$SELECT rasfp.retention_preview('wide')$$, '%has lost the column "abnormal"%',
                   'a policy that has lost its labels stops');
SELECT rasfp.pause_retention('wide') \gset

CREATE TABLE named AS TABLE before;
SELECT rasfp.add_retention_policy('named', '1 day', 0.02, sensors => '{fan,temp}', around_abnormal => '20 min',
                                  bounds => '{"amps": 0.05, "temp": 0.1}') \gset
CALL rasfp.run_retention();
SELECT ok(worst('named_history', 'fan') / spread('fan') BETWEEN 0.01 AND 0.02, 'a named integer takes the tolerance');
SELECT ok(worst('named_history', 'amps') BETWEEN 0.025 AND 0.0500001, 'a numeric takes a bound in its own unit');
SELECT ok(worst('named_history', 'temp') BETWEEN 0.05 AND 0.1, 'which wins over the tolerance');
SELECT is(worst('named_history', 'power'), 0::float8, 'a float that is not named stays');
SELECT is(rows_in('named_archived WHERE archive_exact'), 11::bigint, 'rows around abnormal ones stay exact');

-- In small batches, so that marks and failures lie in other batches than the rows that they keep.
CREATE TABLE long AS
SELECT ts, node, sensor, value, abnormal AND sensor = 'temp' AS abnormal
FROM before, LATERAL (VALUES ('temp', temp::float8), ('power', power)) AS s (sensor, value) ORDER BY sensor;
SELECT rasfp.add_retention_policy('long', '1 day', 0.01, events => 'failures') \gset
SET rasfp.memory_limit = '2MB';
CALL rasfp.run_retention();
RESET rasfp.memory_limit;
CREATE VIEW pivoted AS
SELECT ts, node, max(value) FILTER (WHERE sensor = 'temp') AS temp, max(value) FILTER (WHERE sensor = 'power') AS power,
       bool_and(archive_exact) AS exact
FROM long_archived GROUP BY ts, node;
SELECT ok(worst('pivoted', s) / spread(s) BETWEEN 0.005 AND 0.0101, 'a long table has a bound for ' || s)
FROM unnest('{temp,power}'::text[]) AS s;
SELECT is(differences('(SELECT ts, node, power FROM pivoted WHERE exact)', '(SELECT ts, node, power FROM evidence)'),
          0::bigint, 'a mark on one sensor keeps the others exact');

CREATE TABLE racks AS
SELECT ts, (ARRAY['R00-M0-N01-J01', 'R00-M0-N02-J01', 'R01-M0-N01-J01'])[right(node, 1)::int] AS location, power,
       false AS failure FROM readings(3, 1);
INSERT INTO racks VALUES ('2020-01-01 12:00Z', 'R00-M0-N01', NULL, true);
CREATE TABLE by_rack AS TABLE racks;
SELECT rasfp.add_retention_policy('racks', '1 day', 0.01), rasfp.add_retention_policy('by_rack', '1 day', 0.01, per => 'rack') \gset
CALL rasfp.run_retention();
SELECT set_eq('SELECT location FROM racks_archived WHERE archive_exact', '{R00-M0-N01,R00-M0-N01-J01}'::text[],
              'a table''s own failures count, for the nodes of a failed board');
SELECT is(rows_in('by_rack_archived WHERE archive_exact'), 27::bigint, 'or for a wider scope');

CREATE TABLE few AS SELECT * FROM readings(1, 1) LIMIT 99;
SELECT rasfp.add_retention_policy('few', '1 day', 0.2) \gset
CALL rasfp.run_retention();
SELECT ok(bool_and(exact), 'too few readings to have a spread stay exact') FROM few_archive;

-- The paper's selection, against apply_filter.
CREATE TABLE sensed AS
SELECT ts, location, inlet_temp, cpu0_temp, cpu1_temp, fan0, cpu0_power, total_power, abnormal
FROM rasfp.simulate_telemetry(3, duration => '4 days', step => '5 min', faults => 4);
CREATE TABLE sensed_before AS TABLE sensed;
CREATE TABLE sensed_long AS
SELECT ts, location, key AS sensor, value::real, abnormal
FROM sensed AS s, jsonb_each(to_jsonb(s) - '{ts,location,abnormal}'::text[]);
CREATE TABLE fitted AS SELECT rasfp.fit_filter('sensed', feature_ratio => 0.5, instance_ratio => 0.2) AS filter;
CREATE TABLE wanted AS
SELECT last_row AS ts, location FROM fitted, rasfp.apply_filter(filter, 'sensed')
UNION SELECT ts, location FROM sensed WHERE abnormal;
SELECT rasfp.add_retention_policy(relation, '1 day', filter => filter)
FROM fitted, unnest('{sensed,sensed_long}'::regclass[]) AS relation \g /dev/null
SELECT set_eq($$SELECT key FROM rasfp.retention_preview('sensed'), jsonb_each(bounds) WHERE value = 'null'$$,
              'SELECT sensor FROM fitted, rasfp.filter_sensors(filter) WHERE NOT kept', 'the preview names dropped sensors');
CALL rasfp.run_retention();
SELECT ok(rows_in('sensed_history') < 0.6 * rows_in('sensed_before'), 'a filter drops rows');
SELECT set_eq('SELECT ts, location FROM sensed_history', 'TABLE wanted', 'those that apply_filter drops, unless abnormal');
SELECT is(differences('(SELECT * FROM sensed_history WHERE abnormal)', '(SELECT * FROM sensed_before WHERE abnormal)'),
          0::bigint, 'abnormal rows keep every sensor');
SELECT set_eq($$SELECT key FROM sensed_history AS s, jsonb_each(to_jsonb(s) - '{ts,location,abnormal}'::text[])
                WHERE NOT abnormal AND s.* IS DISTINCT FROM NULL AND value <> 'null'$$,
              'SELECT sensor FROM fitted, rasfp.filter_sensors(filter) WHERE kept', 'others keep the selected ones');
SELECT set_eq('SELECT ts, location, sensor, value FROM sensed_long_history WHERE value IS NOT NULL',
              $$SELECT ts, location, key, value::real FROM sensed_history AS s,
                jsonb_each(to_jsonb(s) - '{ts,location,abnormal}'::text[]) WHERE value <> 'null'$$,
              'the long form keeps the same readings');
SELECT is(sum(rows + dropped_rows), rows_in('sensed_before'), 'the archive counts what was dropped') FROM sensed_archive;

SELECT throws_like(format('SELECT rasfp.add_retention_policy(''before'', %s)', arguments), message, arguments)
FROM (VALUES ($$'10'$$, 'older_than must be between 1 hour%'),
             ($$NULL$$, '%must not be null'),
             ($$'1 day', 'NaN'$$, 'tolerance is a share%'),
             ($$'1 day', 5$$, 'tolerance is a share%'),
             ($$'1 day', bounds => '{"temp": -1}'$$, 'bounds must be an object%'),
             ($$'1 day', bounds => '[1]'$$, 'bounds must be an object%'),
             ($$'1 day', bounds => '{"job_id": 1}'$$, '%has no sensor ''job_id'''),
             ($$'1 day', 0.1, sensors => '{tmp}'$$, '%has no sensor ''tmp'''),
             ($$'1 day', 0.1, per => 'room'$$, 'unknown per%'),
             ($$'1 day', 0.1, events => 'few'$$, '%which rows are failures'),
             ($$'1 hour', 0.1, events => 'failures', around_failure => '2 h'$$, '%longer than older_than'),
             ($$'1 day', filter => '\x00'$$, '%not a rasfp model'),
             ($$'1 day', filter => (TABLE fitted)$$, 'the filter reads sensor%'),
             ($$'1 day', time_column => 'power'$$, '%has no time column'),
             ($$'1 day', place_column => 'rack'$$, 'column "rack"%does not exist')) AS bad (arguments, message);
SELECT * FROM finish();
