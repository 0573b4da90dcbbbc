-- Tables that writers, retention, monitors and training all work on at once. Each write enters a
-- ledger in the same statement, so every history must always agree with it.
SET client_min_messages = error;
CREATE EXTENSION rasfp;
CREATE TABLE ledger (relation text, rows bigint, digest bigint);

-- Rows of any time, some of which change.
CREATE TABLE t (id bigserial, ts timestamptz, node text, value float8) PARTITION BY RANGE (ts);
CREATE TABLE t_old PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2020-01-15');
CREATE TABLE t_rest PARTITION OF t DEFAULT;
CREATE PROCEDURE add_rows(count integer) BEGIN ATOMIC
    WITH new AS (INSERT INTO t (ts, node, value)
                 SELECT timestamptz '2020-01-01' + random() * interval '30 days', 'n' || i % 9, random()
                 FROM generate_series(1, count) AS i RETURNING *)
    INSERT INTO ledger SELECT 't', count(*), sum(hash_record(new)) FROM new;
END;
CREATE PROCEDURE change_row() BEGIN ATOMIC
    WITH changed AS (UPDATE t SET value = -value WHERE id = (SELECT max(id) FROM t) RETURNING *)
    INSERT INTO ledger SELECT 't', 0, sum(hash_record(changed)::bigint - hash_record((id, ts, node, -value))) FROM changed;
END;

-- Two feeds in time order, which repeat 20 simulated days.
CREATE TABLE some_events AS SELECT ts, location, severity, component, category, message
FROM rasfp.simulate_events(4000, 3, '2020-01-01', '20 days', racks => 2, incidents => 60);
CREATE TABLE some_readings AS SELECT ts, location, inlet_temp, cpu0_temp, cpu1_temp, fan0, fan1, cpu0_power, total_power
FROM rasfp.simulate_telemetry(4, 1, '2020-01-01', '20 days', '10 min', faults => 40, healthy => '10 days');
CREATE TABLE events AS TABLE some_events;
CREATE TABLE readings AS TABLE some_readings;
CREATE INDEX ON events (ts);
CREATE INDEX ON readings (ts);
CREATE INDEX ON some_readings (ts);
INSERT INTO ledger SELECT 'events', count(*), sum(hash_record(e)) FROM events AS e
UNION ALL SELECT 'readings', count(*), sum(hash_record(r)) FROM readings AS r;

CREATE TABLE clock AS SELECT 480 AS hours;
CREATE PROCEDURE feed() BEGIN ATOMIC
    WITH tick AS (
        UPDATE clock SET hours = hours + 4
        RETURNING timestamptz '2020-01-01' + (hours - 4) % 480 * interval '1 h' AS since, (hours - 4) / 480 * interval '480 h' AS shift
    ), e AS (
        INSERT INTO events SELECT ts + shift, location, severity, component, category, message
        FROM tick JOIN some_events ON ts >= since AND ts < since + '4 h' RETURNING *
    ), r AS (
        INSERT INTO readings SELECT ts + shift, location, inlet_temp, cpu0_temp, cpu1_temp, fan0, fan1, cpu0_power, total_power
        FROM tick JOIN some_readings ON ts >= since AND ts < since + '4 h' RETURNING *)
    INSERT INTO ledger SELECT 'events', count(*), sum(hash_record(e)) FROM e
    UNION ALL SELECT 'readings', count(*), sum(hash_record(r)) FROM r;
END;

CREATE PROCEDURE train(name text) BEGIN ATOMIC
    SELECT FROM rasfp.train_predictor(name || ' events', 'events', 'boosting', until => '2020-01-21');
    SELECT FROM rasfp.train_detector(name || ' readings', 'readings', until => '2020-01-11');
END;
CREATE PROCEDURE watch(name text) BEGIN ATOMIC
    SELECT rasfp.add_monitor(name || ' ' || feed, 'first ' || feed, feed::regclass, keep_alerts => '100 years')
    FROM unnest('{events,readings}'::text[]) AS feed;
END;
CALL train('first');
CALL watch('disturbed');
SELECT count(rasfp.add_retention_policy(relation, '1 day')) FROM unnest('{t,events,readings}'::regclass[]) AS relation \gset

CREATE FUNCTION agrees() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (
        SELECT relation, sum(rows), sum(digest) FROM ledger GROUP BY relation EXCEPT (
            SELECT 't', count(*), sum(hash_record(h)) FROM t_history AS h
            UNION ALL SELECT 'events', count(*), sum(hash_record(h)) FROM events_history AS h
            UNION ALL SELECT 'readings', count(*), sum(hash_record(h)) FROM readings_history AS h))
$$;
