SELECT plan(28);

CREATE TABLE log AS SELECT *, left(location, 10) AS board FROM rasfp.simulate_events() WITH ORDINALITY;
CREATE INDEX ON log (board, ts);
ANALYZE log;
CREATE FUNCTION digest(events bigint, seed bigint) RETURNS text
RETURN (SELECT md5(string_agg(e::text, '')) FROM rasfp.simulate_events(events, seed) AS e);

SELECT is(count(*), 200000::bigint, 'the default size') FROM log;
SELECT is_empty($$
    SELECT n FROM unnest('{0,1,2,399,400,401,1000,7777}'::int[]) AS n, generate_series(1, 5) AS seed
    WHERE n <> (SELECT count(*) FROM rasfp.simulate_events(n, seed))$$, 'any size is exact');
SELECT is_empty($$
    SELECT FROM (SELECT ts < lag(ts) OVER (ORDER BY ordinality) AS back FROM log) AS l WHERE back$$,
    'rows come in time order');
SELECT ok(min(ts) >= '2030-01-01Z' AND min(ts) < '2030-01-01 00:10Z'
          AND max(ts) < '2030-01-02Z' AND max(ts) > '2030-01-01 23:50Z', 'rows fill the period')
FROM rasfp.simulate_events(20000, start => '2030-01-01Z', duration => '1 day', incidents => 200);
SELECT is(digest(5000, 1), digest(5000, 1), 'a seed repeats');
SELECT isnt(digest(5000, 1), digest(5000, 2), 'another seed differs');
SELECT is(count(*), 3::bigint, 'a huge log streams')
FROM (SELECT rasfp.simulate_events(1000000000000) LIMIT 3) AS head;

SELECT is_empty($$
    SELECT FROM log WHERE location !~ '^R[0-2][0-9A-F]-M[01]-N(0\d|1[0-5])(-J[0-3]\d|-U0[0-8]|-D[01])?$'$$,
    'locations are those of a Blue Gene/Q');
SELECT is(count(DISTINCT left(location, 3)), 3::bigint, 'racks') FROM rasfp.simulate_events(2000, racks => 3);
SELECT is_empty($$SELECT FROM log WHERE (severity = 'FATAL') <> (planted LIKE '%failure')$$,
                'failures, and nothing else, are FATAL');
SELECT set_eq($$SELECT category FROM log WHERE severity = 'FATAL'$$,
              ARRAY['DDR', 'BQL', 'Coolant_Monitor', 'AC_TO_DC_PWR'], 'the categories of failure');

-- One row a burst, for the sorts that stay on a board.
CREATE TABLE bursts AS
SELECT planted, board, min(ts) AS started, max(ts) AS ended, count(*) AS events
FROM (SELECT *, count(*) FILTER (WHERE is_first) OVER (PARTITION BY planted, board ORDER BY ts) AS burst
      FROM (SELECT *, coalesce(ts - lag(ts) OVER (PARTITION BY planted, board ORDER BY ts) > '1 h', true) AS is_first
            FROM log WHERE planted NOT IN ('background', 'storm')) AS marked) AS numbered
GROUP BY planted, board, burst;

SELECT is(count(*), 360::bigint, 'two incidents a day') FROM bursts WHERE planted LIKE '%failure';
SELECT ok(avg((planted = 'warned_failure')::int) BETWEEN 0.62 AND 0.78, 'about 70% have a warning')
FROM bursts WHERE planted LIKE '%failure';
SELECT set_eq($$
    SELECT f.board, f.started FROM bursts AS f JOIN bursts AS p USING (board)
    WHERE f.planted LIKE '%failure' AND p.planted = 'precursor'
      AND f.started BETWEEN p.ended + '5 min' AND p.started + '45 min'$$,
    $$SELECT board, started FROM bursts WHERE planted = 'warned_failure'$$,
    'precursors come 5 to 45 minutes before the warned failures, on their boards');
SELECT is(count(*) FILTER (WHERE planted = 'precursor'), count(*) FILTER (WHERE planted = 'warned_failure'),
          'no precursor is false') FROM bursts;
SELECT ok(max(ended - started) FILTER (WHERE planted = 'precursor') < '1 min'
          AND min(ended - started) FILTER (WHERE planted = 'slow_decoy') > '4 min', 'slow decoys are slow')
FROM bursts;
SELECT ok(avg(events) < 1.05, 'scattered decoys are scattered') FROM bursts WHERE planted = 'scattered_decoy';
SELECT ok(count(*) = 8 AND bool_and(sorts = 3), 'decoys have the kinds of precursors')
FROM (SELECT count(DISTINCT planted) AS sorts FROM log WHERE planted ~ 'decoy|precursor'
      GROUP BY severity, component, category, regexp_replace(message, '0x\w+|\d+', '', 'g')) AS kinds;
SELECT ok(bool_and(events / 360.0 BETWEEN 11.5 AND 12.5), 'decoys have the 12 rows of an average precursor')
FROM (SELECT count(*) AS events FROM log WHERE planted LIKE '%decoy' GROUP BY planted) AS sorts;

SELECT results_eq(
    $$SELECT ts, location FROM rasfp.simulate_events(50000, incidents => 360, warned => 0) WHERE severity = 'FATAL'$$,
    $$SELECT ts, location FROM log WHERE severity = 'FATAL' ORDER BY ordinality$$,
    'neither the size nor "warned" moves a failure');

CREATE TABLE blind AS
SELECT * FROM rasfp.simulate_events(150000, 3, duration => '3000 days', incidents => 3000, warned => 0);
CREATE TABLE onsets AS
SELECT ts, extract(epoch FROM ts - lag(ts) OVER (ORDER BY ts)) AS wait
FROM (SELECT ts, ts - lag(ts) OVER (ORDER BY ts) AS quiet FROM blind WHERE severity = 'FATAL') AS f
WHERE quiet >= '60 s';
CREATE INDEX ON blind (ts);
SELECT ok(stddev(wait) / avg(wait) BETWEEN 0.93 AND 1.07, 'waits between failures are exponential') FROM onsets;
-- A scattered decoy starts once a day, so about one hour in 24 holds one.
SELECT ok(avg((EXISTS (SELECT FROM blind AS b WHERE b.ts BETWEEN o.ts - interval '1 h' AND o.ts
                       AND b.planted IN ('precursor', 'scattered_decoy')))::int) BETWEEN 0.03 AND 0.055,
          'with warned => 0, warnings come before failures by chance alone') FROM onsets AS o;

SELECT throws_ok('SELECT rasfp.simulate_events(-1)', 'events must be between 0 and 1000000000000, not -1');
SELECT throws_ok('SELECT rasfp.simulate_events(seed => NULL)', 'seed must not be null');
SELECT throws_ok($$SELECT rasfp.simulate_events(warned => 'NaN')$$, 'warned must be between 0 and 1, not NaN');
SELECT throws_ok($$SELECT rasfp.simulate_events(start => 'infinity')$$, 'a log cannot start at infinity');
SELECT throws_like($$SELECT rasfp.simulate_events(duration => '1 h')$$, 'duration must be between 1 day and %');
SELECT throws_ok('SELECT rasfp.simulate_events(100, incidents => 50)',
                 '50 incidents and 100 decoys do not fit in 100 events');

SELECT * FROM finish();
