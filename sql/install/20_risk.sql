CREATE TYPE rasfp.scope_risk AS (
    ts timestamptz, scope text, horizon interval, probability double precision,
    threshold double precision, alarm boolean, in_storm boolean, in_maintenance boolean,
    reasons text[], evidence jsonb,
    last_event timestamptz, staleness interval, telemetry_staleness interval
);
COMMENT ON TYPE rasfp.scope_risk IS 'A row of rasfp.risk';

CREATE FUNCTION rasfp._risk(
    model bytea, events regclass, as_of timestamptz, scopes text[], explain integer,
    failures regclass, maintenance regclass, telemetry regclass)
RETURNS SETOF rasfp.scope_risk
LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'rasfp_risk';
COMMENT ON FUNCTION rasfp._risk IS 'Internal: risk, with a model value';

CREATE FUNCTION rasfp.risk(
    name text, events regclass, as_of timestamptz DEFAULT now(), scopes text[] DEFAULT NULL,
    explain integer DEFAULT 50, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL,
    telemetry regclass DEFAULT NULL)
RETURNS SETOF rasfp.scope_risk
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._risk(rasfp.model(name), events, as_of, scopes, explain, failures,
                              maintenance, telemetry);
END;
COMMENT ON FUNCTION rasfp.risk IS 'Each scope''s probability of failure at one time, with the reasons for it';
