
-- Running monitors. A run first plans each one's target, then scores up to it in batches.
--
-- The model's state ends at settled_until, which never passes the newest row. On a live log scores go
-- on into the silence after that, up to scored_until, but no state is kept of it: if the silence
-- turns out to be a collector's stall, its rows are still scored when they come.

-- Rows that have turned up in a period since it was scored. Each batch is counted again 1, 4, 16, ...
-- runs later, so the cost is a fixed multiple of the new rows.
CREATE FUNCTION rasfp._count_late_rows(store regclass, INOUT m rasfp._monitor_row)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    late bigint;
BEGIN
    EXECUTE format($sql$
        WITH recount AS MATERIALIZED (
            SELECT run, since, rasfp._count_rows($1, since, until) - rows - late_rows AS late FROM ONLY %1$s
            WHERE monitor = ($1).name AND run = ANY ($2) AND until > ($1).settled_until - interval '24 h'
        ), noted AS (
            UPDATE ONLY %1$s AS b SET late_rows = late_rows + late FROM recount
            WHERE (b.monitor, b.run, b.since) = (($1).name, recount.run, recount.since) AND b.run = ANY ($2)
              AND late > 0)
        SELECT sum(late) FROM recount WHERE late > 0
        $sql$, rasfp._beside(store, 'rasfp_monitor_log'))
    INTO late USING m, ARRAY(SELECT m.runs - (1 << 2 * i) FROM generate_series(0, 5) AS i);
    IF late > 0 THEN
        m.late_rows := m.late_rows + late;
        m.late_found := m.last_run;
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._count_late_rows IS 'Internal: finds the rows that came too late to be scored';

-- How far the log is complete. Its time is that of the newest row, and goes on with the clock from
-- when that row came. A detector has nothing to say in silence, but for the last bucket.
CREATE FUNCTION rasfp._complete_until(m rasfp._monitor_row) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN greatest((m).settled_until, (m).newest_row + '1 us' + least(
    rasfp._fixed((m).last_run - (m).heard) - (m).delay,
    CASE WHEN NOT rasfp._is_live(m) THEN '0' WHEN (m).kind = 'detector' THEN rasfp._bucket(m)
         ELSE (m).max_silence END));
COMMENT ON FUNCTION rasfp._complete_until IS 'Internal: the time before which a monitor expects no more rows';

CREATE FUNCTION rasfp._plan_monitor(store regclass, INOUT m rasfp._monitor_row)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seen record;
BEGIN
    -- After a restart, collectors get as long to send what they have kept as any row gets.
    IF rasfp._is_live(m) AND m.added < pg_postmaster_start_time()
       AND m.last_run < pg_postmaster_start_time() + m.delay THEN
        m.outcome := 'waiting';
        RETURN;
    END IF;
    PERFORM rasfp._current_version(m);
    seen := rasfp._newest_row(m, m.last_run);
    m.early_rows := seen.early_rows;
    IF seen.newest IS NOT NULL THEN
        m.newest_row := seen.newest;
        -- A row that is dated after the previous run came about when it says.
        m.heard := CASE WHEN m.last_run - seen.newest < least(m.run_gap, m.max_silence) AND m.run_gap IS NOT NULL
                        THEN seen.newest ELSE m.last_run END;
    END IF;
    m.runs := m.runs + 1;
    m.indexed := rasfp._is_indexed(m);
    m := rasfp._await_writers(m, rasfp._complete_until(m));
    m := rasfp._count_late_rows(store, m);
    m.outcome := 'running';
END
$$;
COMMENT ON FUNCTION rasfp._plan_monitor IS 'Internal: the first step of a monitor''s run';

