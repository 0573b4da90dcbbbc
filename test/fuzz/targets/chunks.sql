-- Archive chunks with a right checksum, read through the history view.
\ir ../../include/varied_rows.sql
DELETE FROM t WHERE ts > '2020-01-01 00:19Z';
SELECT rasfp.add_retention_policy('t', '1 day') \gset
CALL rasfp.run_retention();

CREATE TABLE entry AS TABLE t_archive;

-- An UPDATE would leave a dead row for each input, all of which the next would read.
CREATE FUNCTION unpacked(input bytea, rows integer, since timestamptz) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE t_archive;
    INSERT INTO t_archive OVERRIDING SYSTEM VALUE TABLE entry;
    UPDATE t_archive SET chunk = sealed(input), rows = unpacked.rows;
    RETURN QUERY SELECT h::text FROM t_history AS h WHERE ts > since;
END
$$;
INSERT INTO cases SELECT format('SELECT unpacked($1, %s, %L)', rows, since), chunk
FROM t_archive, unnest('{-infinity,2020-01-01 00:10Z}'::text[]) AS since;
\set frozen `cat test/samples/chunk_v1.base64`
INSERT INTO cases VALUES ($$SELECT unpacked($1, 400, '-infinity')$$, decode(:'frozen', 'base64'));
