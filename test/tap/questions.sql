SELECT no_plan();
SET timezone = 'UTC';
SET client_min_messages = warning;

-- What broke?
CREATE TABLE storm (ts timestamptz, location text, severity text DEFAULT 'FATAL', message text);
INSERT INTO storm (ts, location, message) VALUES
    ('2025-01-01 00:00:02', 'R00-M0-N01-J03', 'link 4 down'), ('2025-01-01 00:00:00', 'R00-M0-N02-J01-C00', 'parity at 0x1f'),
    ('2025-01-01 00:00:03', 'R00-M0-N01-J04', 'link 5 down'), ('2025-01-01 00:00:04', 'R00-M0-N01-J03', 'link 6 down'),
    ('2025-01-01 00:00:05', NULL, 'job lost'), ('2025-01-01 00:00:06', 'R00-M0-S', 'card reset'),
    ('2025-01-02', 'cn09', 'down 2'), ('2025-01-02', 'cn09', 'down 1'), ('2025-01-02', 'cn10', 'down 0'), ('2025-01-03', NULL, NULL);
SELECT results_eq($$SELECT events, first_message, places, ancestor, hostlist FROM rasfp.incidents('storm')$$, $$VALUES
    (6::bigint, 'parity at 0x1f', '{R00-M0-N02-J01-C00,R00-M0-N01-J03,R00-M0-N01-J04,R00-M0-S}'::text[], 'R00-M0',
     'R00-M0-N01-J[03-04],R00-M0-N02-J01'),
    (3, 'down 1', '{cn09,cn10}', '', 'cn[09-10]'), (1, NULL, '{}', '', NULL)$$, 'a storm is one row');

-- How reliable is it? 100 days, with 10 failures of a and none of b.
CREATE TABLE fleet AS
SELECT timestamptz '2025-01-01' + n * interval '10 days' AS ts, 'r1/a' AS location, true AS failure,
       CASE WHEN n < 3 THEN 'disk' ELSE 'fan' END AS category FROM generate_series(0, 9) AS n
UNION ALL SELECT timestamptz '2025-04-11' - interval '1 us', 'r2/b', false, 'note';
CREATE TABLE outages AS SELECT * FROM (VALUES
    (timestamptz '2025-01-02', timestamptz '2025-01-06', NULL), ('2025-01-04', '2025-01-08', 'r1')) AS o (started, ended, location);
-- The limits for counts of 10 and 0 are chi-squared quantiles over 2: 9.591, 36.781 and 7.378.
SELECT results_eq($$SELECT scope, incidents, hours, mtbf, round(100 * per_day_low::numeric, 3), round(100 * per_day_high::numeric, 3)
                    FROM rasfp.reliability('fleet', 'location')$$,
                  $$VALUES ('r1/a', 10, 2400::float8, interval '10 days', 4.795, 18.390), ('r2/b', 0, 2400, NULL, 0, 3.689)$$,
                  'MTBF, and exact intervals');
SELECT ok(abs(extract(epoch FROM mtbf_low) * per_day_high / 86400 - 1) < 1e-5 AND mtbf_high > mtbf, 'the MTBF''s interval')
FROM rasfp.reliability('fleet');
SELECT results_eq($$SELECT hours / 24 FROM rasfp.reliability('fleet', 'location', maintenance => 'outages')$$,
                  'VALUES (94::float8), (96)', 'less maintenance, counted once where it overlaps');
SET timezone = 'Pacific/Auckland';
SELECT results_eq($$SELECT kind, incidents, hours / 24 FROM rasfp.reliability('fleet', by_kind => 'category', every => 'month')$$,
                  $$VALUES ('/disk', 3, 31::float8), ('/fan', 1, 31), ('/fan', 2, 28), ('/fan', 3, 31), ('/fan', 1, 10)$$,
                  'by kind and month, in UTC');
