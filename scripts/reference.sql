-- Prints docs/reference.md from the catalog. "make reference" runs it.
\set ON_ERROR_STOP on
SET search_path = pg_catalog, pg_temp;
SET TimeZone = 'UTC';

-- A call belongs to the first topic whose pattern matches its name.
CREATE TEMP TABLE topics (number serial, title text, page text, pattern text);
INSERT INTO topics (title, page, pattern) VALUES
    ('Loading logs', 'logs', '^parse_|^log_format|^check_events'),
    ('Events', 'events', '^scope$|^spatial_|^severity_|template|host'),
    ('Questions', 'questions', '^incidents|^reliability|^repeat_|^precursors|^whats_new|^checkpoint_'),
    ('Prediction', 'prediction', '^train_predictor|^predict'),
    ('Risk now', 'risk', '^risk'),
    ('Backtests', 'backtests', '^backtest|^sweep'),
    ('Telemetry', 'telemetry', '^snapshots|^sensors'),
    ('Anomalies', 'anomalies', 'detect|^anomal|^server_health|^sensor_(corr|levels)|^correlation_(dot|matrix)'),
    ('Filtering', 'filtering', 'filter|^rank_|_rank$|select'),
    ('Dashboards', 'dashboards', '_series$|_annotations$|^sources'),
    ('Reports', 'report', '^report'),
    ('Retention', 'retention', 'retention|_column$|^refresh_history|^restore_rows'),
    ('Monitoring', 'monitoring', 'monitor|retraining|^status'),
    ('Alerts', 'alerts', 'alert|silence|^drain_'),
    ('Scaling', 'scaling', '_states?$|_of$|shard|^share_'),
    ('Models', 'models', 'model'),
    ('Operations', 'operations', '^progress'),
    ('Clusters', 'clusters', '^temporal_'),
    ('Windows', 'windows', '^event_window'),
    ('Window features and the CNN', 'building-blocks', '^event_features|^cnn_'),
    ('Bayesian networks', 'networks', '^bn_'),
    ('Simulation', 'simulation', '^simulate_');

CREATE TEMP TABLE common (number serial, names text[], types text[], meaning text);
INSERT INTO common (names, types, meaning) VALUES
    ('{events}', '{regclass}', 'A relation of [events](events.md#columns)'),
    ('{telemetry}', '{regclass}', 'A relation of [sensor readings](telemetry.md#columns)'),
    ('{others}', '{regclass[]}', '[More of those](telemetry.md#arguments), read with the first'),
    ('{since,until}', '{timestamptz}', 'The period, `since <= ts < until`'),
    ('{per}', '{text}', 'The [level](events.md#locations) of a scope, such as `rack`'),
    ('{gap}', '{interval}', 'Rows less than this apart belong [together](clusters.md)'),
    ('{horizon,min_lead}', '{interval}', 'The most and the least [warning](prediction.md#train_predictor)'),
    ('{failure_kind}', '{text}', '[Which failures count](events.md#choosing-the-failures)'),
    ('{failures,maintenance}', '{regclass}', '[Relations of failures, and of periods to leave out](events.md#choosing-the-failures)'),
    ('{name,monitor}', '{text}', 'The [name](models.md#where-models-live) of a model or a monitor, which may have a schema'),
    ('{model,filter,state}', '{bytea}', 'A [stored value](formats/envelope.md)'),
    ('{options}', '{jsonb}', 'Keys that the topic''s page lists. An unknown one is an error'),
    ('{seed}', '{bigint}', 'The same seed gives the same answer'),
    ('{readings}', '{anyarray,smallint[],integer[],bigint[],real[],double precision[],numeric[]}', 'A sensor at each position');

CREATE FUNCTION pg_temp.type_name(type oid) RETURNS text LANGUAGE sql
RETURN regexp_replace(replace(format_type(type, NULL), ' with time zone', 'tz'), ' without time zone|^rasfp\.', '');

-- Without its cast, and with '01:00:00' as '1 h'.
CREATE FUNCTION pg_temp.plain_default(printed text) RETURNS text LANGUAGE sql
RETURN regexp_replace(regexp_replace(regexp_replace(regexp_replace(printed, '::[a-z ]+(\[\])?$', ''),
           '(?<=[''{,])00:00:0?(\d+)', '\1 s', 'g'), '(?<=[''{,])00:0?(\d+):00', '\1 min', 'g'),
           '(?<=[''{,])0?(\d+):00:00', '\1 h', 'g');

