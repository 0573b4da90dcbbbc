-- What the retention suites share.
SET client_min_messages = error;

-- How many rows one relation has that the other lacks, either way. Rows are compared by their
-- binary form, so -0 is not 0 and a NaN keeps its bits.
CREATE FUNCTION differences(a text, b text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    count bigint;
BEGIN
    EXECUTE format('SELECT coalesce(sum(abs(n)), 0) FROM (SELECT sum(side) AS n FROM (
                        SELECT record_send(r.*), 1 FROM %s AS r
                        UNION ALL SELECT record_send(r.*), -1 FROM %s AS r
                    ) AS u (image, side) GROUP BY image) AS g', a, b)
    INTO count;
    RETURN count;
END $$;

CREATE FUNCTION rows_in(relation text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    count bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || relation INTO count;
    RETURN count;
END $$;

CREATE FUNCTION chunks_unpacked(query text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT sum(n::integer) FROM jsonb_path_query(plan, 'strict $.**."Chunks Unpacked"') AS n);
END $$;

-- Simulated readings, every ten minutes from 2020-01-01.
CREATE FUNCTION readings(nodes integer, days integer)
RETURNS TABLE (ts timestamptz, node text, temp real, power float8, fan integer) LANGUAGE sql AS $$
    SELECT timestamptz '2020-01-01Z' + i * interval '10 min', 'n' || to_char(n, 'FM000'),
           (50 + n % 7 + 10 * sin(i / 40.0 + n) + (hashint4(i * 1000 + n) % 100) / 100.0)::real,
           300 + 80 * cos(i / 25.0) + (hashint4(i * 1000 + n + 500) % 10000) / 1000.0::float8,
           9000 + hashint4(i + 7919 * n) % 2000
    FROM generate_series(0, days * 144 - 1) AS i, generate_series(1, nodes) AS n
$$;
