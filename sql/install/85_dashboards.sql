
-- Series have the columns time, metric and value, in time order. Annotations have time, timeend,
-- text and tags. Both are as Grafana wants them.

CREATE FUNCTION rasfp._series_step(since timestamptz, until timestamptz, every interval, top integer)
RETURNS interval
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_series_step';
COMMENT ON FUNCTION rasfp._series_step IS 'Internal: checks a series'' arguments, and gives the length of its buckets';

CREATE FUNCTION rasfp.event_series(events regclass, since timestamptz, until timestamptz,
                                   every interval DEFAULT NULL, top integer DEFAULT 10, by text DEFAULT 'severity')
RETURNS TABLE ("time" timestamptz, metric text, value bigint)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_event_series';
COMMENT ON FUNCTION rasfp.event_series IS 'Events in each bucket of time, by severity, category, kind or place';

-- A counter is not guessed at: a short range would hide it, and a zoom would change the unit.
CREATE FUNCTION rasfp.sensor_series(telemetry regclass, sensor text, since timestamptz, until timestamptz,
                                    every interval DEFAULT NULL, places text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE ("time" timestamptz, metric text, value double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH frame AS MATERIALIZED (
        SELECT rasfp._series_step(since, until, every, 1) AS step
    ), readings AS MATERIALIZED (
        SELECT date_bin(step, ts, 'epoch') AS bucket, location, reading
        FROM frame, rasfp._sensor_readings(telemetry, '{"find_counters": false}' || coalesce(options, '{}'),
                                           sensor, since, until)
    )
    SELECT * FROM (
        SELECT bucket, metric, value
        FROM (SELECT bucket, percentile_disc('{0,0.5,1}'::float8[]) WITHIN GROUP (ORDER BY reading) AS figures
              FROM readings GROUP BY bucket) AS fleet,
             unnest('{(lowest),(median),(highest)}'::text[], figures) AS series (metric, value)
        UNION ALL
        SELECT bucket, location, percentile_disc(0.5) WITHIN GROUP (ORDER BY reading)
        FROM readings WHERE location = ANY (places) GROUP BY bucket, location) AS series
    ORDER BY bucket, metric COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.sensor_series IS 'A sensor''s lowest, median and highest reading in each bucket of time';

CREATE FUNCTION rasfp.score_series(monitor text, since timestamptz, until timestamptz,
                                   every interval DEFAULT NULL, top integer DEFAULT 10)
RETURNS TABLE ("time" timestamptz, metric text, value double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH frame AS MATERIALIZED (
        SELECT rasfp._series_step(since, until, every, top) AS step
    ), peaks AS MATERIALIZED (
        SELECT date_bin(step, ts, 'epoch') AS bucket, scope, max(score) AS score
        FROM frame, rasfp._monitor_scores(rasfp._find_monitor(score_series.monitor, current_schemas(false), false),
                                          since, until)
        GROUP BY 1, 2
    ), worst AS (
        SELECT scope, coalesce(nullif(scope, ''), '(machine)') AS metric
        FROM peaks GROUP BY scope ORDER BY max(score) DESC, scope COLLATE "C" LIMIT top
    )
    SELECT bucket, coalesce(metric, '(others)'), max(score)
    FROM peaks LEFT JOIN worst USING (scope)
    GROUP BY bucket, worst.metric ORDER BY bucket, worst.metric COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.score_series IS 'A monitor''s highest score in each bucket of time, for its worst scopes';

CREATE VIEW rasfp.retention_series AS
SELECT started AS "time", relation AS metric,
       (sum(bytes - archive_bytes) OVER (PARTITION BY relation ORDER BY started))::bigint AS value
FROM rasfp.retention_log WHERE bytes > 0 ORDER BY started, relation;
GRANT SELECT ON rasfp.retention_series TO PUBLIC;
COMMENT ON VIEW rasfp.retention_series IS 'The bytes that each table''s logged retention runs have saved so far';

-- Grafana shows an annotation's text as HTML, and splits its tags at commas.
CREATE FUNCTION rasfp._html_text(plain text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_html_text';
COMMENT ON FUNCTION rasfp._html_text IS 'Internal: HTML that shows a text';

CREATE FUNCTION rasfp._tags(VARIADIC tags text[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT string_agg(replace(tag, ',', ';'), ',' ORDER BY number)
        FROM unnest(tags) WITH ORDINALITY AS given (tag, number) WHERE tag <> '');
COMMENT ON FUNCTION rasfp._tags IS 'Internal: the tags of an annotation';

CREATE FUNCTION rasfp._checked_top(top integer) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF top < 0 THEN
        RAISE 'top must be 0 or more, not %', top USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN top;
END
$$;
COMMENT ON FUNCTION rasfp._checked_top IS 'Internal: the most annotations to give';

CREATE FUNCTION rasfp.incident_annotations(
    events regclass, since timestamptz, until timestamptz, top integer DEFAULT 500,
    gap interval DEFAULT '60 s', per text DEFAULT 'machine',
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE ("time" timestamptz, timeend timestamptz, text text, tags text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT started, ended,
           rasfp._html_text(format('%s (%s %s)', left(description, 300), largest.events,
                                   CASE largest.events WHEN 1 THEN 'event' ELSE 'events' END)),
           rasfp._tags('incident', split_part(first_kind, '|', 3), coalesce(nullif(ancestor, ''), first_location))
    FROM (SELECT * FROM rasfp.incidents(events, gap, per, since, until, failure_kind, failures, maintenance)
                        WITH ORDINALITY AS i
          ORDER BY i.events DESC, ordinality LIMIT rasfp._checked_top(top)) AS largest,
         coalesce(nullif(first_message, ''), nullif(btrim(regexp_replace(first_kind, '[|]+', ' ', 'g')), ''),
                  'failure') AS description
    ORDER BY ordinality;
END;
COMMENT ON FUNCTION rasfp.incident_annotations IS 'The largest incidents that start in a period, as annotations';

CREATE FUNCTION rasfp.alert_annotations(monitor text, since timestamptz, until timestamptz, top integer DEFAULT 500)
RETURNS TABLE ("time" timestamptz, timeend timestamptz, text text, tags text, scope text, peak double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT opened, coalesce(closed, greatest(statement_timestamp(), opened)),
           rasfp._html_text(concat_ws(': ', coalesce(nullif(scope, ''), 'machine'), cause,
                                      nullif(array_to_string(reasons, '; '), ''))),
           rasfp._tags('alert', latest.monitor, cause, CASE WHEN closed IS NULL THEN 'on' ELSE 'closed' END, scope),
           scope, peak
    FROM (SELECT a.*
          FROM rasfp._find_monitor(alert_annotations.monitor, current_schemas(false), false) AS found,
               rasfp._unclosed_rows(rasfp._beside(found.store, 'rasfp_alerts'), NULL::rasfp._alert_row,
                                    (found.m).name, coalesce(since, '-infinity')) AS a
          WHERE part_of IS NULL AND (closed < since OR opened >= until) IS NOT TRUE
          ORDER BY opened DESC, scope COLLATE "C" DESC, cause COLLATE "C" DESC LIMIT rasfp._checked_top(top)) AS latest
    ORDER BY opened, scope COLLATE "C", cause COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.alert_annotations IS 'The latest alerts of a monitor that were on in a period, as annotations';

-- A guess from the catalog alone, for a dashboard's menus. A menu picks its first entry unasked, and
-- any role can offer a view whose code would then run as the reader.
CREATE VIEW rasfp.sources AS
SELECT t.oid::regclass AS relation, CASE WHEN marks_failures THEN 'events' ELSE 'telemetry' END AS kind,
       t.oid IN (SELECT relation FROM rasfp.monitors) AS monitored,
       pg_has_role(t.relowner, current_user, 'USAGE') OR pg_has_role(t.relowner, 'pg_database_owner', 'USAGE') AS trusted
FROM pg_catalog.pg_class AS t JOIN pg_catalog.pg_namespace AS n ON n.oid = t.relnamespace,
     LATERAL (SELECT bool_or(atttypid IN ('timestamptz'::regtype, 'timestamp'::regtype)) AS has_time,
                     bool_or(lower(attname) IN ('severity', 'failure')) AS marks_failures,
                     bool_or(atttypid = ANY ('{int2,int4,int8,real,float8,numeric}'::regtype[])
                             AND attname !~* '(^|_)id$') AS has_readings
              FROM pg_catalog.pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped) AS columns
WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition AND t.relname !~ '^rasfp_'
  AND n.nspname !~ '^(pg_|information_schema$|rasfp$)' AND has_schema_privilege(n.oid, 'USAGE')
  AND has_table_privilege(t.oid, 'SELECT') AND has_time AND (marks_failures OR has_readings)
  AND NOT EXISTS (SELECT FROM rasfp.retention_policies AS p, rasfp._history_parts(p.archive) AS parts
                  WHERE t.oid IN (parts.archive, parts.archived));
GRANT SELECT ON rasfp.sources TO PUBLIC;
COMMENT ON VIEW rasfp.sources IS 'The relations that the caller may read and that look like events or telemetry';
