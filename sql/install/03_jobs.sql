
-- What scheduled jobs share.

-- Another role's view or row security would run with the job's rights, or hide rows.
CREATE FUNCTION rasfp._check_job_input(relation regclass, refusal text) RETURNS void
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF row_security_active(relation)
       OR NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relpersistence <> 't'
                      AND (relkind IN ('r', 'p') OR pg_has_role(relowner, current_user, 'USAGE'))) THEN
        RAISE '% %', refusal, relation
        USING ERRCODE = 'insufficient_privilege',
              HINT = 'Use a permanent table of which you may read every row, or a view of your own.';
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._check_job_input IS 'Internal: refuses a relation that a job can''t trust';

-- Has pg_cron call rasfp.run_<work>. A role has one job for each kind of work.
CREATE FUNCTION rasfp._schedule(work text, schedule text, max_time interval) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET IntervalStyle = iso_8601
AS $$
DECLARE
    command text := format('CALL rasfp.%I(max_time => %L)', 'run_' || work, max_time);
    job bigint;
BEGIN
    IF schedule IS NULL OR max_time IS NULL OR max_time <= '0' THEN
        RAISE 'a job needs a schedule, and a max_time of more than 0' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        RAISE 'pg_cron is not installed in this database'
        USING ERRCODE = 'undefined_object',
              HINT = format('In the database that has it, run SELECT cron.schedule_in_database(%L, %L, %L, %L); '
                            'or have any other scheduler run that command.',
                            format('rasfp %s in %s', work, current_database()), schedule, command,
                            current_database());
    END IF;
    EXECUTE format('SELECT %I.schedule($1, $2, $3)',
                   (SELECT nspname FROM pg_namespace WHERE nspname = 'cron'))
    INTO job USING 'rasfp ' || work, schedule, command;
    RETURN job;
END
$$;
COMMENT ON FUNCTION rasfp._schedule IS 'Internal: makes or replaces a job of pg_cron';
