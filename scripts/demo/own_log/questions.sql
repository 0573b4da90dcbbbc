SET client_min_messages = warning;
\pset footer off

SELECT :'failure' <> '' AS has_pattern \gset
\if :has_pattern
    ALTER TABLE log DROP IF EXISTS failure, ADD IF NOT EXISTS message text;
    CREATE VIEW events AS SELECT *, message ~* :'failure' AS failure FROM log;
\else
    CREATE VIEW events AS SELECT * FROM log;
\endif

CREATE TABLE checked AS SELECT * FROM rasfp.check_events('events', per => :'per');
\pset title 'rasfp.check_events(''events'')'
TABLE checked;
SELECT number > 0 AS has_incidents FROM checked WHERE item = 'incidents' \gset
SELECT detail = 'yes' AS can_train FROM checked WHERE item = 'enough to train' \gset
SELECT number > 0 AS has_locations FROM checked WHERE item = 'locations' \gset
SELECT coalesce(max(number), 0) >= 14 AS has_weeks FROM checked WHERE item = 'days' \gset

\if :has_weeks
    \pset title 'rasfp.whats_new(''events''): the last week'
    SELECT left(kind, 70) AS kind, is_new, events, round(expected::numeric, 1) AS expected, places
    FROM rasfp.whats_new('events') LIMIT 5;
\endif
\if :has_incidents
\else
    \echo 'No row is a failure. FAILURE=... takes a regular expression for their messages.'
    \quit
\endif

\pset title 'rasfp.incidents(''events''): the largest'
SELECT started::timestamp(0), events, left(first_message, 60) AS first_message, ancestor, left(hostlist, 40) AS hostlist
FROM rasfp.incidents('events', per => :'per') ORDER BY events DESC, started LIMIT 5;

\pset title 'rasfp.reliability(''events'')'
SELECT scope, incidents, date_trunc('minute', mtbf) AS mtbf, date_trunc('minute', mtbf_low) AS low,
       date_trunc('minute', mtbf_high) AS high
FROM rasfp.reliability('events', per => :'per') ORDER BY incidents DESC, scope LIMIT 5;

\if :has_locations
    \pset title 'rasfp.repeat_offenders(''events'')'
    SELECT scope, incidents, round(expected::numeric, 1) AS expected, stands_out
    FROM rasfp.repeat_offenders('events') LIMIT 5;
\endif

\pset title 'rasfp.precursors(''events'')'
SELECT left(kind, 70) AS kind, incidents, round(lift::numeric, 1) AS lift, date_trunc('second', median_lead) AS lead
FROM rasfp.precursors('events', per => :'per') LIMIT 5;

\if :can_train
    -- A log may have the incidents and still be too short to split. The error says so.
    \set ON_ERROR_STOP off
    \pset title 'rasfp.train_predictor(''demo'', ''events'')'
    SELECT chosen, incidents FROM rasfp.train_predictor('demo', 'events', per => :'per');
    \if :ERROR
        \quit
    \endif
    \pset title 'rasfp.backtest(''demo'', ''events''): retrained on rolling splits'
    SELECT method, incidents, alarms, round(precision::numeric, 2) AS precision,
           round(recall::numeric, 2) AS recall, round(f1::numeric, 2) AS f1, verdict
    FROM rasfp.backtest('demo', 'events');
\endif
