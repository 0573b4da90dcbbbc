SELECT plan(7);
SET client_min_messages = warning;

-- A row a minute for 10 days, but for the 5th. Every 1,000th is fatal.
CREATE TABLE log AS
SELECT timestamp '2025-01-01' + i * interval '1 min' AS "Time", (ARRAY['R00-M0', 'cn1', 'cn2', NULL])[1 + i % 4] AS host,
       CASE WHEN i % 1000 = 0 THEN 'FATAL' WHEN i % 100 = 1 THEN 'bad' ELSE 'info' END AS severity, i AS job
FROM generate_series(0, 14399) AS i WHERE i / 1440 <> 4;
INSERT INTO log VALUES (NULL, 'cn3', 'FATAL'), ('infinity', 'cn3', 'FATAL');

SET timezone = 'Asia/Tokyo';
SELECT results_eq($$SELECT item, number::integer, detail, advice IS NOT NULL FROM rasfp.check_events('log', per => 'rack')$$, $$VALUES
    ('columns', 3, '"Time" as ts, host as location, severity', true), ('ignored columns', 1, 'job', false),
    ('rows', 12960, NULL, false), ('skipped rows', 2, NULL, true),
    ('days', 9, '2025-01-01 00:00:00 to 2025-01-10 23:59:00 UTC', false),
    ('hours without rows', 24, '2025-01-04 23:59:00 to 2025-01-06 00:00:00 UTC', true),
    ('kinds', 3, NULL, false), ('known severities', 12830, 'info (12817), fatal (13)', false),
    ('unknown severities', 130, 'BAD (130)', true), ('locations', 3, NULL, false),
    ('unknown locations', 3240, 'none (3240)', false), ('locations without a rack', 6480, 'cn1 (3240), cn2 (3240)', true),
    ('scopes', 4, 'per rack', false), ('failure rows', 13, 'where the severity is fatal', false),
    ('incidents', 13, NULL, false), ('enough to train', NULL, 'yes', true)$$, 'each item');

CREATE VIEW outage AS SELECT timestamptz '2025-01-05Z' AS started, timestamptz '2025-01-06Z' AS ended;
SELECT is(advice, NULL, 'a silence under maintenance needs no look')
FROM rasfp.check_events('log', maintenance => 'outage') WHERE item = 'hours without rows';

SELECT is(detail, 'no', 'nine incidents are too few') FROM rasfp.check_events('log', until => '2025-01-08 12:00Z') WHERE item = 'enough to train';
SELECT throws_like($$SELECT rasfp.train_predictor('a', 'log', until => '2025-01-08 12:00Z')$$, '%found 9, need at least 10', 'as training agrees');

CREATE VIEW bare AS SELECT "Time" FROM log;
SELECT results_eq($$SELECT number::integer, detail FROM rasfp.check_events('bare') WHERE item = 'failure rows'$$,
                  $$VALUES (0, 'no column tells them')$$, 'a log that marks no failures is described');
CREATE TABLE empty (LIKE log);
SELECT is(number, 0::bigint, 'and so is an empty one') FROM rasfp.check_events('empty') WHERE item = 'rows';
CREATE VIEW timeless AS SELECT job FROM log;
SELECT throws_like($$SELECT rasfp.check_events('timeless')$$, '%has no column "ts"');
