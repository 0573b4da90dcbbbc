-- Calls every routine with NULL, empty, extreme and mismatched arguments, in place of valid ones.
SELECT plan(7);
\ir valid_calls.sql
SELECT setseed(0.25) \gset

-- Odd relations. Each has the columns of events, telemetry, lines and maintenance at once, and most have
-- ordinary rows too, so that a call gets far.
CREATE TABLE plain AS
SELECT ts, location, severity, component, category, message, message AS line, ts AS started, ts + '1 h' AS ended,
       40 + 20 * noise(ts::text) AS cpu_temp, 3000 * noise(message || ts) AS fan, severity = 'FATAL' AS abnormal
FROM events;
CREATE TABLE odd_relations (name text, query text);
INSERT INTO odd_relations VALUES
    ('no_rows', 'TABLE plain LIMIT 0'),
    ('one_row', $$SELECT * FROM plain WHERE severity = 'FATAL' LIMIT 1$$),
    ('no_columns', 'SELECT FROM plain'),
    ('only_time', 'SELECT ts FROM plain'),
    ('only_nulls', 'SELECT (NULL::plain).* FROM plain'),
    ('wrong_types', $$SELECT ts, point(1, 2) AS location, ARRAY[1] AS severity, 1 AS message, '{}'::jsonb AS line, 'x' AS fan FROM plain$$),
    ('repeated_rows', 'SELECT p.* FROM (TABLE plain LIMIT 3) AS p, generate_series(1, 50)');
INSERT INTO odd_relations
SELECT name, format('SELECT (jsonb_populate_record(p, CASE WHEN noise(ts || %1$L) < %2$s
                             THEN %3$L::jsonb -> floor(noise(%1$L || ts) * %4$s)::integer ELSE ''{}'' END)).* FROM plain AS p',
                    name, share, changes, jsonb_array_length(changes))
FROM (VALUES
    ('one_moment', 1, '[{"ts": "2025-01-03"}]'::jsonb),
    ('constants', 1, '[{"cpu_temp": 0, "fan": 0, "severity": "FATAL", "abnormal": true}]'),
    ('holes', 0.5, '[{"ts": null}, {"location": null, "ended": null}, {"cpu_temp": null, "severity": null, "abnormal": null},
                     {"message": null, "line": null, "fan": null, "started": null}]'),
    ('far_times', 0.1, '[{"ts": "infinity", "ended": "infinity"}, {"ts": "-infinity", "started": "-infinity"},
                         {"ts": "4714-11-24 00:00+00 BC"}, {"ts": "294276-12-31 23:59:59.999999+00"}]'),
    ('first_times', 0.5, '[{"ts": "4714-11-24 00:00+00 BC"}, {"ts": "4714-11-24 00:10+00 BC", "started": "4714-11-24 BC"}]'),
    ('last_times', 1, '[{"ts": "294276-12-31 23:59:59.999999+00"}, {"ts": "294276-12-31 23:00+00"}, {"ts": "294276-12-30"}]'),
    ('far_readings', 0.5, '[{"cpu_temp": 1.797e308, "fan": "Infinity"}, {"cpu_temp": -1.797e308, "fan": "-Infinity"},
                            {"cpu_temp": 3e38, "fan": 5e-324}, {"cpu_temp": "NaN", "fan": 1e29}]'),
    ('odd_texts', 0.02, jsonb_build_array('{"location": "", "message": "", "severity": ""}'::jsonb,
        jsonb_build_object('location', repeat('é/', 200), 'message', repeat('é 1', 3000), 'component', repeat('é', 3000))))
) AS mixed (name, share, changes);
SELECT format('CREATE TABLE %I AS %s', name, query) FROM odd_relations \gexec
CREATE VIEW failing AS SELECT * FROM plain WHERE 1 / (extract(day FROM ts)::integer - 9) < 9;

