
CREATE TYPE rasfp.backtest_result AS (
    method text, incidents bigint, alarms bigint,
    "precision" double precision, recall double precision, f1 double precision,
    caught bigint, false_alarms bigint, false_alarms_per_day double precision,
    time_under_alarm double precision, lead_p10 interval, lead_median interval, lead_p90 interval,
    precision_low double precision, precision_high double precision,
    recall_low double precision, recall_high double precision,
    f1_low double precision, f1_high double precision,
    windows bigint, window_accuracy double precision, window_precision double precision,
    window_recall double precision, window_f1 double precision,
    roc_auc double precision, average_precision double precision,
    since timestamptz, until timestamptz, splits integer,
    is_baseline boolean, chosen text, beats_baselines boolean, verdict text
);
COMMENT ON TYPE rasfp.backtest_result IS 'A row of rasfp.backtest';

CREATE TYPE rasfp.backtest_point AS (
    threshold double precision, false_positive_rate double precision,
    window_recall double precision, window_precision double precision,
    alarms bigint, "precision" double precision, recall double precision, f1 double precision,
    false_alarms_per_day double precision
);
COMMENT ON TYPE rasfp.backtest_point IS 'A row of rasfp.backtest_curves';

CREATE TYPE rasfp.backtest_incident AS (
    scope text, started timestamptz, first_kind text, caught boolean, alarmed timestamptz,
    lead interval
);
COMMENT ON TYPE rasfp.backtest_incident IS 'A row of rasfp.backtest_incidents';

-- Three views of one replay. Each has an inner function that takes the model's value.
DO $$
DECLARE
    report record;
BEGIN
    FOR report IN VALUES
        ('backtest', 'backtest_result', 'Scores a predictor by incident on unseen time, beside the baselines'),
        ('backtest_curves', 'backtest_point', 'A predictor''s ROC and precision-recall curves on unseen time'),
        ('backtest_incidents', 'backtest_incident', 'Each unseen incident, and the alarm that caught it')
    LOOP
        EXECUTE format($f$
            CREATE FUNCTION rasfp._%1$s(
                model bytea, events regclass, since timestamptz, until timestamptz,
                failures regclass, maintenance regclass, telemetry regclass, retrain_every interval)
            RETURNS SETOF rasfp.%2$s
            LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_%1$s';
            COMMENT ON FUNCTION rasfp._%1$s IS 'Internal: %1$s, with a model value';

            CREATE FUNCTION rasfp.%1$s(
                name text, events regclass, since timestamptz DEFAULT NULL,
                until timestamptz DEFAULT NULL, retrain_every interval DEFAULT NULL,
                failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL,
                telemetry regclass DEFAULT NULL)
            RETURNS SETOF rasfp.%2$s
            LANGUAGE sql STABLE
            BEGIN ATOMIC
                SELECT * FROM rasfp._%1$s(rasfp.model(name), events, since, until, failures,
                                          maintenance, telemetry, retrain_every);
            END;
            COMMENT ON FUNCTION rasfp.%1$s IS %3$L;
        $f$, report.column1, report.column2, report.column3);
    END LOOP;
END
$$;

CREATE FUNCTION rasfp._require_split(split timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF split IS NULL OR NOT isfinite(split) THEN
        RAISE 'split must be a finite time' USING ERRCODE = 'invalid_parameter_value',
              HINT = 'Each setting is trained before the split and scored after it.';
    END IF;
    RETURN split;
END
$$;
COMMENT ON FUNCTION rasfp._require_split IS 'Internal: checks the argument of sweep';

CREATE FUNCTION rasfp.sweep(
    events regclass, split timestamptz, n_events integer[] DEFAULT '{15,60,240}',
    horizons interval[] DEFAULT '{30 min,1 h,2 h}', method text DEFAULT 'cnn',
    periods integer[] DEFAULT '{5,10}', min_lead interval DEFAULT '60 s',
    gap interval DEFAULT '60 s', per text DEFAULT 'machine',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, seed bigint DEFAULT 0,
    options jsonb DEFAULT '{}',
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (n_event integer, periods integer, horizon interval,
               window_accuracy double precision, window_precision double precision,
               window_recall double precision, window_f1 double precision,
               incidents bigint, alarms bigint, "precision" double precision,
               recall double precision, f1 double precision, validation_f1 double precision,
               beats_baselines boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH trained AS MATERIALIZED (
        SELECT size.n_event, size.periods, horizon,
               rasfp._fit_predictor(
                   events, method, horizon, min_lead, gap, per, since, rasfp._require_split(split),
                   seed, coalesce(options, '{}') || jsonb_strip_nulls(to_jsonb(size)),
                   failure_kind, failures, maintenance, NULL) AS model
        FROM (SELECT unnest(n_events) AS n_event, NULL::integer AS periods WHERE lower(method) = 'cnn'
              UNION ALL
              SELECT NULL, unnest(sweep.periods) WHERE lower(method) = 'period'
              UNION ALL
              SELECT NULL, NULL WHERE lower(method) IN ('cnn', 'period') IS NOT TRUE) AS size,
             unnest(horizons) AS horizon)
    SELECT trained.n_event, trained.periods, trained.horizon, b.window_accuracy, b.window_precision,
           b.window_recall, b.window_f1, b.incidents, b.alarms, b.precision, b.recall, b.f1,
           (rasfp._predictor_info(trained.model) #>> '{validation,f1}')::float8, b.beats_baselines
    FROM trained,
         rasfp._backtest(trained.model, events, split, until, failures, maintenance, NULL, NULL) AS b
    WHERE NOT b.is_baseline
    ORDER BY trained.n_event, trained.periods, trained.horizon;
END;
COMMENT ON FUNCTION rasfp.sweep IS 'Trains and backtests each window size with each horizon; stores nothing';
