
-- Scheduled retraining. The last period is kept from a new version, and both versions are tried on it.

CREATE FUNCTION rasfp._refit_predictor(model bytea, events regclass, since timestamptz, until timestamptz,
                                       failures regclass, maintenance regclass, telemetry regclass)
RETURNS bytea
LANGUAGE c STABLE COST 1000000 AS 'MODULE_PATHNAME', 'rasfp_refit_predictor';
COMMENT ON FUNCTION rasfp._refit_predictor IS 'Internal: trains a predictor''s settings on another period';

CREATE FUNCTION rasfp._refit_detector(model bytea, telemetry regclass, since timestamptz, until timestamptz,
                                      map_options jsonb DEFAULT '{"network": false}')
RETURNS bytea
LANGUAGE c STABLE COST 1000000 AS 'MODULE_PATHNAME', 'rasfp_refit_detector';
COMMENT ON FUNCTION rasfp._refit_detector IS 'Internal: trains a detector''s settings on another period';

CREATE VIEW rasfp.retraining_log AS
SELECT t.schema, trial.*, t.owner
FROM rasfp._state_tables('rasfp_retraining_log', 'rasfp._trial_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._trial_row) AS trial;
GRANT SELECT ON rasfp.retraining_log TO PUBLIC;
COMMENT ON VIEW rasfp.retraining_log IS 'Each trial of a new version against the current one';

-- In the log's time. The new version needs a period that the current one lacks, and the trial another.
CREATE FUNCTION rasfp._retraining_due(w rasfp._monitors) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN ((w).m).retrain_every + greatest(
    ((w).m).trained_until + ((w).m).retrain_every,
    (SELECT max(until) FROM rasfp.retraining_log
     WHERE (schema, owner, monitor) = ((w).schema, (w).owner, ((w).m).name) AND outcome <> 'failed'));
COMMENT ON FUNCTION rasfp._retraining_due IS 'Internal: when a monitor''s model is next retrained';

CREATE FUNCTION rasfp._judge_by_f1(INOUT trial rasfp._trial_row, f1 double precision[], is_clear boolean, cases text)
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    trial.measure := 'f1';
    trial.old_figure := f1[1];
    trial.new_figure := f1[2];
    trial.outcome := CASE WHEN is_clear THEN 'promoted' ELSE 'kept' END;
    trial.detail := format(CASE WHEN is_clear THEN 'the new version is clearly better on %s'
                                WHEN is_clear IS NULL THEN '%s are too few, or too close together, to judge by'
                                WHEN f1[2] > f1[1] THEN 'the new version''s lead on %s may be chance'
                                ELSE 'the new version is no better on %s' END, cases);
END
$$;
COMMENT ON FUNCTION rasfp._judge_by_f1 IS 'Internal: records a trial that had a truth to go by';

-- Each version's F1 must lie outside the other's 95% interval.
CREATE FUNCTION rasfp._try_predictor(m rasfp._monitor_row, INOUT trial rasfp._trial_row, models bytea[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    f1 double precision[];
    low double precision[];
    high double precision[];
    incidents bigint;
BEGIN
    SELECT array_agg(coalesce(b.f1, 0) ORDER BY n), array_agg(b.f1_low ORDER BY n), array_agg(b.f1_high ORDER BY n),
           min(b.incidents)
    INTO f1, low, high, incidents
    FROM unnest(models) WITH ORDINALITY AS contender (model, n),
         rasfp._backtest(model, m.relation, trial.since, trial.until, m.failures, m.maintenance, m.telemetry, NULL) AS b
    WHERE NOT b.is_baseline AND b.splits = 0 HAVING count(*) = 2;
    trial := rasfp._judge_by_f1(trial, f1, f1[2] > high[1] AND low[2] > f1[1], coalesce(incidents, 0) || ' incidents');
END
$$;
COMMENT ON FUNCTION rasfp._try_predictor IS 'Internal: scores the current and the new predictor on unseen time';

-- Without labels, the one thing known is that most snapshots are healthy. So a new version wins if the
-- current one has drifted far over its budget of false alarms and the new one has not, unless its
-- scores lie so far under its threshold that it would miss faults too.
CREATE FUNCTION rasfp._try_detector(m rasfp._monitor_row, INOUT trial rasfp._trial_row, models bytea[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    budget double precision := coalesce((m.settings ->> 'false_alarms')::float8, (m.settings ->> 'nu')::float8, 0.001);
    figures double precision[];
    high_scores double precision[];
    abnormal bigint;
BEGIN
    IF m.failures IS NOT NULL OR rasfp._has_column(m.relation, 'abnormal') THEN
        BEGIN
            SELECT array_agg(coalesce(c.f1, 0) ORDER BY n), min(c.abnormal) INTO figures, abnormal
            FROM unnest(models) WITH ORDINALITY AS contender (model, n),
                 rasfp._compare_detectors(model, m.relation, trial.since, trial.until, m.failures) AS c;
        EXCEPTION WHEN no_data_found THEN
            abnormal := 0;
        END;
    END IF;
    IF abnormal >= 30 THEN
        trial := rasfp._judge_by_f1(trial, figures, figures[2] >= figures[1] + 0.05, abnormal || ' abnormal snapshots');
        RETURN;
    END IF;

    SELECT array_agg(share ORDER BY n), array_agg(high ORDER BY n) INTO figures, high_scores
    FROM unnest(models) WITH ORDINALITY AS contender (model, n), LATERAL (
        SELECT avg(anomalous::integer) AS share, percentile_disc(0.999) WITHIN GROUP (ORDER BY score) AS high
        FROM rasfp._detect(model, m.relation, trial.since, trial.until, NULL, 1)
        WHERE cardinality(sensors) > 0) AS scored;
    trial.measure := 'anomalous share';
    trial.old_figure := figures[1];
    trial.new_figure := figures[2];
    trial.detail := CASE
        WHEN (figures[1] > 2 * budget) IS NOT TRUE THEN 'the current version is within twice its budget of false alarms'
        WHEN (figures[2] <= figures[1] / 2) IS NOT TRUE THEN 'the new version does not halve the anomalous snapshots'
        WHEN high_scores[2] < 0.25 THEN 'the new version''s scores are so low that it would miss faults' END;
    trial.outcome := CASE WHEN trial.detail IS NULL THEN 'promoted' ELSE 'kept' END;
    trial.detail := coalesce(trial.detail, 'the current version has drifted, and the new one fits the telemetry');
END
$$;
COMMENT ON FUNCTION rasfp._try_detector IS 'Internal: scores the current and the new detector on unseen time';

CREATE FUNCTION rasfp._retrain(m rasfp._monitor_row, used rasfp._model_row, INOUT trial rasfp._trial_row)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    since timestamptz := coalesce(trial.since - m.retrain_on, (used.info ->> 'since')::timestamptz);
    rival bytea;
BEGIN
    IF rasfp._owner(m.models) <> current_user THEN
        RAISE 'model "%" belongs to another role', m.model USING ERRCODE = 'insufficient_privilege';
    ELSIF m.kind = 'predictor' THEN
        rival := rasfp._refit_predictor(used.model, m.relation, since, trial.since, m.failures, m.maintenance,
                                        m.telemetry);
        trial := rasfp._try_predictor(m, trial, ARRAY[used.model, rival]);
    ELSE
        rival := rasfp._refit_detector(used.model, m.relation, since, trial.since);
        trial := rasfp._try_detector(m, trial, ARRAY[used.model, rival]);
    END IF;
    IF trial.outcome = 'promoted' THEN
        PERFORM pg_advisory_xact_lock(m.models::oid::integer, hashtext(m.model));
        IF (rasfp._current_version(m)).created = used.created THEN
            trial.new_version := (rasfp._save_model(m.models, m.model, rival)).version;
        ELSE
            trial.outcome := 'kept';
            trial.detail := 'another version became current during the trial';
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._retrain IS 'Internal: trains a new version, and makes it current if it is better';

-- It takes no lock that a run of the monitor needs, since training can be long.
CREATE FUNCTION rasfp._retraining_step(INOUT task rasfp._monitor_task)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' SET jit = off
AS $$
DECLARE
    w rasfp._monitors;
    used rasfp._model_row;
    trial rasfp._trial_row;
    hint text;
BEGIN
    task.outcome := 'skipped';
    IF clock_timestamp() > task.deadline
       OR NOT pg_try_advisory_xact_lock(task.store::oid::integer, hashtext(task.name)) THEN
        RETURN;
    END IF;
    SELECT * INTO w FROM rasfp._monitors
    WHERE is_own AND store = task.store AND (m).name = task.name AND (m).retrain_every IS NOT NULL;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    trial := (task.name, clock_timestamp(), (w.m).settled_until - (w.m).retrain_every, (w.m).settled_until,
              NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    BEGIN
        PERFORM rasfp._require_link(w.store, w.m), rasfp._check_monitor(w.m);
        used := rasfp._current_version(w.m);
        w.m := rasfp._with_version(w.m, used);
        IF trial.until < rasfp._retraining_due(w) THEN
            RETURN;
        END IF;
        trial.old_version := used.version;
        trial := rasfp._retrain(w.m, used, trial);
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        trial.outcome := 'failed';
        trial.detail := concat_ws('. ', SQLERRM, nullif(hint, ''));
        task.error := trial.detail;
    END;
    EXECUTE format($sql$
        DELETE FROM ONLY %1$s WHERE monitor = ($1).monitor AND started <= (
            SELECT started FROM ONLY %1$s WHERE monitor = ($1).monitor ORDER BY started DESC OFFSET 999 LIMIT 1);
        INSERT INTO %1$s (%2$s) SELECT ($1).*
        $sql$, rasfp._beside(task.store, 'rasfp_retraining_log'), rasfp._column_list('rasfp._trial_row'))
    USING trial;
    task.outcome := trial.outcome;
END
$$;
COMMENT ON FUNCTION rasfp._retraining_step IS 'Internal: one transaction of a run of retraining';

CREATE PROCEDURE rasfp.run_retraining(monitor text DEFAULT NULL, max_time interval DEFAULT '6 hours')
LANGUAGE plpgsql
AS $$
DECLARE
    tasks rasfp._monitor_task[] := rasfp._monitor_tasks(monitor, max_time, pg_catalog.current_schemas(false));
BEGIN
    CALL rasfp._work_through('retraining', tasks);
END
$$;
COMMENT ON PROCEDURE rasfp.run_retraining IS
    'Retrains the models of the caller''s monitors that are due, and promotes the versions that do better';

CREATE FUNCTION rasfp.schedule_retraining(schedule text DEFAULT '43 3 * * *', max_time interval DEFAULT '6 hours')
RETURNS bigint
LANGUAGE sql
RETURN rasfp._schedule('retraining', schedule, max_time);
COMMENT ON FUNCTION rasfp.schedule_retraining IS 'Has pg_cron retrain the caller''s models when due; returns the job''s id';
