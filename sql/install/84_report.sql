
CREATE FUNCTION rasfp._report_space() RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT jsonb_build_object('count', count(*), 'bytes', sum(bytes), 'archive_bytes', sum(archive_bytes),
                              'tables', jsonb_agg(archived ORDER BY rank) FILTER (WHERE rank <= 10))
    FROM (SELECT relation, sum(rows) AS rows, sum(inexact_rows) AS inexact_rows, sum(dropped_rows) AS dropped_rows,
                 sum(bytes) AS bytes, sum(archive_bytes) AS archive_bytes,
                 row_number() OVER (ORDER BY sum(bytes) DESC, relation COLLATE "C") AS rank
          FROM rasfp.retention_log GROUP BY relation HAVING sum(bytes) > 0) AS archived
    HAVING count(*) > 0;
END;
COMMENT ON FUNCTION rasfp._report_space IS 'Internal: the space that retention has saved, for a report';

-- NULL for no name.
CREATE FUNCTION rasfp._report_model_info(name text, model bytea, kind text) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    info jsonb := rasfp.model_info(model);
BEGIN
    IF info ->> 'kind' <> kind THEN
        RAISE 'model "%" is a %, not a %', name, info ->> 'kind', kind USING ERRCODE = 'wrong_object_type';
    END IF;
    RETURN info;
END
$$;
COMMENT ON FUNCTION rasfp._report_model_info IS 'Internal: model_info for a model that must be of a kind';

CREATE FUNCTION rasfp._predictor_relation(model bytea, events regclass, role text, given regclass)
RETURNS regclass
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_predictor_relation';
COMMENT ON FUNCTION rasfp._predictor_relation IS
    'Internal: the failures or maintenance that a predictor would read, unless a relation is given';

CREATE FUNCTION rasfp._report_facts(
    events regclass, telemetry regclass, predictor text, detector text, since timestamptz, until timestamptz,
    gap interval, per text, failure_kind text, failures regclass, maintenance regclass)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH models AS MATERIALIZED (
        SELECT CASE WHEN predictor IS NOT NULL THEN rasfp.model(predictor) END AS predicting,
               CASE WHEN detector IS NOT NULL THEN rasfp.model(detector) END AS detecting
    ), infos AS MATERIALIZED (
        SELECT *, rasfp._report_model_info(predictor, predicting, 'predictor') AS p,
               rasfp._report_model_info(detector, detecting, 'detector') AS d
        FROM models
    ), parts AS MATERIALIZED (
        SELECT *, ROW(events, coalesce(gap, (p #>> '{settings,gap}')::interval, '60 s'),
                      coalesce(per, p #>> '{settings,per}', 'machine'), since, until,
                      coalesce(failure_kind, p #>> '{settings,failure_kind}'),
                      rasfp._predictor_relation(predicting, events, 'failures', failures),
                      rasfp._predictor_relation(predicting, events, 'maintenance', maintenance)
                  )::rasfp._report_log AS log,
               CASE WHEN telemetry IS NOT NULL
                    THEN rasfp._report_telemetry(telemetry, detector, d -> 'settings', since, until) END AS sensed
        FROM infos
    )
    SELECT jsonb_build_object(
        'events', CASE WHEN events IS NOT NULL THEN rasfp._report_events(
            log, coalesce((p #>> '{settings,horizon}')::interval, '1 h'),
            coalesce((p #>> '{settings,min_lead}')::interval, '60 s')) END,
        'predictor', CASE WHEN p IS NOT NULL THEN rasfp._report_predictor(predictor, p, log, telemetry) END,
        'telemetry', sensed,
        'detector', CASE WHEN d IS NOT NULL THEN jsonb_build_object(
            'name', detector, 'until', rasfp._seconds((d ->> 'until')::timestamptz),
            'network', rasfp._report_network(
                detecting, (d #> '{settings,network}')::boolean,
                ARRAY(SELECT jsonb_array_elements_text(nullif(sensed #> '{anomalies,blamed}', 'null'))))) END,
        'space', rasfp._report_space())
    FROM parts;
END;
COMMENT ON FUNCTION rasfp._report_facts IS 'Internal: all that a report says';

CREATE FUNCTION rasfp._report_page(facts jsonb, title text, note text) RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_report_page';
COMMENT ON FUNCTION rasfp._report_page IS 'Internal: draws a report''s facts';

-- The planner overrates these queries, and compiling them would take longer than running them.
CREATE FUNCTION rasfp.report(
    events regclass DEFAULT NULL, telemetry regclass DEFAULT NULL, predictor text DEFAULT NULL,
    detector text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    title text DEFAULT NULL, note text DEFAULT NULL, gap interval DEFAULT NULL, per text DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS text
LANGUAGE sql STABLE SET jit = off SET extra_float_digits = 1
RETURN rasfp._report_page(rasfp._report_facts(events, telemetry, predictor, detector, since, until, gap, per,
                                              failure_kind, failures, maintenance), title, note);
COMMENT ON FUNCTION rasfp.report IS 'A self-contained HTML page on incidents, prediction, anomalies and space saved';
