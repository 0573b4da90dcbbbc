
CREATE FUNCTION rasfp.reliability(
    events regclass, per text DEFAULT 'machine', by_kind text DEFAULT 'none', every text DEFAULT NULL,
    gap interval DEFAULT '60 s', since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (scope text, kind text, started timestamptz, ended timestamptz, incidents integer,
               hours double precision, mtbf interval, mtbf_low interval, mtbf_high interval,
               per_day double precision, per_day_low double precision, per_day_high double precision,
               last_failed timestamptz)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_reliability';
COMMENT ON FUNCTION rasfp.reliability IS 'MTBF and failure rate, with intervals, by place, kind and period';

CREATE FUNCTION rasfp._binomial_tail(successes double precision, trials double precision,
                                     chance double precision) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_binomial_tail';
COMMENT ON FUNCTION rasfp._binomial_tail IS 'Internal: the chance of at least so many successes';

-- A log's places are of several sorts: nodes, switches, even job numbers. Each is compared with those
-- whose names differ from its own only in their numbers. A sort too small to judge by joins the
-- one in which most places failed.
CREATE FUNCTION rasfp._offenders(scopes text[], counts integer[], spans double precision[])
RETURNS TABLE (scope text, expected double precision, p_value double precision, stands_out boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH named AS (
        SELECT *, regexp_replace(scope COLLATE "C", '[0-9][0-9A-Za-z]*', '0', 'g') AS pattern
        FROM unnest(scopes, counts, spans) AS given (scope, incidents, hours)
        -- An unknown location is no part, and is not even near itself.
        WHERE rasfp.spatial_difference(scope, scope) < 4
    ), sized AS (
        SELECT *, count(*) OVER alike AS members, count(*) FILTER (WHERE incidents > 0) OVER alike AS failed
        FROM named WINDOW alike AS (PARTITION BY pattern)
    ), sorted AS (
        SELECT *, CASE WHEN members >= 8 THEN pattern
                       ELSE first_value(pattern) OVER (ORDER BY failed DESC, members DESC, pattern) END AS sort
        FROM sized
    ), shared AS (
        SELECT *, sum(incidents) OVER peers AS total, hours / sum(hours) OVER peers AS share
        FROM sorted WINDOW peers AS (PARTITION BY sort)
    )
    SELECT scope, total * share, p_value, p_value < 0.05
    FROM (SELECT *, count(*) OVER () AS tests FROM shared WHERE total > 0) AS fleet,
         least(1, tests * rasfp._binomial_tail(incidents, total, share)) AS p_value
    WHERE incidents >= 2;
END;
COMMENT ON FUNCTION rasfp._offenders IS 'Internal: tests each scope''s incidents against those of its sort';

CREATE FUNCTION rasfp.repeat_offenders(
    events regclass, per text DEFAULT 'node', gap interval DEFAULT '1 h',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (scope text, incidents integer, expected double precision, mtbf interval,
               last_failed timestamptz, p_value double precision, stands_out boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH fleet AS MATERIALIZED (
        SELECT * FROM rasfp.reliability(events, per, 'none', NULL, gap, since, until, failure_kind, failures,
                                        maintenance))
    SELECT scope, incidents, expected, mtbf, last_failed, p_value, stands_out
    FROM (SELECT array_agg(scope), array_agg(incidents), array_agg(hours) FROM fleet) AS f (scopes, counts, spans)
    CROSS JOIN rasfp._offenders(scopes, counts, spans) JOIN fleet USING (scope)
    ORDER BY incidents DESC, scope COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.repeat_offenders IS 'The scopes that failed more than once, and whether that is more than chance';

CREATE FUNCTION rasfp.precursors(
    events regclass, horizon interval DEFAULT '1 h', min_lead interval DEFAULT '60 s',
    gap interval DEFAULT '60 s', per text DEFAULT 'machine',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL,
    all_kinds boolean DEFAULT false)
RETURNS TABLE (kind text, incidents integer, support double precision, lift double precision,
               median_lead interval, same_part double precision, p_value double precision)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_precursors';
COMMENT ON FUNCTION rasfp.precursors IS 'The kinds of event that come before incidents more often than chance';

CREATE FUNCTION rasfp.whats_new(
    events regclass, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    baseline interval DEFAULT '8 weeks', maintenance regclass DEFAULT NULL)
RETURNS TABLE (kind text, is_new boolean, events bigint, expected double precision,
               ratio double precision, places integer, first_seen timestamptz, first_location text,
               p_value double precision)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_whats_new';
COMMENT ON FUNCTION rasfp.whats_new IS 'The kinds of event that are new, or unusually frequent, in the last week';

CREATE FUNCTION rasfp.checkpoint_interval(mtbf interval, checkpoint interval) RETURNS interval
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_checkpoint_interval';
COMMENT ON FUNCTION rasfp.checkpoint_interval IS 'The work between checkpoints that loses least to random failures';

CREATE TYPE rasfp.checkpoint_cost AS (
    strategy text, every interval, checkpoints bigint, checkpointing double precision,
    lost_work double precision, restarting double precision, node_hours_lost double precision,
    share_lost double precision, node_hours_saved double precision
);
COMMENT ON TYPE rasfp.checkpoint_cost IS 'A row of rasfp.checkpoint_savings';

CREATE FUNCTION rasfp._checkpoint_savings(
    model bytea, events regclass, since timestamptz, until timestamptz, failures regclass,
    maintenance regclass, telemetry regclass, retrain_every interval,
    checkpoint interval, restart interval, nodes integer, every interval)
RETURNS SETOF rasfp.checkpoint_cost
LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'rasfp_checkpoint_savings';
COMMENT ON FUNCTION rasfp._checkpoint_savings IS 'Internal: checkpoint_savings, with a model value';

CREATE FUNCTION rasfp.checkpoint_savings(
    name text, events regclass, checkpoint interval DEFAULT '5 min', restart interval DEFAULT '10 min',
    nodes integer DEFAULT NULL, every interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, retrain_every interval DEFAULT NULL,
    failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL, telemetry regclass DEFAULT NULL)
RETURNS SETOF rasfp.checkpoint_cost
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._checkpoint_savings(rasfp.model(name), events, since, until, failures, maintenance,
                                            telemetry, retrain_every, checkpoint, restart, nodes, every);
END;
COMMENT ON FUNCTION rasfp.checkpoint_savings IS 'The node-hours that a predictor''s alarms would have saved, against periodic checkpoints';
