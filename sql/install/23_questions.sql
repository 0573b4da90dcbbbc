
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

CREATE FUNCTION rasfp.repeat_offenders(
    events regclass, per text DEFAULT 'node', gap interval DEFAULT '1 h',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (scope text, incidents integer, expected double precision, mtbf interval,
               last_failed timestamptz, p_value double precision, stands_out boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT scope, incidents, total * share, mtbf, last_failed, p_value, p_value < 0.05
    FROM (SELECT *, sum(incidents) OVER () AS total, hours / sum(hours) OVER () AS share,
                 count(*) OVER () AS scopes
          FROM rasfp.reliability(events, per, 'none', NULL, gap, since, until, failure_kind, failures,
                                 maintenance)
          -- An unknown location is no part, and is not even near itself.
          WHERE rasfp.spatial_difference(scope, scope) < 4) AS fleet,
         LATERAL (SELECT least(1, scopes * rasfp._binomial_tail(incidents, total, share))) AS test (p_value)
    WHERE incidents >= 2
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
