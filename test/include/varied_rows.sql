-- The rows behind test/samples/chunk_v1.base64: a column for each way of packing.
CREATE TABLE t AS SELECT timestamptz '2020-01-01Z' + i / 2 * interval '1 min' AS ts, 'né' || i % 2 AS node,
  (i * i % 97 / 10.0)::real AS temp, CASE WHEN i % 50 > 0 THEN i * i % 97 / 45::float8 END AS mean,
  CASE WHEN i % 50 > 0 THEN (i * 7)::bigint << 33 END AS counter, i * i * i AS cubic, (i % 9 / 4.0)::numeric(5, 2) AS amps,
  'message ' || i * i % 41 % 13 AS message, ARRAY[i % 2]::real[] AS list, jsonb_build_array(i % 3) AS extra
FROM generate_series(1, 400) AS i;
