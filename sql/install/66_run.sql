
-- Runs, their log and their schedule.

CREATE TYPE rasfp._log_row AS (
    started timestamptz, pid integer, relation text, updated timestamptz, status text, cutoff timestamptz,
    rows bigint, inexact_rows bigint, dropped_rows bigint, chunks bigint, bytes bigint,
    archive_bytes bigint, released_bytes bigint, space text, error text
);
COMMENT ON TYPE rasfp._log_row IS 'Internal: the layout of the tables named rasfp_retention_log';

CREATE FUNCTION rasfp._log_beside(store regclass) RETURNS regclass
LANGUAGE sql
RETURN (SELECT rasfp._own_state_table('rasfp_retention_log', 'rasfp._log_row', 'relation, started, pid',
                                      ARRAY[nspname])
        FROM pg_catalog.pg_class AS t JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
        WHERE t.oid = store);
COMMENT ON FUNCTION rasfp._log_beside IS 'Internal: the caller''s run log, beside a table of policies';

-- A cancel or a crash leaves no time to write, so it is told from the session's absence.
CREATE VIEW rasfp.retention_log AS
SELECT e.relation, e.started, e.updated,
       CASE WHEN e.status = 'running' AND NOT EXISTS (
                SELECT FROM pg_catalog.pg_stat_activity AS a
                WHERE a.pid = e.pid AND coalesce(a.state = 'active' AND a.query_start <= e.started,
                                                 true))
            THEN 'interrupted' ELSE e.status END AS status,
       e.cutoff, e.rows, e.inexact_rows, e.dropped_rows, e.chunks, e.bytes, e.archive_bytes,
       e.released_bytes, e.space, e.error, t.owner