SET timezone = 'UTC';
SELECT is_empty($$
    SELECT FROM generate_series(0, 30, 3) AS k, unnest('{0.001,0.3,0.5,0.97}'::numeric[]) AS p, LATERAL (
        SELECT sum(factorial(30) / factorial(i) / factorial(30 - i) * p::float8 ^ i * (1 - p)::float8 ^ (30 - i)) AS plain
        FROM generate_series(k, 30) AS i) AS s
    WHERE abs(rasfp._binomial_tail(k, 30, p) / plain - 1) > 1e-9$$, 'binomial tails, against the plain sum');

CREATE TABLE log AS SELECT * FROM rasfp.simulate_events(60000, 4, racks => 4, incidents => 300);
CREATE VIEW with_lemon AS
SELECT ts, location, severity FROM log
UNION ALL SELECT timestamptz '2025-01-03' + n * interval '7 days', 'R01-M1-N07-J00', 'FATAL' FROM generate_series(1, 20) AS n;
SELECT results_eq($$SELECT scope FROM rasfp.repeat_offenders('with_lemon', 'board') WHERE stands_out$$,
                  $$VALUES ('R01-M1-N07')$$, 'one repeat offender stands out from those of chance');

-- What comes before it?
CREATE TABLE found AS SELECT * FROM rasfp.precursors('log', per => 'board');
CREATE VIEW kinds AS SELECT *, concat_ws('|', severity, component, category, rasfp.message_template(message)) AS kind FROM log;
SELECT set_eq('SELECT kind FROM found', $$SELECT kind FROM kinds WHERE planted = 'precursor'$$, 'the planted kinds, and no others');
SELECT ok(min(lift) > 10 AND min(same_part) = 1, 'with a high lift, on the same part') FROM found;
CREATE INDEX ON log (ts);
SELECT bag_eq($$SELECT kind, incidents, date_trunc('second', median_lead), round(same_part::numeric, 6)
                FROM rasfp.precursors('log', all_kinds => true)$$, $$
    SELECT kind, count(*)::integer, date_trunc('second', percentile_cont(0.5) WITHIN GROUP (ORDER BY started - ts)),
           round(avg((left(location, 10) = left(first_location, 10))::integer), 6)
    FROM rasfp.incidents('log'), LATERAL (
        SELECT DISTINCT ON (kind) * FROM kinds
        WHERE severity <> 'FATAL' AND ts >= started - interval '1 h' AND ts < started - interval '1 min'
        ORDER BY kind, ts DESC) AS latest
    GROUP BY kind$$, 'support, lead and place, against plain SQL');
CREATE VIEW blind AS SELECT * FROM rasfp.simulate_events(60000, 4, incidents => 300, warned => 0);
SELECT is_empty($$SELECT FROM rasfp.precursors('blind')$$, 'none where none were planted');
SELECT setseed(0.3) \gset
CREATE TABLE confounded AS
SELECT ts, random() < 0.05 AS failure, 'busy' AS category
FROM (SELECT timestamptz '2025-01-01 09:00' + floor(random() * 30) * interval '1 day' + random() * interval '8 h' AS ts
      FROM generate_series(1, 2000)) AS office_hours;
SELECT is_empty($$SELECT FROM rasfp.precursors('confounded')$$,
                'nor for a kind that only shares the failures'' hours');

-- What is new?
DELETE FROM log WHERE planted = 'storm';
SELECT cmp_ok(count(DISTINCT week), '<=', 2::bigint, 'bursts of a usual size are seldom news, in 16 weeks')
FROM generate_series(timestamptz '2025-03-01', '2025-06-20', '7 days') AS week,
     rasfp.whats_new('log', week, week + '7 days');
CREATE VIEW changed AS
SELECT ts, location, severity, component, category, message FROM log
UNION ALL SELECT timestamptz '2025-06-27' + n * interval '1 h', 'host' || n % 2, 'ERROR', 'X', 'Y', 'novel fault ' || n FROM generate_series(1, 3) AS n
UNION ALL SELECT ts + n * interval '1 min', location, severity, component, category, message
          FROM log, generate_series(1, 15) AS n WHERE message LIKE 'read retried%' AND ts BETWEEN '2025-06-24' AND '2025-06-29';
