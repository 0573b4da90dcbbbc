
-- The whole machine's sensors are named place/sensor, but its counters have no place.
CREATE FUNCTION rasfp._report_counter(options jsonb, sensor text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE options ->> 'per' WHEN 'machine' THEN split_part(sensor, '/', -1) ELSE sensor END;
COMMENT ON FUNCTION rasfp._report_counter IS 'Internal: the name that a sensor has as a counter';

CREATE FUNCTION rasfp._sensor_readings(telemetry regclass, options jsonb, sensor text, since timestamptz,
                                       until timestamptz)
RETURNS TABLE (ts timestamptz, location text, reading double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT last_row, location, readings[1]
    FROM rasfp.snapshots(telemetry, since => since, until => until,
                         options => options || jsonb_build_object('sensors', ARRAY[sensor], 'step', '0'))
    WHERE readings[1] IS NOT NULL;
END;
COMMENT ON FUNCTION rasfp._sensor_readings IS 'Internal: one sensor''s readings';

-- Up to 160 points of: time, the line's low and high, and the band's. For a place the line keeps its
-- extremes, and the band holds 80% of the others. Otherwise they are the median and the whole range.
CREATE FUNCTION rasfp._report_trace(telemetry regclass, options jsonb, sensor text, place text,
                                    since double precision, until double precision, step double precision)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH bar AS (
        SELECT greatest((until - since) / 160, step, 0.001) AS width
    ), points AS (
        SELECT round(((min(seconds) + max(seconds)) / 2)::numeric, 3) AS seconds,
               min(reading) FILTER (WHERE location = place) AS low,
               max(reading) FILTER (WHERE location = place) AS high,
               percentile_disc('{0,0.1,0.5,0.9,1}'::float8[]) WITHIN GROUP (ORDER BY reading)
                   FILTER (WHERE location IS DISTINCT FROM place) AS others
        FROM bar, rasfp._sensor_readings(telemetry, options, sensor, to_timestamp(since), to_timestamp(until)),
             rasfp._seconds(ts) AS seconds
        GROUP BY floor((seconds - since) / width + 0.5)
    )
    SELECT jsonb_build_object(
        'sensor', sensor, 'place', place, 'since', since, 'until', until, 'width', (SELECT width FROM bar),
        'is_rate', options -> 'counters' ? rasfp._report_counter(options, sensor),
        'points', jsonb_agg(CASE WHEN place IS NULL
                                 THEN jsonb_build_array(seconds, others[3], others[3], others[1], others[5])
                                 ELSE jsonb_build_array(seconds, low, high, others[2], others[4]) END
                            ORDER BY seconds))
    FROM points;
END;
COMMENT ON FUNCTION rasfp._report_trace IS 'Internal: a sensor''s trace in a report';

-- Six episodes get a trace: each sensor's worst, then its worst at another place, and so on. A silence
-- has no sensor, and is shown by the gap in "any_sensor".
CREATE FUNCTION rasfp._report_anomalies(detector text, telemetry regclass, options jsonb, any_sensor text,
                                        since timestamptz, until timestamptz, step double precision)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH episodes AS MATERIALIZED (
        SELECT ordinality AS rank, location, started AS onset, rasfp._seconds(started) AS started,
               rasfp._seconds(ended) + step AS ended, places, peak_score, cause, verdict, sentence,
               sensors[1] AS leader, sensors[:3] AS sensors
        FROM rasfp.anomaly_episodes(detector, telemetry, since, until) WITH ORDINALITY
    ), health AS MATERIALIZED (
        SELECT location, status, anomalous FROM rasfp.server_health(detector, telemetry, since, until)
    ), traced AS (
        SELECT *, greatest(started - greatest(ended - started, 36 * step), rasfp._seconds(since)) AS shown_since,
               least(ended + greatest(ended - started, 36 * step), rasfp._seconds(until)) AS shown_until
        FROM (SELECT DISTINCT ON (location, leader) * FROM episodes ORDER BY location, leader, rank) AS worst
        ORDER BY row_number() OVER (PARTITION BY leader ORDER BY rank), rank LIMIT 6
    )
    SELECT jsonb_build_object(
        'count', (SELECT count(*) FROM episodes),
        'episodes', (SELECT jsonb_agg(to_jsonb(e) - 'onset' ORDER BY rank) FROM episodes AS e WHERE rank <= 10),
        'timeline', (SELECT rasfp._report_timeline(
                         array_agg(onset),
                         array_agg(coalesce(array_position('{history,peers,fleet,stuck,silent}', cause), 6) - 1),
                         since, until) FROM episodes),
        'unwell', (SELECT count(*) FROM health WHERE status IN ('anomalous', 'silent')),
        'map', (SELECT rasfp._report_map(array_agg(location), array_agg(anomalous)) FROM health),
        'blamed', (SELECT jsonb_agg(sensor ORDER BY rank)
                   FROM (SELECT leader AS sensor, min(rank) AS rank FROM episodes WHERE leader IS NOT NULL
                         GROUP BY leader ORDER BY 2 LIMIT 10) AS leaders),
        'traces', (SELECT jsonb_agg(
                       rasfp._report_trace(telemetry, options, coalesce(leader, any_sensor), location, shown_since,
                                           shown_until, step)
                       || jsonb_build_object('sentence', sentence, 'marks', ARRAY(
                           SELECT jsonb_build_array(e.started, e.ended) FROM episodes AS e
                           WHERE e.location IS NOT DISTINCT FROM t.location AND e.ended > shown_since
                             AND e.started < shown_until AND (e.rank = t.rank OR t.leader = ANY (e.sensors))
                           ORDER BY e.rank LIMIT 20))
                       ORDER BY rank) FROM traced AS t));
END;
COMMENT ON FUNCTION rasfp._report_anomalies IS 'Internal: a report''s episodes, health and their traces';

-- "settings" are the detector's, so that traces show readings as it saw them.
CREATE FUNCTION rasfp._report_telemetry(telemetry regclass, detector text, settings jsonb, since timestamptz,
                                        until timestamptz)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH given AS (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') AS options
        FROM jsonb_each(settings) WHERE key IN ('per', 'sentinels')
    ), sensors AS MATERIALIZED (
        -- Sensors that vary come first, and one of each family of names before a second.
        SELECT s.*, row_number() OVER (ORDER BY min = max, sibling, readings DESC, feature) AS rank
        FROM (SELECT s.*, row_number() OVER (PARTITION BY translate(sensor, '0123456789', '')
                                             ORDER BY min = max, readings DESC, feature) AS sibling
              FROM given, rasfp.sensors(telemetry, since => since, until => until, options => options) AS s
              WHERE readings > 0) AS s
    ), reading AS MATERIALIZED (
        SELECT sensor AS fullest, coalesce(rasfp._seconds(step), 0) AS step,
               options || jsonb_build_object('find_counters', false, 'counters', ARRAY(
                   SELECT DISTINCT name FROM sensors, rasfp._report_counter(options, sensor) AS name
                   WHERE coalesce(settings -> 'counters' ? name, is_counter))) AS options
        FROM given, sensors ORDER BY readings DESC, rank LIMIT 1
    ), times AS MATERIALIZED (
        SELECT rasfp._seconds(ts) AS seconds, location
        FROM reading, rasfp._sensor_readings(telemetry, options || '{"counters": []}', fullest, since, until)
    ), span AS MATERIALIZED (
        -- Without strays, such as a row from a clock that was reset to 1970, or one at the end of time.
        SELECT min(seconds) AS first,
               least(max(seconds) + greatest((SELECT step FROM reading), 1), rasfp._seconds(until)) AS last,
               count(DISTINCT location COLLATE "C") AS places
        FROM times, (SELECT percentile_disc('{0.005,0.995}'::float8[]) WITHIN GROUP (ORDER BY seconds) FROM times)
                    AS middle (body), greatest(body[2] - body[1], 7 * 86400) AS margin
        WHERE seconds BETWEEN body[1] - margin AND body[2] + margin
          AND seconds < rasfp._seconds(timestamptz '290000-01-01Z')
    ), found AS MATERIALIZED (
        SELECT rasfp._report_anomalies(detector, telemetry, options, fullest, greatest(since, to_timestamp(first)),
                                       least(until, to_timestamp(last)), greatest(step, 1)) AS anomalies
        FROM reading, span WHERE detector IS NOT NULL
    )
    SELECT jsonb_build_object(
        'name', telemetry::text, 'since', first, 'until', last, 'places', places,
        'sensors', (SELECT count(*) FROM sensors), 'step', (SELECT step FROM reading),
        'sparsest', (SELECT jsonb_agg(s ORDER BY missing DESC, feature)
                     FROM (SELECT feature, sensor, readings, missing, min, max FROM sensors
                           ORDER BY missing DESC, feature LIMIT 24) AS s),
        'anomalies', (SELECT anomalies FROM found),
        'traces', CASE WHEN NOT EXISTS (SELECT FROM found WHERE anomalies -> 'count' > '0') THEN (
            SELECT jsonb_agg(rasfp._report_trace(telemetry, options, sensor, NULL, first, last, reading.step)
                             ORDER BY rank)
            FROM sensors, reading WHERE rank <= 6) END)
    FROM span;
END;
COMMENT ON FUNCTION rasfp._report_telemetry IS 'Internal: what a report says of its telemetry';

-- Up to 40 sensors: the blamed, their neighbours, then the best connected. A detector without a
-- Bayesian network gives the three closest peers of ten sensors.
CREATE FUNCTION rasfp._report_network(model bytea, has_network boolean, blamed text[]) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH sensors AS MATERIALIZED (
        SELECT feature, sensor, sensor_group, sensor = ANY (blamed) AS is_blamed, cardinality(peers) AS peers
        FROM rasfp.detector_sensors(model)
    ), seeds AS MATERIALIZED (
        SELECT ARRAY(SELECT sensor FROM sensors ORDER BY is_blamed DESC, peers DESC, feature LIMIT 10) AS names
    ), pairs AS MATERIALIZED (
        SELECT one, two, correlation
        FROM seeds, rasfp.sensor_correlations(model) AS c,
             LATERAL (VALUES (c.sensor, c.other), (c.other, c.sensor)) AS either (one, two)
        WHERE has_network OR c.peers AND (c.sensor = ANY (names) OR c.other = ANY (names))
    ), links AS MATERIALIZED (
        SELECT one, two, correlation
        FROM rasfp.bn_edges(CASE WHEN has_network THEN rasfp.detector_network(model) END)
        JOIN sensors AS p ON p.feature = parent JOIN sensors AS c ON c.feature = child
        JOIN pairs ON (one, two) = (p.sensor, c.sensor)
        UNION
        SELECT least(one COLLATE "C", two) COLLATE "default", greatest(one COLLATE "C", two) COLLATE "default",
               correlation
        FROM (SELECT *, row_number() OVER (PARTITION BY one ORDER BY abs(correlation) DESC, two COLLATE "C") AS rank
              FROM pairs, seeds WHERE NOT has_network AND one = ANY (names)) AS closest
        WHERE rank <= 3
    ), degrees AS (
        SELECT near AS sensor, count(*) AS degree, bool_or(far = ANY (blamed)) AS is_neighbour
        FROM links, LATERAL (VALUES (one, two), (two, one)) AS ends (near, far) GROUP BY near
    ), shown AS MATERIALIZED (
        -- Long names tend to differ at their ends.
        SELECT sensor, CASE WHEN length(sensor) > 30 THEN left(sensor, 10) || '...' || right(sensor, 17)
                            ELSE sensor END AS label,
               sensor_group, is_blamed, row_number() OVER (ORDER BY sensor_group COLLATE "C", feature) - 1 AS at
        FROM (SELECT * FROM sensors LEFT JOIN degrees USING (sensor)
              WHERE degree > 0 OR is_blamed OR (SELECT count(*) FROM sensors) <= 40
              ORDER BY is_blamed DESC, is_neighbour DESC NULLS LAST, degree DESC NULLS LAST, feature LIMIT 40) AS best
    )
    SELECT jsonb_build_object(
        'is_bayesian', has_network, 'sensors', (SELECT count(*) FROM sensors),
        'nodes', (SELECT jsonb_agg(shown ORDER BY at) FROM shown),
        'links', (SELECT jsonb_agg(jsonb_build_array(a.at, b.at, correlation) ORDER BY abs(correlation) DESC, a.at, b.at)
                  FROM links JOIN shown AS a ON a.sensor = one JOIN shown AS b ON b.sensor = two));
END;
COMMENT ON FUNCTION rasfp._report_network IS 'Internal: the part of a detector''s network that a report draws';
