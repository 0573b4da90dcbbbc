-- The rules of docs/alerts.md, applied one score at a time: an independent answer for the monitors.
-- The query gives ts, scope, score, alarm and cause. "high" is the score that keeps an alert open.
CREATE TYPE plain_alert AS (scope text, cause text, opened timestamptz, last_alarm timestamptz,
                            closed timestamptz, alarms bigint, peak float8);

CREATE FUNCTION batch_alerts(query text, high float8, clear_after interval, until timestamptz)
RETURNS SETOF plain_alert LANGUAGE plpgsql AS $$
DECLARE
    point record;
    alert plain_alert;
BEGIN
    FOR point IN EXECUTE format('SELECT * FROM (%s) AS q (ts, scope, score, alarm, cause) ORDER BY scope, cause, ts', query) LOOP
        IF (point.scope, point.cause) <> (alert.scope, alert.cause) OR point.ts > alert.closed THEN
            IF alert.closed >= until THEN alert.closed := NULL; END IF;
            RETURN NEXT alert;
            alert := NULL;
        END IF;
        IF point.alarm THEN
            alert := (point.scope, point.cause, coalesce(alert.opened, point.ts), point.ts, point.ts + clear_after,
                      coalesce(alert.alarms, 0) + 1, greatest(alert.peak, point.score));
        ELSIF point.score >= high AND point.ts <= alert.last_alarm + 2 * clear_after THEN
            alert.closed := point.ts + clear_after;
        END IF;
    END LOOP;
    IF alert.closed >= until THEN alert.closed := NULL; END IF;
    IF alert.scope IS NOT NULL THEN RETURN NEXT alert; END IF;
END $$;

-- What a monitor with default settings should have raised, from one call of predict or detect.
CREATE FUNCTION expected_alerts(monitor text) RETURNS SETOF plain_alert LANGUAGE sql AS $$
    SELECT b.* FROM rasfp.monitors AS m, LATERAL (
        SELECT * FROM batch_alerts(
            format('SELECT DISTINCT ON (ts, scope) ts, scope, probability, alarm, ''failure''
                    FROM rasfp.predict(%L, %L, %L, %L) ORDER BY ts, scope, alarm DESC, probability DESC',
                   model, relation, since, scored_until), 0.8 * threshold, '1 h', scored_until)
        WHERE kind = 'predictor'
        UNION ALL
        SELECT * FROM batch_alerts(
            format('SELECT ts, CASE cause WHEN ''fleet'' THEN '''' ELSE location END, score, anomalous,
                           CASE WHEN cause IN (''fleet'', ''stuck'', ''silent'') THEN cause ELSE ''anomaly'' END
                    FROM rasfp.detect(%L, %L, %L, %L)',
                   model, relation, since, date_bin('5 min', scored_until, 'epoch')), 0.8, '50 min', scored_until - '5 min'::interval)
        WHERE kind = 'detector') AS b
    WHERE m.name = monitor
$$;

CREATE FUNCTION raised_alerts(name text) RETURNS SETOF plain_alert LANGUAGE sql AS $$
    SELECT scope, cause, opened, last_alarm, closed, alarms, peak FROM rasfp.alerts WHERE monitor = name
$$;

-- How many alerts are in one set and not the other, counting repeats. Peaks may differ by rounding.
CREATE FUNCTION wrong_alerts(monitor text) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM (
        SELECT FROM (SELECT *, 1 AS side FROM raised_alerts(monitor) UNION ALL SELECT *, -1 FROM expected_alerts(monitor)) AS a
        GROUP BY scope, cause, opened, last_alarm, closed, alarms
        HAVING sum(side) <> 0 OR count(*) <> 2 OR max(peak) > min(peak) * 1.001) AS differences
$$;