CREATE TABLE odd (type regtype, value text);
INSERT INTO odd
SELECT type::regtype, quote_literal(unnest(literals::text[]))
FROM (VALUES
    ('regclass', '{0,4294967295,pg_class,pg_authid,pg_class_oid_index,usual_rank_seq,rasfp._parts,failing,events,telemetry,
                   kept,kept_archive,kept_archived,kept_history}'),
    ('text', '{"",.,"é''\"\\%s%n",predictor,detector,machine,location,node,svm,cnn,period,month,kd_tree,SELECT FROM plain,
               TABLE plain,TABLE unkept,TABLE unkept; TABLE telemetry,SELECT ts::text AS ts FROM unkept}'),
    ('name', '{"",ts,location,"é''\""}'),
    ('boolean', '{true,false}'),
    ('smallint', '{0,-32768,32767}'),
    ('integer', '{0,1,-1,10000,-2147483648,2147483647}'),
    ('bigint', '{0,1,-1,-9223372036854775808,9223372036854775807}'),
    ('uuid', '{00000000000000000000000000000000}'),
    ('regtype', '{0,void,record,plain}'),
    ('oid', '{0,4294967295}'),
    ('float8', '{0,1,-1,5e-324,1.797e308,NaN,Infinity,-Infinity}'),
    ('real', '{0,-1,3e38,NaN,Infinity}'),
    ('numeric', '{0,-1,1e1000,NaN,Infinity}'),
    ('timestamptz', '{infinity,-infinity,4714-11-24 00:00+00 BC,294276-12-31 23:59:59.999999+00,2025-01-01 00:00:00.000001}'),
    ('timestamp', '{infinity,-infinity,4714-11-24 BC,294276-12-31 23:59:59.999999}'),
    ('interval', '{0,1 us,1 s,-1 us,3660 days,178000000 years,-2147483647 days,106751991 days -9223372022400 s,1 mon -30 days}'),
    ('bytea', '{"",RSFP}'),
    ('cstring', '{"","{}",[}'),
    ('jsonb', '{"{}",[],null,1,"{\"\": null}","{\"seed\": 1e400}","{\"step\": \"1 us\"}","{\"sensors\": []}"}')
) AS given (type, literals);
INSERT INTO odd SELECT 'regclass', quote_literal(name) FROM odd_relations;
INSERT INTO odd VALUES ('text', $$repeat('é[', 50000)$$), ('jsonb', $$repeat('[', 1000) || repeat(']', 1000)$$);
INSERT INTO odd SELECT 'bytea', format('(SELECT model FROM models WHERE name = %L)', name) FROM models;
INSERT INTO odd SELECT 'bytea', format('(SELECT state FROM states WHERE name = %L)', name) FROM states;
INSERT INTO odd SELECT 'anyelement', unnest(ARRAY['1', 'NULL::plain', 'ROW()']);
INSERT INTO odd SELECT 'bytea', $$(SELECT left(model::text, 60) FROM models WHERE name = 'predictor')$$;
INSERT INTO odd SELECT 'rasfp.window_features', format('(SELECT rasfp.event_features(%s) FROM generate_series(1, 2) AS i)', given)
FROM unnest(ARRAY[$$now(), NULL, NULL, NULL$$, $$to_timestamp(i * 4e12), repeat('é', 400), '', '', '-infinity', 10000$$]) AS given;

-- Arrays of every type: empty, with a NULL, with two dimensions, with other bounds, long, and of each odd value.
CREATE TABLE array_types AS
SELECT DISTINCT a.type, element FROM arguments AS a JOIN pg_type AS t ON t.oid = a.type,
     unnest(CASE WHEN a.type = 'anyarray'::regtype THEN '{float8,real,smallint,bigint,numeric,text}'::regtype[]
                 WHEN typcategory = 'A' THEN ARRAY[typelem::regtype] END) AS element;
INSERT INTO odd
SELECT type, format('(%s)::%s[]', format(shape, format('%s::%s', coalesce(
           (SELECT min(value) FROM odd WHERE type = element AND value ~ '^.(1|true|events|node|ts|1 s).$'), 'NULL'), element)), element)
FROM array_types, unnest(ARRAY[$$'{}'$$, 'ARRAY[%s, NULL]', 'ARRAY[[%1$s], [%1$s]]', 'array_fill(%s, ARRAY[3], ARRAY[2147483600])',
                               'array_fill(%s, ARRAY[5000])']) AS shape
