-- States: merged in any grouping they give what the whole aggregates give, and no bytes do harm.
SELECT no_plan();
\ir ../include/resealed.sql
\ir ../include/sample_rows.sql

CREATE TABLE parts AS
SELECT n, (noise('part' || n) ^ 3 * 9)::integer AS part, noise('label' || n) < 0.2 AS abnormal,
       timestamptz '2025-01-01' + noise('time' || n) * interval '3 days' AS ts,
       ARRAY[1e6 + noise('a' || n) + noise('label' || n), CASE WHEN n % 3 > 0 THEN noise('label' || n) ^ 4 END,
             7, n % 5, noise('a' || n)] AS r
FROM generate_series(1, 5000) AS n;
CREATE TABLE states AS
SELECT part, rasfp.clusters_state(ts, '60 s') AS clusters, rasfp.pearson_state(r, abnormal) AS pearson,
       rasfp.info_gain_state(r, abnormal) AS gain, rasfp.info_gain_state(r, abnormal, 4) AS gain4,
       rasfp.correlation_state(r) AS correlation
FROM parts GROUP BY part UNION ALL SELECT -1, NULL, NULL, NULL, NULL, NULL;

CREATE VIEW merging AS
SELECT rasfp.merge_states(clusters) AS clusters, rasfp.merge_states(pearson) AS pearson,
       rasfp.merge_states(gain) AS gain, rasfp.merge_states(gain4) AS gain4,
       rasfp.merge_states(correlation) AS correlation
