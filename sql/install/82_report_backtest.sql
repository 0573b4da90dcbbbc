
CREATE FUNCTION rasfp._backtest_views(
    model bytea, events regclass, since timestamptz, until timestamptz,
    failures regclass, maintenance regclass, telemetry regclass, retrain_every interval)
RETURNS TABLE (score rasfp.backtest_result, incident rasfp.backtest_incident, point rasfp.backtest_point)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_backtest_views';
COMMENT ON FUNCTION rasfp._backtest_views IS
    'Internal: the rows of backtest, backtest_incidents and backtest_curves, from one replay';

CREATE FUNCTION rasfp._report_backtest(predictor text, log rasfp._report_log, telemetry regclass, horizon interval)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH replay AS MATERIALIZED (
        SELECT * FROM rasfp._backtest_views(rasfp.model(predictor), (log).events, (log).since, (log).until,
                                            (log).failures, (log).maintenance, telemetry, NULL) WITH ORDINALITY
    ), scores AS MATERIALIZED (
        SELECT (score).*, ordinality FROM replay WHERE num_nonnulls(score) = 1
    ), outcomes AS MATERIALIZED (
        SELECT (incident).*, row_number() OVER (ORDER BY ordinality) AS item
        FROM replay WHERE num_nonnulls(incident) = 1
    ), kinds AS (
        SELECT kind, count(*) AS incidents, count(*) FILTER (WHERE caught) AS caught,
               row_number() OVER (ORDER BY count(*) DESC, kind COLLATE "C") AS rank
        FROM outcomes JOIN rasfp._report_kinds(ARRAY(SELECT first_kind FROM outcomes ORDER BY item)) USING (item)
        GROUP BY kind
    ), leads AS (
        SELECT least(floor(rasfp._seconds(lead) / width), 11) * width AS start, count(*)
        FROM outcomes, (SELECT rasfp._seconds(horizon) / 12) AS bar (width)
        WHERE caught GROUP BY 1
    )
    SELECT jsonb_build_object(
        'splits', splits, 'verdict', verdict, 'beats_baselines', beats_baselines,
        'lead_p10', rasfp._seconds(lead_p10), 'lead_median', rasfp._seconds(lead_median),
        'lead_p90', rasfp._seconds(lead_p90),
        'methods', (SELECT jsonb_agg(s ORDER BY ordinality)
                    FROM (SELECT method, incidents, caught, alarms, "precision", recall, f1, f1_low, f1_high,
                                 false_alarms_per_day, ordinality FROM scores) AS s),
        'timeline', (SELECT rasfp._report_timeline(array_agg(started), array_agg((NOT o.caught)::integer),
                                                   model.since, model.until) FROM outcomes AS o),
        'kinds', (SELECT jsonb_agg(kinds ORDER BY rank) FROM kinds WHERE rank <= 6),
        'leads', jsonb_build_object(
            'width', rasfp._seconds(horizon) / 12,
            'bars', (SELECT jsonb_agg(jsonb_build_array(start, 0, count) ORDER BY start) FROM leads)),
        'curve', (SELECT jsonb_agg(jsonb_build_array((point).recall, (point).precision) ORDER BY ordinality)
                  FROM replay WHERE num_nonnulls(point) = 1))
    FROM scores AS model WHERE NOT is_baseline;
END;
COMMENT ON FUNCTION rasfp._report_backtest IS 'Internal: a report''s backtest and lead times';

CREATE FUNCTION rasfp._report_predictor(predictor text, info jsonb, log rasfp._report_log, telemetry regclass)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT jsonb_build_object(
        'name', predictor, 'chosen', info -> 'chosen', 'per', info #> '{settings,per}',
        'horizon', rasfp._seconds(horizon), 'min_lead', rasfp._seconds((info #>> '{settings,min_lead}')::interval),
        'until', rasfp._seconds((info ->> 'until')::timestamptz),
        'validation', (SELECT jsonb_agg(value || jsonb_build_object('method', key)
                                        ORDER BY value -> 'f1' DESC, key COLLATE "C")
                       FROM jsonb_each(info #> '{validation,methods}')),
        'backtest', CASE WHEN (log).events IS NOT NULL THEN rasfp._report_try(
            current_setting('search_path'), log, predictor,
            CASE WHEN info -> 'settings' ? 'telemetry' THEN telemetry END, horizon) END)
    FROM CAST(info #>> '{settings,horizon}' AS interval) AS horizon;
END;
COMMENT ON FUNCTION rasfp._report_predictor IS 'Internal: what a report says of its predictor';