WHERE type <> 'anyarray'::regtype OR element = 'float8'::regtype
UNION ALL
SELECT a.type, format('ARRAY[%1$s, %1$s]::%2$s[]', value, element) FROM array_types AS a JOIN odd ON odd.type = element
WHERE element <> 'regclass'::regtype OR value ~ 'far_|holes|no_rows|^.0';
INSERT INTO odd SELECT DISTINCT type, CASE WHEN type = 'anyarray'::regtype THEN 'NULL::real[]' ELSE 'NULL' END FROM arguments;

-- A row as an argument: all NULL, and for C, which trusts its layout, each odd value in each field.
CREATE TABLE changes AS
SELECT routine, place, value FROM arguments JOIN odd USING (type)
UNION ALL
SELECT routine, place, format($$jsonb_populate_record(NULL::%s, '{}')$$, type)
FROM arguments JOIN pg_type AS t ON t.oid = type WHERE typtype = 'c'
UNION ALL
SELECT routine, place, format('jsonb_populate_record(%s, jsonb_build_object(%L, (%s)::%s::text%s))', valid[place], attname,
                              value, odd.type, CASE WHEN odd.type = 'jsonb'::regtype THEN '::jsonb' END)
FROM routines JOIN arguments AS a USING (routine) JOIN pg_type AS t ON t.oid = a.type
     JOIN pg_attribute ON attrelid = typrelid JOIN odd ON odd.type = atttypid
WHERE language = 'c';

CREATE INDEX ON changes (routine);

CREATE FUNCTION changed(given text[], place integer, value text) RETURNS text[]
RETURN given[:place - 1] || value || given[place + 1:];

-- Errors list the words that an argument takes, and the options that each of those brings.
CREATE FUNCTION listed(call text) RETURNS SETOF text
BEGIN ATOMIC
    SELECT string_to_table(substring((attempt(call, 0.1)).hint FROM '^(?:Use one of|The options here are): (.*)\.$'), ', ');
END;
CREATE TABLE variants AS
SELECT routine, valid AS given, true AS is_usual FROM routines
UNION ALL
SELECT routine, changed(valid, place, quote_literal(word)), false
FROM routines JOIN arguments AS a USING (routine), listed(call_of(routine, changed(valid, place, $$'?'$$))) AS word
WHERE type = 'text'::regtype AND routines.name !~ '^_';

