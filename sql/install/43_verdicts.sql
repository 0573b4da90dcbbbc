
CREATE TYPE rasfp.anomaly AS (
    ts timestamptz, location text, sensor text, sensor_group text, rank integer, score double precision,
    cause text, reading double precision, expected double precision,
    verdict text, cluster_local boolean, system_global boolean,
    network_verdict text, surprise double precision, to_blame boolean, sentence text
);
COMMENT ON TYPE rasfp.anomaly IS 'A row of rasfp.anomalies';

CREATE FUNCTION rasfp._anomalies(model bytea, telemetry regclass, since timestamptz, until timestamptz,
                                 history interval, near interval)
RETURNS SETOF rasfp.anomaly
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_anomalies';
COMMENT ON FUNCTION rasfp._anomalies IS 'Internal: anomalies, with a model value';

CREATE FUNCTION rasfp.anomalies(
    name text, telemetry regclass, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    history interval DEFAULT NULL, near interval DEFAULT NULL)
RETURNS SETOF rasfp.anomaly
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._anomalies(rasfp.model(name), telemetry, since, until, history, near);
END;
COMMENT ON FUNCTION rasfp.anomalies IS 'Each anomalous reading, with its verdict and a sentence for an operator';

CREATE FUNCTION rasfp.anomaly_episodes(
    name text, telemetry regclass, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    history interval DEFAULT NULL, near interval DEFAULT NULL, gap interval DEFAULT NULL)
RETURNS TABLE (location text, started timestamptz, ended timestamptz, places bigint, snapshots bigint,
               peak_score double precision, cause text, sensors text[],
               verdict text, cluster_local boolean, system_global boolean,
               network_verdict text, to_blame boolean, sentence text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH usual AS MATERIALIZED (
        SELECT coalesce(gap, 10 * (rasfp.model_info(rasfp.model(name)) #>> '{settings,step}')::interval) AS gap
    ), points AS MATERIALIZED (
        SELECT scoped.*, rasfp.temporal_cluster(ts, usual.gap) OVER (PARTITION BY scope ORDER BY ts) AS episode
        FROM (SELECT a.*, CASE WHEN a.cause <> 'fleet' THEN a.location END COLLATE "C" AS scope
              FROM rasfp.anomalies(name, telemetry, since, until, history, near) AS a) AS scoped, usual
    ), totals AS (
        SELECT scope, episode, min(ts) AS started, max(ts) AS ended, count(DISTINCT location) AS places,
               count(*) FILTER (WHERE rank = 1) AS snapshots, max(score) AS peak_score
        FROM points GROUP BY scope, episode
    ), by_sensor AS (
        -- A sensor weighs by all its points, and speaks through the worst of its commonest cause.
        SELECT DISTINCT ON (scope, episode, sensor) *,
               sum((score / rank)::numeric) OVER (PARTITION BY scope, episode, sensor) AS weight
        FROM (SELECT *, count(*) OVER (PARTITION BY scope, episode, sensor, cause) AS alike FROM points) AS p
        ORDER BY scope, episode, sensor, alike DESC, rank,
                 score DESC, abs(reading - expected) DESC, ts, location COLLATE "C"
    ), leaders AS (
        SELECT DISTINCT ON (scope, episode) *, array_agg(sensor) OVER whole AS sensors
        FROM by_sensor
        WINDOW whole AS (PARTITION BY scope, episode ORDER BY weight DESC, sensor COLLATE "C"
                         ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ORDER BY scope, episode, weight DESC, sensor COLLATE "C"
    )
    SELECT t.scope COLLATE "default", t.started, t.ended, t.places, t.snapshots, t.peak_score, l.cause,
           array_remove(l.sensors, NULL), l.verdict, l.cluster_local, l.system_global, l.network_verdict,
           l.to_blame, l.sentence
    FROM totals AS t JOIN leaders AS l
      ON (l.episode, l.scope IS NULL, coalesce(l.scope, '')) = (t.episode, t.scope IS NULL, coalesce(t.scope, ''))
    ORDER BY t.places DESC, t.peak_score DESC, t.started, t.scope;
END;
COMMENT ON FUNCTION rasfp.anomaly_episodes IS
    'Anomalies merged by place and time, worst first; a fault of the whole fleet is one, with no location';

CREATE TYPE rasfp.health AS (
    location text, status text, snapshots bigint, anomalous bigint, mean_score double precision,
    peak_score double precision, last_heard timestamptz,
    component bigint, cluster_local bigint, system_global bigint, correlated bigint, no_peers bigint,
    sensors text[], sentence text
);
COMMENT ON TYPE rasfp.health IS 'A row of rasfp.server_health';

CREATE FUNCTION rasfp._server_health(model bytea, telemetry regclass, since timestamptz, until timestamptz,
                                     history interval, near interval)
RETURNS SETOF rasfp.health
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_server_health';
COMMENT ON FUNCTION rasfp._server_health IS 'Internal: server_health, with a model value';

CREATE FUNCTION rasfp.server_health(
    name text, telemetry regclass, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    history interval DEFAULT NULL, near interval DEFAULT NULL)
RETURNS SETOF rasfp.health
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._server_health(rasfp.model(name), telemetry, since, until, history, near) AS h
    ORDER BY h.anomalous > 0 DESC, h.mean_score DESC, h.location COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.server_health IS 'A summary of each place''s anomalies and verdicts, worst first';
