-- Runs the target in :target, which fills "cases". Needs :corpus, :log and libFuzzer's :flags.
SET client_min_messages = error;
SET max_parallel_workers_per_gather = 0;
CREATE FUNCTION fuzz(queries text[], command text[], log text) RETURNS integer LANGUAGE c AS 'rasfp';
CREATE FUNCTION sealed(bytea) RETURNS bytea LANGUAGE c STABLE STRICT AS 'rasfp';
CREATE FUNCTION as_text(bytea) RETURNS text LANGUAGE c STABLE STRICT AS 'rasfp';

-- $1 stands for the input. Each seed must go through its query without an error.
CREATE TABLE cases (query text, seed bytea);
\i :target

CREATE TABLE seeds AS
SELECT dense_rank() OVER (ORDER BY query)::integer - 1 AS number, query, seed FROM (SELECT DISTINCT * FROM cases) AS c;
DO $$
DECLARE
    one seeds;
BEGIN
    FOR one IN TABLE seeds LOOP
        EXECUTE one.query USING one.seed;
    END LOOP;
    ASSERT (SELECT max(number) < 256 AND count(seed) = count(*) FROM seeds);
EXCEPTION WHEN OTHERS THEN
    RAISE 'a seed fails: %', SQLERRM USING DETAIL = one.query;
END
$$;
CREATE TABLE files AS SELECT lo_from_bytea(0, input) AS object, md5(input) AS name
FROM seeds, set_byte('\x00000000000000'::bytea || seed, 0, number) AS input;
SELECT count(lo_export(object, :'corpus' || '/' || name)) FROM files \gset

SET rasfp.memory_limit = '256MB';
SELECT fuzz(ARRAY(SELECT query FROM seeds GROUP BY number, query ORDER BY number),
            'rasfp'::text || string_to_array(:'flags', ' ') || :'corpus'::text, :'log');