CREATE TABLE options AS
SELECT routine, given, place, key,
       (SELECT coalesce(jsonb_object_agg(name, value), '{}') FROM jsonb_each(coalesce(btrim(given[place], ''''), '{}')::jsonb) AS q (name, value)
        WHERE name = ANY (keys)) AS others
FROM variants JOIN routines AS r USING (routine) JOIN arguments AS a USING (routine),
     LATERAL (SELECT array_agg(key) FROM listed(call_of(routine, changed(given, place, $$'{"?": 1}'$$))) AS key) AS k (keys), unnest(keys) AS key
WHERE a.name = 'options' AND r.name !~ '^_' AND (is_usual OR :thorough::boolean);
CREATE FUNCTION with_option(o options, value jsonb) RETURNS text[]
RETURN changed((o).given, (o).place, quote_literal((o).others || jsonb_build_object((o).key, value)));

-- Each option at both ends of the range that its error states, or else with odd values.
CREATE TABLE optioned AS
SELECT routine, with_option(o, value) AS given
FROM options AS o, regexp_match((attempt(call_of(routine, with_option(o, '"?"')), 0.1)).message, 'number from (\S+) to (\S+),') AS ends,
     jsonb_array_elements(coalesce(to_jsonb(ends::numeric[]), '[true, false, "0", "1 ms", "1 s", "3660 days", [], [1], [8192], ["1 s"],
                                                                ["3660 days"], ["fan"], [[1, 1]], {"fan": [0]}]')) AS value;

CREATE TABLE calls AS
SELECT routine, kind, call_of(routine, given) AS call, NULL::outcome AS result
FROM routines AS r, LATERAL (
    SELECT given FROM variants WHERE routine = r.routine
    UNION SELECT given FROM optioned WHERE routine = r.routine
    UNION SELECT array_agg(CASE WHEN type = 'anyarray'::regtype THEN 'NULL::real[]' ELSE 'NULL' END ORDER BY place)
          FROM arguments WHERE routine = r.routine
    UNION SELECT changed(given, place, value) FROM changes JOIN variants USING (routine)
          WHERE routine = r.routine AND (is_usual OR :thorough::boolean AND value ~ 'far_|_times|one_|constants|holes')
    -- In some rows only.
    UNION SELECT changed(valid, place, format('CASE WHEN n %% 5 = 2 THEN (%1$s)::%3$s ELSE (%2$s)::%3$s END', value, valid[place],
                                              CASE WHEN type = 'anyarray'::regtype THEN 'float8[]' ELSE type::text END))
          FROM changes JOIN arguments USING (routine, place)
          WHERE routine = r.routine AND kind IN ('a', 'w') AND valid[place] IS NOT NULL
    -- Two at once.
    UNION (SELECT changed(changed(valid, a.place, a.value), b.place, b.value)
           FROM changes AS a JOIN changes AS b USING (routine)
           WHERE routine = r.routine AND a.place < b.place
           ORDER BY hashtext(a.value || a.place || b.value || b.place) LIMIT CASE WHEN :thorough::boolean THEN 50 ELSE 10 END)
) AS c (given)
-- A quick run makes the calls with a NULL, and a fixed fifth of the rest.
WHERE :thorough::boolean OR given = valid OR hashtext(given::text) % 5 = 0 OR ('NULL' = ANY (given) AND NOT 'NULL' = ANY (array_remove(valid, NULL)));

SET rasfp.memory_limit = '200MB';
UPDATE calls SET result = attempt(call, CASE WHEN :thorough::boolean THEN 1 ELSE 0.1 END) WHERE kind <> 'p';

-- A procedure commits, so it is called from here.
\set ON_ERROR_STOP off
\set VERBOSITY sqlstate
\o :scratch
SELECT format(E'%s;\nUPDATE calls SET result.state = :''SQLSTATE'' WHERE call = %L;', call, call) FROM calls WHERE kind = 'p';
\o
\i :scratch
\set ON_ERROR_STOP on

SELECT diag(format('%s calls of %s routines: %s gave a result, %s were cancelled, and the rest gave %s different errors',
                   count(*), count(DISTINCT routine), count(*) FILTER (WHERE (result).state = '00000'),
                   count(*) FILTER (WHERE (result).state = '57014'), count(DISTINCT (result).state) - 2)) FROM calls;
SELECT diag(format('no valid call of %s: %s', routine, failure)) FROM routines WHERE failure IS NOT NULL AND kind <> 'p' AND name !~ '^_|shard|share_model|schedule';
SELECT cmp_ok(avg((failure IS NULL)::integer), '>', 0.9, 'public routines have a valid call to start from')
FROM routines WHERE kind <> 'p' AND name !~ '^_|shard|share_model|schedule';
SELECT is_empty('SELECT routine FROM routines EXCEPT SELECT routine FROM calls WHERE (result).state IS NOT NULL',
                'every routine was called');
SELECT is_empty($$SELECT DISTINCT type FROM arguments JOIN pg_type AS t ON t.oid = type WHERE typtype <> 'c' AND type <> 'internal'::regtype
                  EXCEPT SELECT type FROM odd WHERE value <> 'NULL'$$, 'every type of argument has odd values');
SELECT is_empty($$SELECT min(call), (result).message FROM calls WHERE (result).state ~ '^(XX000|53200)' GROUP BY routine, 2$$,
                'no internal error, and no failed allocation');
SELECT is_empty($$SELECT min(call) FROM calls WHERE (result).has_nan GROUP BY routine$$, 'no NaN in a result');
SELECT is_empty(format('SELECT call, result FROM calls WHERE (result).stretch > %s', CASE WHEN :sanitized::boolean THEN 10 ELSE 1 END),
                'a cancel is answered within a second throughout');
SELECT is((attempt($$SELECT 'NaN'::real$$)).has_nan, true, 'a NaN would be seen');
