SELECT plan(15);

SELECT setseed(0.25) \gset
CREATE TABLE log AS
SELECT timestamptz '2025-01-01Z' + floor(random() * 400000) * interval '1 s' AS ts,
       format('R0%s-M%s-N0%s', floor(random() * 3), floor(random() * 2), floor(random() * 2)) AS location,
       (ARRAY['INFO', 'warn', 'FATAL', 'fatal'])[1 + floor(random() ^ 3 * 4)] AS severity,
       (ARRAY['Coolant', 'Power', NULL])[1 + floor(random() * 3)] AS category,
       1 + floor(random() * 3)::integer AS event_count
FROM generate_series(1, 60000);

CREATE FUNCTION plain(gap interval, scope_length integer, condition text DEFAULT 'true')
RETURNS text RETURN format($$
    SELECT scope, min(ts), max(ts), sum(event_count)
    FROM (SELECT *, count(*) FILTER (WHERE starts) OVER (PARTITION BY scope ORDER BY ts) AS number
          FROM (SELECT ts, event_count, left(location, %2$s) AS scope,
                       ts - lag(ts) OVER (PARTITION BY left(location, %2$s) ORDER BY ts) >= %1$L AS starts
                FROM log WHERE upper(severity) = 'FATAL' AND %3$s) AS marked) AS numbered
    GROUP BY scope, number$$, gap, scope_length, condition);
CREATE FUNCTION ours(arguments text)
RETURNS text RETURN format('SELECT scope, started, ended, events FROM rasfp.incidents(%s)', arguments);

SELECT bag_eq(ours(format('''log'', %L, %L', gap, per)), plain(gap, scope_length), per)
FROM (VALUES (interval '60 s', 'machine', 0), ('1 s', 'machine', 0), ('5 min', 'rack', 3),
             ('10 min', 'midplane', 6), ('7 min', 'board', 10), ('7 min', 'node', 10))
     AS cases (gap, per, scope_length);

SELECT bag_eq(ours($$'log', failure_kind => 'COOL'$$), plain('60 s', 0, $$category = 'Coolant'$$),
              'one kind of failure');
SELECT bag_eq(ours($$'log', since => '2025-01-02Z', until => '2025-01-03Z'$$),
              plain('60 s', 0) || $$ HAVING min(ts) >= '2025-01-02Z' AND min(ts) < '2025-01-03Z'$$,
              'neither "since" nor "until" cuts an incident in two');

CREATE VIEW drains AS
SELECT ts AS time_start, location AS node, event_count FROM log
WHERE upper(severity) = 'FATAL' AND category = 'Power';
SELECT bag_eq(ours($$'log', per => 'rack', failures => 'drains'$$),
              plain('60 s', 3, $$category = 'Power'$$), 'failures from a second relation');

CREATE TABLE outages (started timestamptz, ended timestamptz, location text);
INSERT INTO outages VALUES ('2025-01-01 06:00Z', '2025-01-01 12:00Z', NULL),
    ('2025-01-01 08:00Z', '2025-01-01 09:00Z', NULL), ('2025-01-02Z', '2025-01-03Z', 'R01'),
    ('2025-01-04Z', NULL, 'R02-M1');
SELECT bag_eq(ours($$'log', per => 'rack', maintenance => 'outages'$$),
              plain('60 s', 3, $$NOT EXISTS (
                  SELECT FROM outages AS o WHERE ts >= started AND ts < coalesce(ended, 'infinity')
                                             AND starts_with(log.location, coalesce(o.location, '')))$$),
              'maintenance of the machine, a rack and a midplane');
INSERT INTO outages VALUES ('2025-01-02Z', '2025-01-01Z', NULL);
SELECT throws_like(ours($$'log', maintenance => 'outages'$$), '%ends before its start%',
                   'a period that runs backwards');

-- A quarter of a megabyte holds about 13,000 rows.
CREATE VIEW all_fail AS SELECT ts, location, event_count, true AS failure FROM log;
CREATE TABLE in_memory AS SELECT * FROM rasfp.incidents('all_fail', '30 s');
SET rasfp.memory_limit = '1MB';
SELECT bag_eq($$SELECT * FROM rasfp.incidents('all_fail', '30 s')$$, 'TABLE in_memory',
              'rows that spill to a file give the same incidents');
SELECT throws_like(ours($$'all_fail', '1 s'$$), 'not enough memory for incidents%',
                   'what cannot spill is refused');
RESET rasfp.memory_limit;

CREATE VIEW addressed AS SELECT now() AS ts, inet '10.0.0.7' AS host, true AS failure;
SELECT is(scope, '10.0.0.7', 'an address is a host name') FROM rasfp.incidents('addressed', per => 'node');

CREATE TABLE "odd ""name""; --" ("ts" timestamptz, failure boolean);
SELECT is_empty(ours(quote_literal('"odd ""name""; --"')), 'an empty table with an odd name');