SELECT results_eq($$SELECT kind, is_new FROM rasfp.whats_new('changed')$$,
                  $$VALUES ('ERROR|X|Y|novel fault *', true), ('WARN|FIRMWARE|DDR|read retried * times', false)$$,
                  'a new kind, and a frequent one');
SELECT results_eq($$SELECT events, round(expected::numeric, 6) FROM rasfp.whats_new('changed', '2025-06-24', '2025-06-28', '40 days') WHERE NOT is_new$$,
                  $$SELECT count(*) FILTER (WHERE ts >= '2025-06-24'), round(count(*) FILTER (WHERE ts < '2025-06-24') / 10.0, 6)
                    FROM changed WHERE message LIKE 'read retried%' AND ts >= '2025-05-15' AND ts < '2025-06-28'$$, 'its counts');
SELECT throws_like($$SELECT FROM rasfp.whats_new('storm')$$, '%no rows before the period%', 'a log of under a week');

-- Would it have paid? Each day a warning at 10:00, and a failure at 10:30.
CREATE TABLE daily AS
SELECT timestamptz '2025-01-01' + n * interval '1 day' + at AS ts, message, message = 'down' AS failure
FROM generate_series(0, 59) AS n, (VALUES (interval '10 h', 'hot'), ('10:30', 'down')) AS day (at, message);
SELECT chosen FROM rasfp.train_predictor('d', 'daily', 'event_count', until => '2025-02-10') \gset
-- Periodic: cycles of 5 h from midnight end at 10:00; the next day's, from 11:00, at 07:00.
-- Predicted: the same on the first day; then one more checkpoint, from 10:00 to 10:10.
SELECT results_eq($$SELECT strategy, checkpoints, round(lost_work::numeric, 6), round(restarting::numeric, 6), round(node_hours_saved::numeric, 6)
                    FROM rasfp.checkpoint_savings('d', 'daily', '10 min', '30 min', 6, '4 h 50 min', until => '2025-02-11 12:00')$$,
                  $$VALUES ('periodic', 6::bigint, 6 * (0.5 + 3.5), 6.0, 0.0), ('predicted', 7, 5, 6, 18)$$, 'costs worked out on paper');
SELECT is(date_trunc('second', rasfp.checkpoint_interval('100 min', '2 min')), '18:41'::interval / 60,
          'Daly''s interval: 20 * (1 + 0.1 / 3 + 0.01 / 9) - 2 minutes');
SELECT is(every, rasfp.checkpoint_interval((SELECT mtbf FROM rasfp.reliability('daily', until => '2025-02-10')), '5 min'),
          'the interval comes from the time before the period')
FROM rasfp.checkpoint_savings('d', 'daily') WHERE strategy = 'periodic';

SELECT throws_like('SELECT FROM rasfp.' || call, message, call)
FROM (VALUES ($$reliability('fleet', every => 'decade')$$, 'unknown period%'), ($$reliability('fleet', by_kind => 'x')$$, 'unknown by_kind%'),
             ($$precursors('log', min_lead => '2 h')$$, '%must be shorter%'), ($$whats_new('log', baseline => '0')$$, 'baseline must be%'),
             ($$checkpoint_savings('d', 'daily', nodes => 0)$$, 'nodes must be%'),
             ($$checkpoint_savings('d', 'daily', checkpoint => '0')$$, 'checkpoint must be%')) AS cases (call, message);
TRUNCATE log;
SELECT is_empty(format('SELECT FROM rasfp.%s(''log'')', call), call || ' of an empty table')
FROM unnest('{reliability,repeat_offenders,precursors}'::text[]) AS call;

-- An incident's own rows, and all of them
CREATE TABLE heat (ts, location, severity, message) AS VALUES
    (timestamptz '2025-01-01', 'a', 'info', 'temp 40'), ('2025-01-01', 'a', 'fatal', 'temp 90'),
    ('2025-01-01', 'a', 'fatal', 'temp 99'), ('2025-01-01 00:00:30', 'b', 'fatal', 'temp 99'), ('2025-01-02', 'b', 'fatal', 'off');