FROM states;
CREATE FUNCTION check_merged(how text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    merged merging;
BEGIN
    EXECUTE 'TABLE merged' INTO merged;
    RETURN QUERY SELECT bag_eq(
        format('SELECT * FROM unnest(rasfp.clusters_of(%L))', merged.clusters),
        $sql$SELECT min(ts), max(ts), count(*)
             FROM (SELECT ts, count(*) FILTER (WHERE is_first) OVER (ORDER BY ts) AS cluster
                   FROM (SELECT ts, ts - lag(ts) OVER (ORDER BY ts) >= '60 s' AS is_first FROM parts) AS a) AS b
             GROUP BY cluster$sql$, how || ': clusters, as plain SQL finds them');
    RETURN QUERY SELECT ok(count(*) = 5 AND max(abs(score - coalesce(r2, 0))) < 1e-8, how || ': r squared, as corr gives it')
    FROM unnest(rasfp.ranking_of(merged.pearson)), LATERAL (SELECT corr(r[feature], abnormal::integer) ^ 2 AS r2 FROM parts) AS c;
    RETURN QUERY SELECT is(rasfp.ranking_of(merged.gain), rasfp.info_gain_rank(r, abnormal), how || ': information gain') FROM parts;
    RETURN QUERY SELECT is(rasfp.ranking_of(merged.gain4), rasfp.info_gain_rank(r, abnormal, 4), how || ': in four bins') FROM parts;
    RETURN QUERY SELECT ok(bool_and(coalesce(abs(m[i][j] - c) < 1e-8, m[i][j] IS NULL AND c IS NULL)), how || ': correlations, as corr gives them')
    FROM rasfp.correlations_of(merged.correlation) AS m, generate_series(1, 5) AS i, generate_series(1, 5) AS j,
         LATERAL (SELECT corr(r[i], r[j]) AS c FROM parts) AS plain;
END $$;

CREATE TABLE merged AS TABLE merging;
SELECT check_merged('ten states');

-- Merged states merge again, and workers may get no state at all.
CREATE TABLE pairs AS
SELECT part / 2 AS part, rasfp.merge_states(clusters) AS clusters, rasfp.merge_states(pearson) AS pearson,
       rasfp.merge_states(gain) AS gain, rasfp.merge_states(gain4) AS gain4, rasfp.merge_states(correlation) AS correlation
FROM states GROUP BY 1;
TRUNCATE states;
INSERT INTO states SELECT * FROM pairs ORDER BY part DESC;
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
ALTER TABLE states SET (parallel_workers = 2);
CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query; END$$;
SELECT ok(bool_or(line LIKE '%Partial Aggregate%'), 'merge_states has a parallel plan') FROM plan_of('TABLE merging') AS line;
DROP TABLE merged;
CREATE TABLE merged AS TABLE merging;
SET max_parallel_workers_per_gather = 0;
SELECT check_merged('merged twice, in parallel');

SELECT is(rasfp.clusters_of(s), whole, 'a running merge') FROM
    (SELECT rasfp.merge_states(clusters) OVER (ORDER BY part) AS s FROM states ORDER BY part DESC LIMIT 1) AS running,
    (SELECT rasfp.temporal_clusters(ts, '60 s') AS whole FROM parts) AS w;
SET timezone = 'Asia/Tokyo';
SELECT is(rasfp.clusters_state(ts AT TIME ZONE 'UTC', '60 s'), rasfp.clusters_state(ts, '60 s'), 'a time without zone is UTC') FROM parts;
SET timezone = 'UTC';
SELECT is(num_nulls(rasfp.clusters_state(ts, '1 s'), rasfp.pearson_state(r, abnormal), rasfp.correlation_state(r),
                    rasfp.merge_states('')), 4, 'no rows give NULL') FROM parts WHERE false;
SELECT is(rasfp.clusters_of(NULL), '{}', 'which has no clusters');
SELECT is(rasfp.clusters_of(rasfp.clusters_state(NULL::timestamptz, '1 s')), '{}', 'nor have rows without a time');
SELECT lives_ok(format('SELECT rasfp.correlation_state(%L::%s[])', '{1,2}', type), type || ' readings')
FROM unnest('{smallint,integer,bigint,real,float8,numeric}'::text[]) AS type;

-- States that do not belong together.
SELECT throws_like(format('SELECT rasfp.merge_states(s) FROM (SELECT %s UNION ALL SELECT %s) AS two (s)', one, other), message, message)
FROM (VALUES ($$rasfp.clusters_state(now(), '1 s')$$, $$rasfp.clusters_state(now(), '2 s')$$, 'gap must be the same%'),
             ('rasfp.pearson_state(ARRAY[1], true)', 'rasfp.info_gain_state(ARRAY[1], true)', '%by pearson with one by info_gain'),
             ('rasfp.info_gain_state(ARRAY[1], true)', 'rasfp.pearson_state(ARRAY[1], true)', '%by info_gain with one by pearson'),
             ('rasfp.info_gain_state(ARRAY[1], true)', 'rasfp.info_gain_state(ARRAY[1], true, 3)', 'bins must be the same%'),
             ('rasfp.pearson_state(ARRAY[1], true)', 'rasfp.pearson_state(ARRAY[1, 2], true)', '%same length%1 and 2'),
             ('rasfp.correlation_state(ARRAY[1, 2])', 'rasfp.correlation_state(ARRAY[1])', '%same length%2 and 1'),
             ('rasfp.correlation_state(ARRAY[1])', 'rasfp.pearson_state(ARRAY[1], true)', '%"correlation" with one of kind "ranking"'),
             ($$rasfp.mine_templates('a')$$, 'NULL', '%"templates" is not a state%')) AS cases (one, other, message);
SELECT throws_ok($$SELECT rasfp.ranking_of(rasfp.correlation_state(ARRAY[1]))$$, '42809', NULL, 'an accessor of another kind');
SELECT throws_like($$SELECT rasfp.merge_states(s) FROM generate_series(1, 9),
                     (SELECT resealed(set_byte(rasfp.clusters_state(now(), '1 s'), 55, 16)) AS s) AS huge$$,
                   '%hold at most%events', 'counts cannot overflow');

-- Damage, under a right checksum: refused, or read and merged without a NaN.
CREATE FUNCTION reading(state bytea) RETURNS text RETURN CASE get_byte(state, 8)
    WHEN 7 THEN rasfp.clusters_of(state)::text WHEN 6 THEN rasfp.ranking_of(state)::text ELSE rasfp.correlations_of(state)::text END;
CREATE FUNCTION outcome(damaged bytea, intact bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN reading(damaged) || reading(rasfp.merge_states(s)) LIKE '%NaN%' THEN 'NaN' ELSE 'read' END
           FROM unnest(ARRAY[damaged, intact, damaged]) AS s;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    RETURN 'refused';
END $$;
CREATE VIEW small AS
SELECT unnest('{clusters,pearson,info_gain,correlation}'::text[]) AS name,
       unnest(ARRAY[rasfp.clusters_state(ts, '4 h'), rasfp.pearson_state(r[1:2], n > 3),
                    rasfp.info_gain_state(r[1:2], n > 3), rasfp.correlation_state(r[1:2])]) AS state
FROM parts WHERE n <= 5;
SELECT is(array_agg(DISTINCT outcome(resealed(set_byte(state, at, get_byte(state, at) # mask)), state)), '{read,refused}', name || ': any byte changed')
FROM small, generate_series(16, length(state) - 1) AS at, unnest('{1,128,255}'::integer[]) AS mask GROUP BY name;
SELECT is(array_agg(DISTINCT outcome(resealed(substr(state || '\x00', 1, kept)), state)), '{refused}', name || ': any other length')
FROM small, generate_series(16, length(state) + 1) AS kept WHERE kept <> length(state) GROUP BY name;
SELECT is(outcome(resealed(overlay(state PLACING substr(state, 33, 24) FROM 57)), state), 'refused', 'clusters that overlap')
FROM small WHERE name = 'clusters';
SELECT is(outcome(resealed(set_byte(state, 28, 2)), state), 'refused', name || ': more readings than rows')
FROM small WHERE name IN ('pearson', 'info_gain');

-- States that an earlier release stored must open, and merge with today's.
CREATE TABLE samples (name text, state text);
\copy samples FROM 'test/samples/states.csv' CSV HEADER
CREATE FUNCTION joined(name text, today bytea) RETURNS bytea
RETURN (SELECT rasfp.merge_states(s) FROM samples, unnest(ARRAY[decode(state, 'base64'), today]) AS s WHERE samples.name = joined.name);
CREATE VIEW sampled AS SELECT *, ARRAY[r[1], r[2]] AS two, n > 12 AS is_new FROM parts WHERE n <= 40;
SELECT is(rasfp.clusters_of(joined('clusters_v1', rasfp.clusters_state(ts, '2 h') FILTER (WHERE is_new))),
          rasfp.temporal_clusters(ts, '2 h'), 'stored clusters'),
       is(rasfp.ranking_of(joined('info_gain_v1', rasfp.info_gain_state(two, abnormal) FILTER (WHERE is_new))),
          rasfp.info_gain_rank(two, abnormal), 'a stored ranking by information gain'),
       ok(abs((rasfp.ranking_of(joined('pearson_v1', rasfp.pearson_state(two, abnormal) FILTER (WHERE is_new))))[1].score
              - (rasfp.pearson_rank(two, abnormal))[1].score) < 1e-9, 'a stored ranking by correlation'),
       ok(abs((rasfp.correlations_of(joined('correlation_v1', rasfp.correlation_state(two) FILTER (WHERE is_new))))[1][2]
              - corr(r[1], r[2])) < 1e-8, 'stored correlations')
FROM sampled \g (format=unaligned fieldsep='\n')

SELECT * FROM finish();