-- Stores the scores up to "until", and returns the next state and the rows that were read. One
-- statement does both, so that they see the same rows.
--
-- Most scores of a backlog would be pruned before the run ends. Of those, only the ones that alerts
-- depend on are stored: the high ones, and all of a round that has, or may yet have, a crowd of alarms.
CREATE FUNCTION rasfp._step_model(store regclass, m rasfp._monitor_row, model bytea, INOUT state bytea,
                                  until timestamptz, OUT rows bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format($sql$
        WITH step (ts, scope, score, alarm, cause, sensors, state) AS MATERIALIZED (%2$s),
        crowded AS MATERIALIZED (
            SELECT date_bin($7, ts, $8) AS round FROM step WHERE alarm GROUP BY 1 HAVING count(*) >= 10
        ), stored AS (
            INSERT INTO %1$s (monitor, ts, scope, score, version, alarm, cause, sensors)
            SELECT DISTINCT ON (ts, scope COLLATE "C") ($1).name, ts, scope, score, ($1).version, alarm, cause, sensors
            FROM step
            WHERE (ts >= $6 OR alarm OR score >= ($1).clear_below * ($1).threshold
                   OR date_bin($7, ts, $8) IN (TABLE crowded))
              AND (ts >= ($1).scored_until OR NOT EXISTS (
                  SELECT FROM ONLY %1$s AS s WHERE (s.monitor, s.ts, s.scope) = (($1).name, step.ts, step.scope) OFFSET 0))
            ORDER BY ts, scope COLLATE "C", alarm DESC, score DESC)
        SELECT state, rasfp._count_rows($1, ($1).settled_until, $5) FROM step WHERE ts IS NULL
        $sql$, rasfp._beside(store, 'rasfp_scores'),
        CASE m.kind WHEN 'detector' THEN $sql$
            SELECT ts, location, score, anomalous, cause, CASE WHEN anomalous OR sensors = '{}' THEN sensors END, state
            FROM rasfp._detect_step($2, ($1).relation, $3, $4, $5, 5) $sql$
        ELSE $sql$
            SELECT ts, scope, probability, alarm, NULL::text, NULL::text[], state
            FROM rasfp._predict_step($2, ($1).relation, $3, $4, $5, ($1).failures, ($1).maintenance,
                                     ($1).telemetry) $sql$ END)
    INTO state, rows
    -- Without a state, the bucket that the last step left unfinished must be taken up again.
    USING m, model, state,
          CASE WHEN state IS NULL THEN greatest(m.since, m.settled_until - rasfp._bucket(m)) ELSE m.settled_until END,
          until, least(until, least(m.target, m.newest_row) - m.keep_scores) - 2 * rasfp._round_length(m),
          rasfp._round_length(m), rasfp._round_origin(m);
END
$$;
COMMENT ON FUNCTION rasfp._step_model IS 'Internal: one step of a monitor''s model';

-- Statistics still count the rows that were pruned, and only a plain index scan learns to skip them.
CREATE FUNCTION rasfp._prune_monitor(store regclass, m rasfp._monitor_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    part record;
BEGIN
    FOR part IN
        SELECT * FROM (VALUES ('rasfp_scores', 'ts', m.keep_scores + 2 * rasfp._round_length(m)),
                              ('rasfp_monitor_log', 'until', greatest(m.keep_scores, '24 h')),
                              ('rasfp_alerts', 'closed', m.keep_alerts), ('rasfp_silences', 'until', m.keep_alerts))
                      AS parts (family, time_column, keep)
    LOOP
        EXECUTE format('DELETE FROM ONLY %s WHERE monitor = $1 AND %I < $2', rasfp._beside(store, part.family),
                       part.time_column)
        USING m.name, m.settled_until - part.keep;
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._prune_monitor IS 'Internal: removes what a monitor no longer keeps';

CREATE FUNCTION rasfp._score_batch(store regclass, INOUT m rasfp._monitor_row, until timestamptz, settles boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    used rasfp._model_row := rasfp._current_version(m);
    states regclass := rasfp._beside(store, 'rasfp_monitor_states');
    since timestamptz := m.settled_until - rasfp._bucket(m);
    state bytea;
    step record;
BEGIN
    m := rasfp._with_version(m, used);
    EXECUTE format('SELECT state FROM ONLY %s WHERE monitor = $1', states) INTO state USING m.name;
    IF settles AND m.scored_until > m.settled_until THEN
        EXECUTE format('DELETE FROM ONLY %s WHERE monitor = $1 AND ts >= $2', rasfp._beside(store, 'rasfp_scores'))
        USING m.name, m.settled_until;
        m.scored_until := m.settled_until;
    END IF;
    BEGIN
        step := rasfp._step_model(store, m, used.model, state, until);
    EXCEPTION WHEN object_not_in_prerequisite_state OR invalid_binary_representation OR feature_not_supported THEN
        -- The state is another version's, or damaged. History gives the same again.
        step := rasfp._step_model(store, m, used.model, NULL, until);
    END;
    m.scored_until := until;
    IF settles THEN
        EXECUTE format('INSERT INTO %s (monitor, state) VALUES ($1, $2)
                        ON CONFLICT (monitor) DO UPDATE SET state = excluded.state', states)
        USING m.name, step.state;
        EXECUTE format('INSERT INTO %s (%s) SELECT ($1).*', rasfp._beside(store, 'rasfp_monitor_log'),
                       rasfp._column_list('rasfp._batch_row'))
        USING (m.name, m.runs, m.settled_until, until, m.version, step.rows, 0, clock_timestamp())::rasfp._batch_row;
        m.settled_until := until;
        m.rows := m.rows + step.rows;
    END IF;
    PERFORM rasfp._fold_scores(store, m, since);
    PERFORM rasfp._merge_into_fleet(store, m, since);
    PERFORM rasfp._explain_alerts(store, m, used.model, since - rasfp._bucket(m));
    PERFORM rasfp._announce(store, m, since - rasfp._bucket(m));
    PERFORM rasfp._prune_monitor(store, m);
END
$$;
COMMENT ON FUNCTION rasfp._score_batch IS 'Internal: scores one batch, and updates the alerts';

CREATE FUNCTION rasfp._advance_monitor(store regclass, INOUT m rasfp._monitor_row, deadline timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    goal timestamptz := least(m.target, m.newest_row + '1 us');
    lack text;
BEGIN
    IF m.settled_until < goal THEN
        m := rasfp._score_batch(store, m, rasfp._batch_end(store, m, goal), true);
    END IF;
    IF m.settled_until >= goal AND m.scored_until < m.target THEN
        m := rasfp._score_batch(store, m, m.target, false);
    END IF;
    m.outcome := CASE WHEN m.settled_until < goal AND clock_timestamp() < deadline THEN 'running'
                      WHEN m.settled_until < goal THEN 'unfinished'
                      WHEN m.target < m.offered THEN 'waiting' ELSE 'done' END;
    IF m.outcome IN ('done', 'waiting') THEN
        m.caught_up := m.last_run;
        lack := rasfp._lack_of_data(store, m);
        PERFORM rasfp._watch_for_silence(store, m, lack);
        m.outcome := CASE WHEN lack IS NOT NULL THEN 'silent' WHEN rasfp._is_dated_ahead(m) THEN 'ahead' ELSE m.outcome END;
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._advance_monitor IS 'Internal: the next batch of a monitor''s run';

CREATE TYPE rasfp._monitor_task AS (
    store regclass, name text, deadline timestamptz,
    outcome text,  -- NULL before its first step, and "running" while it has more
    error text
);
COMMENT ON TYPE rasfp._monitor_task IS 'Internal: how far a run has come with one monitor';

-- Those that lately finished go first, in case another uses up statement_timeout.
CREATE FUNCTION rasfp._monitor_tasks(full_name text, max_time interval, path name[]) RETURNS rasfp._monitor_task[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named rasfp._monitor := CASE WHEN full_name IS NOT NULL THEN rasfp._find_monitor(full_name, path, true) END;
    others text := (SELECT string_agg(format('%I.%s (%I)', schema, (m).name, owner), ', ' ORDER BY schema, (m).name)
                    FROM rasfp._monitors WHERE NOT is_own AND full_name IS NULL);
BEGIN
    IF max_time IS NULL OR max_time <= '0' THEN
        RAISE 'max_time must be more than 0' USING ERRCODE = 'invalid_parameter_value';
    ELSIF (named.m).paused THEN
        RAISE NOTICE 'monitor "%" is paused', full_name;
    ELSIF others IS NOT NULL THEN
        RAISE NOTICE 'skipping monitors that other roles own: %', others
        USING HINT = 'Each owner runs or schedules its own monitors.';
    END IF;
    RETURN ARRAY(SELECT (store, (m).name, statement_timestamp() + max_time, NULL, NULL)::rasfp._monitor_task
                 FROM rasfp._monitors
                 WHERE is_own AND NOT (m).paused
                   AND (full_name IS NULL OR (store, (m).name) = (named.store, (named.m).name))
                 ORDER BY date_trunc('minute', (m).caught_up) DESC NULLS LAST, schema, (m).name);
END
$$;
COMMENT ON FUNCTION rasfp._monitor_tasks IS 'Internal: the monitors that a run takes';

-- One transaction. A step that fails is undone, and ends its task. A monitor that another run is
-- working on is left to that run.
CREATE FUNCTION rasfp._monitor_step(INOUT task rasfp._monitor_task)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' SET jit = off
AS $$
DECLARE
    m rasfp._monitor_row;
    earlier text;
    hint text;
BEGIN
    IF rasfp._owner(task.store) = current_user THEN
        m := rasfp._lock_monitor(task.store, task.name, false);
    END IF;
    IF m.paused IS NOT FALSE THEN
        task.outcome := 'skipped';
        RETURN;
    ELSIF task.outcome IS NULL THEN
        -- One run by hand, days after the scheduler died, must not pass for the schedule.
        m.run_gap := least(clock_timestamp() - m.last_run,
                           CASE WHEN m.run_gap IS NOT NULL THEN greatest(3 * m.run_gap, '10 min') END);
        m.last_run := clock_timestamp();
    END IF;
    earlier := m.outcome;
    BEGIN
        PERFORM rasfp._require_link(task.store, m), rasfp._check_monitor(m);
        IF task.outcome IS NULL THEN
            m := rasfp._plan_monitor(task.store, m);
        ELSE
            m := rasfp._advance_monitor(task.store, m, task.deadline);
            m.error := NULL;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        m.outcome := 'failed';
        m.error := concat_ws('. ', SQLERRM, nullif(hint, ''));
        task.error := m.error;
    END;
    task.outcome := m.outcome;
    -- The status must not turn healthy for as long as each run takes.
    IF earlier IN ('silent', 'ahead') AND m.outcome = 'running' THEN
        m.outcome := earlier;
    END IF;
    PERFORM rasfp._store_monitor(task.store, m);
END
$$;
COMMENT ON FUNCTION rasfp._monitor_step IS 'Internal: one transaction of a run of monitors';

-- A procedure that commits can't pin its search_path, so every name here is qualified.
-- Monitors take turns, a batch each, so that a backlog in one does not starve the others.
CREATE PROCEDURE rasfp._work_through(work text, waiting rasfp._monitor_task[])
LANGUAGE plpgsql
AS $$
DECLARE
    task rasfp._monitor_task;
    failures pg_catalog.text[];
BEGIN
    WHILE pg_catalog.cardinality(waiting) OPERATOR(pg_catalog.>) 0 LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        IF work OPERATOR(pg_catalog.=) 'retraining' THEN
            task := rasfp._retraining_step(waiting[1]);
        ELSE
            task := rasfp._monitor_step(waiting[1]);
        END IF;
        waiting := waiting[2:];
        IF task.outcome OPERATOR(pg_catalog.=) 'running' THEN
            waiting := waiting OPERATOR(pg_catalog.||) task;
        ELSIF task.error IS NOT NULL THEN
            failures := failures OPERATOR(pg_catalog.||) pg_catalog.format('%s: %s', task.name, task.error);
        END IF;
    END LOOP;
    -- An error, since a scheduler notices nothing less.
    IF failures IS NOT NULL THEN
        COMMIT;
        RAISE '% failed for %', work, pg_catalog.array_to_string(failures, '; ')
        USING DETAIL = 'Other monitors and earlier batches are committed. See rasfp.status.';
    END IF;
END
$$;
COMMENT ON PROCEDURE rasfp._work_through IS 'Internal: takes each monitor through its steps, committing each';

CREATE PROCEDURE rasfp.run_monitors(monitor text DEFAULT NULL, max_time interval DEFAULT '1 hour')
LANGUAGE plpgsql
AS $$
DECLARE
    tasks rasfp._monitor_task[] := rasfp._monitor_tasks(monitor, max_time, pg_catalog.current_schemas(false));
BEGIN
    CALL rasfp._work_through('monitoring', tasks);
END
$$;
COMMENT ON PROCEDURE rasfp.run_monitors IS 'Scores what is new for the caller''s monitors, committing each batch';

CREATE FUNCTION rasfp.schedule_monitors(schedule text DEFAULT '* * * * *', max_time interval DEFAULT '50 s')
RETURNS bigint
LANGUAGE sql
RETURN rasfp._schedule('monitors', schedule, max_time);
COMMENT ON FUNCTION rasfp.schedule_monitors IS 'Has pg_cron run the caller''s monitors; returns the job''s id';