CREATE VIEW worst_heat AS SELECT *, message = 'temp 99' AS failure FROM heat;
SELECT results_eq($$SELECT first_message, events, hostlist FROM rasfp.incidents('heat', until => '2025-01-01 00:00:10')$$,
                  $$VALUES ('temp 90', 3::bigint, 'a,b')$$, 'the first message is a fatal one, and until cuts no incident short');
SELECT results_eq($$SELECT first_message FROM rasfp.incidents('worst_heat')$$, ARRAY['temp 99'], 'or one that the view chose');

CREATE TABLE blackout AS SELECT timestamptz '2025-01-01' + day * interval '1 day' AS ts, 'n' || node AS location,
                                'fatal' AS severity, format('lost %s on %s', node, day) AS message
FROM generate_series(1, 500) AS node, generate_series(0, 2) AS day;
SELECT bag_eq($$SELECT started, scope, first_message FROM rasfp.incidents('blackout', per => 'node')$$,
              'SELECT ts, location, message FROM blackout', 'incidents that start together each get their own message');

CREATE TABLE nowhere AS SELECT timestamptz '2025-01-01' + i * interval '1 day' AS ts, 'fatal' AS severity,
                               CASE WHEN i <= 3 THEN 'a' WHEN i = 4 THEN 'b' WHEN i % 2 = 0 THEN 'UNKNOWN' END AS location
FROM generate_series(1, 30) AS i;
SELECT results_eq($$SELECT scope, incidents, expected FROM rasfp.repeat_offenders('nowhere')$$, $$VALUES ('a', 3, 2::float8)$$,
                  'unknown locations are no offenders, and add nothing to what is expected');
CREATE TABLE mixed AS
SELECT timestamptz '2025-01-01' + n * interval '1 day' AS ts, prefix || place AS location, failure
FROM (VALUES ('node-', 19, 10, true), ('switch', 8, 1, true), ('', 2000, 1, false)) AS sort (prefix, places, days, failure),
     generate_series(1, places) AS place, generate_series(1, days) AS n
UNION ALL SELECT timestamptz '2025-02-01' + n * interval '1 day', 'switch1', true FROM generate_series(1, 8) AS n
UNION ALL SELECT timestamptz '2025-02-01' + n * interval '1 day', 'login', true FROM generate_series(1, 50) AS n;
SELECT bag_eq($$SELECT scope, incidents, round(expected::numeric, 6), stands_out FROM rasfp.repeat_offenders('mixed')$$,
              $$SELECT 'node-' || n AS scope, 10 AS incidents, 12 AS expected, false FROM generate_series(1, 19) AS n
                UNION ALL VALUES ('switch1', 9, 2, true), ('login', 50, 12, true)$$,
              'nodes, switches and job numbers are judged apart, and a lone host with the nodes');
CREATE VIEW sorts AS SELECT *, 'k' || extract(day FROM ts)::int % 11 AS category FROM nowhere;
SELECT bag_eq($$SELECT kind, date_trunc('week', started), incidents FROM rasfp.reliability('sorts', 'machine', 'category', 'week')$$,
              $$SELECT '/' || category, date_trunc('week', ts), count(*)::int FROM sorts GROUP BY 1, 2$$, 'kinds that skip periods');

-- Noise that only shares the failures' calendar
SELECT setseed(0.1);
CREATE TABLE office AS
SELECT * FROM (SELECT timestamptz '2025-01-01' + random() * interval '365 days' AS ts, 'k' || i % 7 AS message,
                      CASE WHEN i % 100 = 0 THEN 'fatal' ELSE 'info' END AS severity
               FROM generate_series(1, 60000) AS i) AS all_week
WHERE extract(isodow FROM ts) < 6;
SELECT is_empty($$SELECT FROM rasfp.precursors('office')$$, 'working days make no precursor');
CREATE TABLE before_stray AS SELECT * FROM rasfp.precursors('office', all_kinds => true);
INSERT INTO office VALUES ('1970-01-01', 'k1', 'info');
SELECT results_eq($$SELECT * FROM rasfp.precursors('office', all_kinds => true)$$, 'TABLE before_stray',
                  'a stray row adds no controls');

SELECT * FROM finish();