CREATE TEMP VIEW routines AS
SELECT * FROM pg_proc WHERE pronamespace = 'rasfp'::regnamespace AND proname !~ '^_';

CREATE TEMP VIEW arguments AS
SELECT r.oid, r.proname, place, r.proargnames[place] AS name, pg_temp.type_name(type) AS type,
       coalesce(r.proargmodes[place], 'i') <> 'i' AS is_result,
       pg_temp.plain_default(pg_get_function_arg_default(r.oid, place::integer)) AS value
FROM routines AS r, unnest(coalesce(r.proallargtypes, r.proargtypes::oid[])) WITH ORDINALITY AS a (type, place);

-- Overloads are merged, position by position.
CREATE TEMP VIEW inputs AS
SELECT proname, place, place > (SELECT min(pronargs - pronargdefaults) FROM routines AS r WHERE r.proname = a.proname) AS is_optional,
       name || CASE WHEN NOT EXISTS (SELECT FROM common WHERE name = ANY (names) AND a.types <@ types)
                    THEN ' ' || array_to_string(types, ' or ') ELSE '' END
            || coalesce(' = ' || nullif(value, 'NULL'), '') AS shown
FROM (SELECT proname, place, name, value, array_agg(DISTINCT type COLLATE "C")::text[] COLLATE "default" AS types
      FROM arguments WHERE NOT is_result GROUP BY proname, place, name, value) AS a;

CREATE FUNCTION pg_temp.columns_of(relation oid) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = relation AND attnum > 0);

CREATE TEMP VIEW entries AS
(SELECT DISTINCT ON (proname) proname AS name, r.oid,
        format('`%s%s(%s)`%s', CASE prokind WHEN 'p' THEN 'CALL ' END, proname,
               (SELECT ltrim(concat(string_agg(shown, ', ' ORDER BY place) FILTER (WHERE NOT is_optional),
                                    ' [, ' || string_agg(shown, ', ' ORDER BY place) FILTER (WHERE is_optional) || ']'))
                FROM inputs WHERE inputs.proname = r.proname),
               CASE prokind WHEN 'a' THEN ', an aggregate' WHEN 'w' THEN ' `OVER (...)`' END) AS usage,
        obj_description(r.oid, 'pg_proc') AS comment,
        coalesce((SELECT string_agg(name, ', ' ORDER BY place) FROM arguments AS a WHERE a.oid = r.oid AND is_result),
                 pg_temp.columns_of(typrelid), nullif(pg_temp.type_name(prorettype), 'void')) AS result
 FROM routines AS r JOIN pg_type AS t ON t.oid = prorettype ORDER BY proname, r.oid)
UNION ALL
SELECT relname, oid, format('`%s`, a view', relname), obj_description(oid, 'pg_class'), pg_temp.columns_of(oid)
FROM pg_class WHERE relnamespace = 'rasfp'::regnamespace AND relkind = 'v' AND relname !~ '^_';

SELECT $$<!-- Written by "make reference", from the catalog and scripts/reference.sql. -->
# SQL reference

Every public call and view. All are in schema `rasfp`; names there that start with `_` are internal. Each heading
links to the page that explains its calls. The manual has an example of every one, which the tests run.

Arguments in brackets are optional, and default to NULL unless a value is shown. NULL means no bound, none, or a
choice that the page describes. Pass them by name, as in `per => 'rack'`, except to aggregates, which go by position.
These have their type left out below:

| Argument | Type | Meaning |
|---|---|---|$$;
SELECT format('| `%s` | %s | %s |', array_to_string(names, '`, `'),
              CASE types[1] WHEN 'anyarray' THEN 'an array of numbers' ELSE format('`%s`', types[1]) END, meaning)
FROM common ORDER BY number;

SELECT format(E'\n## [%s](%s.md)\n\n| Call | Does | Returns |\n|---|---|---|\n', title, page)
       || string_agg(format('| %s | %s | %s |', replace(usage, '([, ', '(['), comment, '`' || result || '`'), E'\n' ORDER BY oid)
FROM entries
LEFT JOIN LATERAL (SELECT * FROM topics WHERE name ~ pattern ORDER BY number LIMIT 1) AS topic ON true
GROUP BY number, title, page ORDER BY number;