FROM rasfp._state_tables('rasfp_retention_log', 'rasfp._log_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._log_row) AS e;
GRANT SELECT ON rasfp.retention_log TO PUBLIC;
COMMENT ON VIEW rasfp.retention_log IS 'Each run of each retention policy that the caller may read';

-- One policy's part in a run. It is over when its entry's status is no longer "running".
CREATE TYPE rasfp._task AS (
    store regclass, source regclass, archive regclass, deadline timestamptz,
    partitions regclass[],  -- still to be looked at
    edges timestamptz[],    -- of the stretches of time that are left; NULL until they are planned
    entry rasfp._log_row
);
COMMENT ON TYPE rasfp._task IS 'Internal: how far a run has come with one policy';

CREATE FUNCTION rasfp._retention_tasks(relation regclass, max_time interval) RETURNS rasfp._task[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    started timestamptz := clock_timestamp();
    others text;
BEGIN
    IF max_time IS NULL OR max_time <= '0' THEN
        RAISE 'max_time must be more than 0' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF relation IS NOT NULL AND (rasfp._required_policy(relation)).paused THEN
        RAISE NOTICE 'the policy of % is paused', relation;
    END IF;
    SELECT string_agg(format('%s (%I)', polrelid::regclass, owner),
                      ', ' ORDER BY polrelid::regclass::text)
    INTO others FROM pg_policy, rasfp._owner(polrelid) AS owner
    WHERE polname = 'rasfp_archive' AND owner <> current_user AND relation IS NULL;
    IF others IS NOT NULL THEN
        RAISE NOTICE 'skipping tables that other roles own: %', others
        USING HINT = 'Each owner runs or schedules its own policies.';
    END IF;
    RETURN ARRAY(
        SELECT (store, (policy).relation, (policy).archive, started + max_time, NULL, NULL,
                (started, pg_backend_pid(), (policy).relation::text, NULL, 'running', NULL,
                 0, 0, 0, 0, 0, 0, 0, NULL, NULL)::rasfp._log_row)::rasfp._task
        FROM rasfp._own_policies()
        WHERE (policy).paused IS NOT TRUE AND coalesce(relation IN ((policy).relation,
                                                                    (policy).archive), true)
        ORDER BY (policy).relation::text);
END
$$;
COMMENT ON FUNCTION rasfp._retention_tasks IS 'Internal: the policies that a run takes';

CREATE FUNCTION rasfp._plan_task(INOUT task rasfp._task, policy rasfp._policy_row)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    entry rasfp._log_row := task.entry;
    survey record;
BEGIN
    entry.cutoff := rasfp._cutoff(policy, entry.started);
    entry.space := rasfp._space_note(task.source);
    survey := rasfp._survey_table(task.source, entry.cutoff);
    IF policy.tolerance > 0 THEN
        policy.spreads := (rasfp._measure_sensors(policy, survey.table_rows)).spreads;
        PERFORM rasfp._store_policy(task.store, task.archive, policy);
    END IF;
    task.partitions := rasfp._spent_partitions(task.source);
    task.edges := survey.edges;
    task.entry := entry;
END
$$;
COMMENT ON FUNCTION rasfp._plan_task IS 'Internal: the first step of a task';

CREATE FUNCTION rasfp._archive_batch(INOUT task rasfp._task, policy rasfp._policy_row)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    entry rasfp._log_row := task.entry;
    -- The policy may have been given a greater age since the run began.
    until timestamptz := least(task.edges[2], rasfp._cutoff(policy, entry.started));
    batch record;
BEGIN
    IF until <= task.edges[1] THEN
        task.edges := '{}';
    ELSE
        SELECT * INTO batch FROM rasfp._pack_batch(policy, task.edges[1], until, true);
        entry.rows := entry.rows + batch.rows;
        entry.inexact_rows := entry.inexact_rows + batch.inexact_rows;
        entry.dropped_rows := entry.dropped_rows + batch.dropped_rows;
        entry.chunks := entry.chunks + batch.chunks;
        entry.bytes := entry.bytes + batch.bytes;
        entry.archive_bytes := entry.archive_bytes + batch.archive_bytes;
        IF NOT batch.is_full THEN
            task.edges := task.edges[2:];
        END IF;
    END IF;
    IF cardinality(task.edges) < 2 THEN
        entry.status := 'done';
    ELSIF entry.rows > 0 AND clock_timestamp() > task.deadline THEN
        entry.status := 'unfinished';
        RAISE WARNING 'retention of % ran out of time; the next run goes on', task.source;
    END IF;
    task.entry := entry;
END
$$;
COMMENT ON FUNCTION rasfp._archive_batch IS 'Internal: the step of a task that moves rows';

-- The policy is read again under the lock, so a change to it counts from the next batch.
CREATE FUNCTION rasfp._advance_task(INOUT task rasfp._task)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' SET jit = off
AS $$
DECLARE
    entry rasfp._log_row := task.entry;
    policy rasfp._policy_row;
    parts rasfp._parts;
    -- Such a step moves no row, so it spares the locks and checks on every other partition.
    releases boolean := coalesce(cardinality(task.partitions), 0) > 0;
BEGIN
    IF rasfp._owner(task.source) IS NULL THEN
        PERFORM rasfp._store_policy(task.store, task.archive, NULL);
        entry.status := 'removed';
        entry.error := concat('the table is gone, so its policy was removed',
                              CASE WHEN rasfp._owner(task.archive) IS NOT NULL
                                   THEN '; archived rows stay in ' || task.archive END);
        RAISE WARNING '%', entry.error;
        task.entry := entry;
        RETURN;
    END IF;
    parts := rasfp._lock_history(task.source, false);
    IF parts.archive = task.archive AND parts.source = task.source AND NOT releases THEN
        PERFORM rasfp._sync_history(task.source);
    END IF;
    policy := (rasfp._policy_of(task.archive)).policy;
    IF policy.paused IS NOT FALSE OR policy.relation <> task.source THEN
        entry.status := 'unfinished';
        task.entry := entry;
        RETURN;
    END IF;
    IF releases THEN
        entry.released_bytes := entry.released_bytes + rasfp._release_partition(task.source,
                                                                                task.partitions[1]);
        task.partitions := CASE WHEN clock_timestamp() < task.deadline THEN task.partitions[2:] END;
        task.entry := entry;
        RETURN;
    END IF;
    PERFORM rasfp._confirm_policy(policy);
    IF task.edges IS NULL THEN
        task := rasfp._plan_task(task, policy);
    ELSE
        task := rasfp._archive_batch(task, policy);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._advance_task IS 'Internal: the next step of a task';

-- One transaction: a step and its log entry. A step that fails is undone, and ends its task.
CREATE FUNCTION rasfp._retention_step(INOUT task rasfp._task)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    entry rasfp._log_row;
    hint text;
BEGIN
    BEGIN
        task := rasfp._advance_task(task);
        entry := task.entry;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        entry := task.entry;
        entry.status := 'failed';
        entry.error := concat_ws('. ', SQLERRM, nullif(hint, ''));
        RAISE WARNING 'retention of % failed: %', entry.relation, entry.error;
    END;
    entry.updated := clock_timestamp();
    task.entry := entry;
    EXECUTE format($sql$
        DELETE FROM ONLY %1$s WHERE relation = ($1).relation AND ((started, pid) = (($1).started,
                                                                                    ($1).pid)
            OR started < (SELECT started FROM ONLY %1$s WHERE relation = ($1).relation
                          ORDER BY started DESC OFFSET 1000 LIMIT 1));
        INSERT INTO %1$s (%2$s) SELECT ($1).*
        $sql$, rasfp._log_beside(task.store), rasfp._column_list('rasfp._log_row'))
    USING entry;
END
$$;
COMMENT ON FUNCTION rasfp._retention_step IS 'Internal: one transaction of a run';

-- A procedure that commits can't pin its search_path, so every name here is qualified.
-- Policies take turns, a batch each, so that a backlog in one does not starve the others.
CREATE PROCEDURE rasfp.run_retention(relation regclass DEFAULT NULL, max_time interval DEFAULT '1 hour')
LANGUAGE plpgsql
AS $$
DECLARE
    waiting rasfp._task[] := rasfp._retention_tasks(relation, max_time);
    task rasfp._task;
    failures pg_catalog.text[];
BEGIN
    WHILE pg_catalog.cardinality(waiting) OPERATOR(pg_catalog.>) 0 LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        task := rasfp._retention_step(waiting[1]);
        waiting := waiting[2:];
        IF (task.entry).status OPERATOR(pg_catalog.=) 'running' THEN
            waiting := waiting OPERATOR(pg_catalog.||) task;
        ELSIF (task.entry).status OPERATOR(pg_catalog.=) 'failed' THEN
            failures := failures OPERATOR(pg_catalog.||)
                        pg_catalog.format('%s: %s', (task.entry).relation, (task.entry).error);
        END IF;
    END LOOP;
    -- An error, since a scheduler notices nothing less.
    IF failures IS NOT NULL THEN
        COMMIT;
        RAISE 'retention failed for %', pg_catalog.array_to_string(failures, '; ')
        USING DETAIL = 'Other policies and earlier batches are committed. See rasfp.retention_log.';
    END IF;
END
$$;
COMMENT ON PROCEDURE rasfp.run_retention IS
    'Archives the old rows of the caller''s tables, committing each batch';

CREATE FUNCTION rasfp.schedule_retention(schedule text DEFAULT '17 2 * * *',
                                         max_time interval DEFAULT '1 hour')
RETURNS bigint
LANGUAGE sql
RETURN rasfp._schedule('retention', schedule, max_time);
COMMENT ON FUNCTION rasfp.schedule_retention IS
    'Has pg_cron run the caller''s policies; returns the job''s id';
