SELECT plan(26);

-- Whole seconds, so that times tie and gaps equal t_max.
SELECT setseed(0.5) \gset
CREATE TABLE log AS
SELECT timestamptz '2025-01-01Z' + sum(floor(random() ^ 4 * 9)) OVER (ORDER BY n) * interval '1 s' AS ts,
       format('R0%s-M0-N0%s-J0%s', floor(random() * 2), floor(random() * 2), floor(random() * 2)) AS location,
       'c' || floor(random() * 2) AS component, 'k' || floor(random() * 2) AS category,
       random() < 0.02 AS failure
FROM generate_series(1, 900) AS n;

-- The paper's algorithms, step by step on an array.
CREATE FUNCTION plain(kind text, n_event integer, t_max interval)
RETURNS TABLE (ts timestamptz, started timestamptz, ended timestamptz, events bigint)
LANGUAGE plpgsql AS $$
DECLARE
    t timestamptz[] := ARRAY(SELECT log.ts FROM log WHERE NOT failure ORDER BY 1);
    first integer := 1;
    last integer;
    nth timestamptz;
BEGIN
    WHILE first + n_event - 1 <= cardinality(t) LOOP
        last := first + n_event - 1;
        nth := t[last];
        WHILE kind <> 'fixed' AND (t[last + 1] - nth < t_max OR t[last + 1] = nth) LOOP
            last := last + 1;
        END LOOP;
        ts := CASE kind WHEN 'fixed' THEN nth ELSE nth + t_max END;
        started := t[first];
        ended := t[last];
        events := last - first + 1;
        RETURN NEXT;
        first := CASE kind WHEN 'disjoint' THEN last ELSE first END + 1;
        WHILE kind = 'overlapping' AND (t[first] - started < t_max OR t[first] = started) LOOP
            first := first + 1;
        END LOOP;
    END LOOP;
END
$$;

SELECT bag_eq(format('SELECT ts, started, ended, events FROM rasfp.event_windows(''log'', %s, %L, %L)',
                     n_event, t_max, kind),
              format('SELECT * FROM plain(%L, %s, %L)', kind, n_event, t_max),
              format('%s windows of %s, t_max %s', kind, n_event, t_max))
FROM unnest('{overlapping,disjoint,fixed}'::text[]) AS kind,
     (VALUES (1, interval '1 s'), (4, '0'), (4, '3 s'), (25, '1 s'), (7, '1 min')) AS rule (n_event, t_max);

CREATE VIEW numbered AS
SELECT *, rasfp.event_window(ts, 7, '2 s') OVER (ORDER BY ts) AS id FROM log WHERE NOT failure;
SELECT bag_eq('SELECT min(ts), max(ts), count(*) FROM numbered GROUP BY id HAVING count(*) >= 7',
              $$SELECT started, ended, events FROM plain('disjoint', 7, '2 s')$$, 'event_window');
SELECT is(array_agg(DISTINCT id), ARRAY(SELECT generate_series(1, max(id))), 'numbers run from 1')
FROM numbered;
SELECT throws_like($$SELECT rasfp.event_window(ts, 7, '2 s') OVER (ORDER BY ts DESC) FROM log$$,
                   'time runs backwards%', 'time must not run backwards');
SELECT bag_eq($$SELECT features::jsonb - 'ts' - 'since_failure' FROM rasfp.event_windows('log', 7, '2 s')$$,
              $$SELECT rasfp.event_features(ts, location, component, category, NULL, 7)::jsonb
                       - 'ts' - 'since_failure'
                FROM numbered GROUP BY id HAVING count(*) >= 7$$,
              'the workflow and the building blocks give the same features');

CREATE TABLE windows AS
SELECT * FROM rasfp.event_windows('log', 3, horizon => '40 s', min_lead => '5 s', gap => '10 s',
                                  per => 'rack');
CREATE TABLE onsets AS
SELECT left(location, 3) AS scope, ts FROM log AS l
WHERE failure AND NOT EXISTS (SELECT FROM log WHERE failure AND left(location, 3) = left(l.location, 3)
                                                AND ts < l.ts AND ts > l.ts - interval '10 s');
SELECT bag_eq('SELECT ts, scope, label, lead, in_storm FROM windows', $$
    SELECT ts, scope,
           CASE WHEN ts + '40 s' <= (SELECT max(ts) FROM log) THEN coalesce(lead <= '40 s', false) END,
           lead, EXISTS (SELECT FROM log WHERE failure AND left(location, 3) = scope
                                           AND log.ts <= w.ts AND log.ts > w.ts - interval '10 s')
    FROM (SELECT ts, scope, (SELECT min(o.ts) FROM onsets AS o
                             WHERE o.scope = w.scope AND o.ts > w.ts + '5 s') - ts AS lead
          FROM windows AS w) AS w$$, 'labels, leads and storms');
SELECT set_eq('SELECT label FROM windows', 'VALUES (true), (false), (NULL)', 'all three labels occur');

CREATE TABLE quiet (ts timestamptz, failure boolean DEFAULT false, event_count integer DEFAULT 1);
INSERT INTO quiet (ts, event_count)
VALUES ('2025-01-01 00:03Z', 1), ('2025-01-01 00:04Z', 1), ('2025-01-01 00:25Z', 4), ('2025-01-01 00:26Z', 2);
SELECT results_eq(
    $$SELECT to_char(ts AT TIME ZONE 'UTC', 'MI:SS'), events
      FROM rasfp.event_windows('quiet', 5, clock => '10 min', until => '2025-01-01 00:51Z')$$,
    $$VALUES ('10:00', 2::bigint), ('20:00', 0), ('26:01', 6), ('40:00', 0), ('50:00', 0)$$,
    'a clock closes the windows of a quiet scope, and a row counts as its event_count');

SELECT throws_like(format('SELECT * FROM rasfp.event_windows(''log'', %s)', arguments), message, arguments)
FROM (VALUES ('n_event => 0', 'n_event must be from 1 to%'), ($$kind => 'sliding'$$, 'unknown kind%'),
             ($$min_lead => '2 h'$$, 'min_lead%must be shorter%'), ('t_max => NULL', 't_max must not be null'))
     AS cases (arguments, message);
