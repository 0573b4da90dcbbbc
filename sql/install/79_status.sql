
-- Whether the jobs are doing their work. No schedule is known here, so a job has stopped when it has
-- not run for three times as long as lay between its last two runs.

CREATE TYPE rasfp._job_state AS (state text, last_run timestamptz, lag interval, detail text);
COMMENT ON TYPE rasfp._job_state IS 'Internal: a job''s part of a row of rasfp.status';

CREATE FUNCTION rasfp._monitor_status(m rasfp._monitor_row, schema name, owner name) RETURNS rasfp._job_state
LANGUAGE sql STABLE SET IntervalStyle = postgres
BEGIN ATOMIC
    SELECT (state, (m).last_run,
            greatest(CASE WHEN rasfp._is_live(m) THEN statement_timestamp() ELSE (m).newest_row END
                     - (m).scored_until, '0'),
            nullif(concat_ws('; ',
                CASE state WHEN 'failed' THEN (m).error
                           WHEN 'stopped' THEN 'nothing has called rasfp.run_monitors lately'
                           WHEN 'behind' THEN 'its runs end before they reach the newest rows'
                           WHEN 'silent' THEN 'no new data has come for over ' || (m).max_silence
                           WHEN 'ahead' THEN 'its rows are dated in the future and wait until then, so check their time zone'
                           WHEN 'incomplete' THEN 'over a tenth of its recent rows are late, so raise delay'
                           WHEN 'waiting' THEN 'it waits for an open transaction, or for collectors after a restart'
                END,
                nullif((m).late_rows, 0) || ' rows came too late to be scored',
                nullif((m).early_rows, 0) || ' rows are dated too far ahead to be scored yet',
                CASE WHEN NOT (m).indexed THEN 'the time column has no index' END), ''))::rasfp._job_state
    FROM (SELECT statement_timestamp() - greatest(3 * (m).run_gap, '10 min')) AS patience (lately), LATERAL (
        SELECT CASE WHEN (m).paused THEN 'paused'
                    WHEN (m).error IS NOT NULL THEN 'failed'
                    WHEN coalesce((m).last_run, (m).added) < lately THEN 'stopped'
                    WHEN (m).last_run IS NULL THEN 'new'
                    WHEN (m).outcome = 'unfinished' OR coalesce((m).caught_up, (m).added) < lately THEN 'behind'
                    WHEN (m).outcome IN ('silent', 'ahead') THEN (m).outcome
                    WHEN (m).last_run - (m).late_found < '1 hour' THEN (
                        SELECT CASE WHEN 10 * sum(b.late_rows) > sum(b.rows + b.late_rows) THEN 'incomplete' ELSE 'late' END
                        FROM rasfp.monitor_log AS b
                        WHERE (b.schema, b.owner, b.monitor) = (_monitor_status.schema, _monitor_status.owner, (m).name)
                          AND b.finished > (m).last_run - greatest('1 hour', 5 * (m).run_gap))
                    WHEN (m).outcome = 'waiting' THEN 'waiting'
                    ELSE 'ok' END) AS judged (state);
END;
COMMENT ON FUNCTION rasfp._monitor_status IS 'Internal: how a monitor is doing';

CREATE FUNCTION rasfp._retraining_status(w rasfp._monitors) RETURNS rasfp._job_state
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT (CASE WHEN ((w).m).paused THEN 'paused' WHEN latest.outcome = 'failed' AND overdue >= '0' THEN 'failed'
                 WHEN overdue > '2 days' THEN 'behind' WHEN latest.outcome IS NULL THEN 'new' ELSE 'ok' END,
            latest.started, greatest(overdue, '0'),
            CASE WHEN overdue > '2 days' AND latest.outcome IS DISTINCT FROM 'failed'
                 THEN 'it is due, but nothing has called rasfp.run_retraining' ELSE latest.detail END)::rasfp._job_state
    FROM (SELECT ((w).m).settled_until - rasfp._retraining_due(w)) AS due (overdue)
    LEFT JOIN (SELECT * FROM rasfp.retraining_log WHERE (schema, owner, monitor) = ((w).schema, (w).owner, ((w).m).name)
               ORDER BY started DESC LIMIT 1) AS latest ON true;
END;
COMMENT ON FUNCTION rasfp._retraining_status IS 'Internal: how the retraining of a monitor''s model is doing';

-- The log names a table as a pinned search_path does. A policy does not say when it was added, so one
-- that has never run counts as stopped.
CREATE FUNCTION rasfp._retention_status()
RETURNS TABLE (schema name, name text, job rasfp._job_state, owner name)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT n.nspname, coalesce(t.relname::text, p.relation::text),
           (judged.state, latest.started,
            CASE WHEN latest.done_until IS NOT NULL
                 THEN greatest(statement_timestamp() - p.older_than - latest.done_until, '0') END,
            CASE judged.state WHEN 'failed' THEN coalesce(latest.error, 'its last run was interrupted')
                              WHEN 'stopped' THEN 'nothing has called rasfp.run_retention for it lately'
                              WHEN 'behind' THEN 'its last run ran out of time' END)::rasfp._job_state,
           p.owner
    FROM rasfp.retention_policies AS p
    LEFT JOIN pg_catalog.pg_class AS t ON t.oid = p.relation
    LEFT JOIN pg_catalog.pg_namespace AS n ON n.oid = t.relnamespace
    LEFT JOIN (SELECT DISTINCT ON (relation, owner) *,
                      least(started - lag(started) OVER runs, lag(started) OVER runs - lag(started, 2) OVER runs) AS gap,
                      max(cutoff) FILTER (WHERE status = 'done') OVER runs AS done_until
               FROM rasfp.retention_log WINDOW runs AS (PARTITION BY relation, owner ORDER BY started)
               ORDER BY relation, owner, started DESC) AS latest
           ON (latest.relation, latest.owner) = (p.relation::text, p.owner), LATERAL (
        SELECT CASE WHEN p.paused THEN 'paused'
                    WHEN latest.status IN ('failed', 'interrupted') THEN 'failed'
                    WHEN (statement_timestamp() - latest.updated < greatest(3 * latest.gap, '26 hours')) IS NOT TRUE
                        THEN 'stopped'
                    WHEN latest.status = 'unfinished' THEN 'behind'
                    ELSE 'ok' END) AS judged (state);
END;
COMMENT ON FUNCTION rasfp._retention_status IS 'Internal: how each retention policy is doing';

CREATE VIEW rasfp.status AS
SELECT kind, schema, name, (job).state, (job).state NOT IN ('failed', 'stopped', 'behind', 'silent', 'ahead', 'incomplete') AS healthy,
       (job).last_run, (job).lag, (job).detail, owner
FROM (SELECT 'monitor' AS kind, schema, (m).name, rasfp._monitor_status(m, schema, owner) AS job, owner FROM rasfp._monitors
      UNION ALL
      SELECT 'retraining', schema, (m).name, rasfp._retraining_status(w), owner FROM rasfp._monitors AS w
      WHERE (m).retrain_every IS NOT NULL
      UNION ALL
      SELECT 'retention', * FROM rasfp._retention_status() OFFSET 0) AS jobs;
GRANT SELECT ON rasfp.status TO PUBLIC;
COMMENT ON VIEW rasfp.status IS 'Whether each monitor, retraining and retention policy is doing its work';
