\ir ../retention_helpers.sql
SELECT no_plan();
SELECT setseed(0.75) \gset

\ir ../include/varied_rows.sql
CREATE TABLE before AS TABLE t;
SELECT rasfp.add_retention_policy('t', '1 day') \gset
CALL rasfp.run_retention();

-- Those rows as format version 1 stored them. Never make this sample again.
\set frozen `cat test/samples/chunk_v1.base64`
UPDATE t_archive SET chunk = decode(:'frozen', 'base64');
SELECT is(differences('t_history', 'before'), 0::bigint, 'a chunk of format version 1 opens');

\ir ../include/resealed.sql
SELECT is(resealed(set_byte(chunk, 5, 0)), chunk, 'the checksum is as described') FROM t_archive;

-- What reading gives with these bytes in place of the chunk.
CREATE FUNCTION outcome(bytes bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE t_archive SET chunk = bytes;
    PERFORM sum(length(h::text)) FROM t_history AS h;
    RETURN 'rows';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
CREATE TABLE intact AS SELECT chunk FROM t_archive;
CREATE TABLE outcomes AS
SELECT outcome(resealed(CASE WHEN i % 10 = 0 THEN substr(chunk, 1, at)
                             ELSE set_byte(chunk, at, (random() * 255)::integer) END))
FROM intact, generate_series(1, 1500) AS i,
     LATERAL (SELECT 16 + floor(random() * (length(chunk) - 16))::integer + 0 * i AS at OFFSET 0) AS place;
SELECT is_empty($$SELECT * FROM outcomes WHERE outcome !~ '^(rows$|cannot read chunk 1 of public.t_archive: )'$$,
                'damage under a right checksum gives rows or an error that names the chunk');
SELECT cmp_ok(count(DISTINCT outcome), '>=', 8::bigint, 'and reaches many of the checks') FROM outcomes;
SELECT matches(outcome(resealed(set_byte(chunk, 12, 2))), 'format version 2', 'a later format is refused') FROM intact;

UPDATE t_archive SET chunk = (SELECT set_byte(chunk, 99, get_byte(chunk, 99) # 1) FROM intact);
INSERT INTO t (ts) VALUES ('2021-01-01');
CALL rasfp.run_retention();
SELECT throws_like('TABLE t_history', 'cannot read chunk 1 of public.t_archive: %wrong checksum', 'one wrong bit is an error');
SELECT is(rows_in($$t_history WHERE ts > '2020-06-01'$$), 1::bigint, 'other periods stay readable');
SELECT is(rows_in('t_archived WHERE archive_chunk > 1'), 1::bigint, 'and so do other chunks');
SELECT throws_like($$SELECT rasfp.remove_retention_policy('t', 'restore')$$, 'cannot read chunk 1%', 'it is not dropped on the way back');
SELECT * FROM finish();
