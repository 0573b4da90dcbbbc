
-- A sharded table is a partitioned one whose partitions are on postgres_fdw servers.

-- Each table that holds a relation's rows. "server" is NULL unless it is on postgres_fdw.
CREATE FUNCTION rasfp._shard_tables(relation regclass)
RETURNS TABLE (part regclass, server name, remote_schema text, remote_table text, has_rasfp boolean)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT t.oid, s.srvname,
           coalesce((SELECT option_value FROM pg_options_to_table(f.ftoptions)
                     WHERE option_name = 'schema_name'), n.nspname),
           coalesce((SELECT option_value FROM pg_options_to_table(f.ftoptions)
                     WHERE option_name = 'table_name'), t.relname),
           EXISTS (SELECT FROM pg_options_to_table(s.srvoptions)
                   WHERE option_name = 'extensions' AND option_value ~* '\mrasfp\M')
    FROM rasfp._with_partitions(relation) AS member
    JOIN pg_catalog.pg_class AS t ON t.oid = member AND t.relkind <> 'p'
    JOIN pg_catalog.pg_namespace AS n ON n.oid = t.relnamespace
    LEFT JOIN (pg_catalog.pg_foreign_table AS f
               JOIN pg_catalog.pg_foreign_server AS s ON s.oid = f.ftserver
               JOIN pg_catalog.pg_foreign_data_wrapper AS w ON w.oid = s.srvfdw AND w.fdwname = 'postgres_fdw')
           ON f.ftrelid = t.oid;
END;
COMMENT ON FUNCTION rasfp._shard_tables IS 'Internal: where each part of a relation is';

-- Runs on a shard, with a row of _shard_tables, and returns NULL. postgres_fdw would ship it neither
-- with text arguments nor if it were not called immutable. A query on a parent may also reach the
-- shards of other partitions, which then read another table.
CREATE FUNCTION rasfp._refuse_live_table(shard jsonb) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    live_name text := format('%I.%I', shard ->> 'remote_schema', shard ->> 'remote_table');
    live regclass := CASE WHEN strpos(current_query(), format(' FROM %s WHERE ', live_name)) > 0
                          THEN to_regclass(live_name) END;
    history name;
BEGIN
    SELECT t.relname INTO history
    FROM rasfp._history_parts(live) AS parts LEFT JOIN pg_class AS t ON t.oid = parts.history
    WHERE parts.source = live AND parts.archive IS NOT NULL;
    IF FOUND THEN
        RAISE '% leaves out the rows that its shard has archived', shard ->> 'part'
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = format('Read the shard''s history view: give the foreign table the option table_name %L.',
                            coalesce(history, shard ->> 'remote_table' || '_history'));
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION rasfp._refuse_live_table IS 'Internal: refuses a shard''s table that has an archive';

-- The column makes postgres_fdw ship the condition, and the subquery keeps this server from
-- evaluating it. The shard does so while it plans, and then reads no row. Most roles may read a
-- partition only through a parent.
CREATE FUNCTION rasfp._require_shard_history(foreign_table regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shard record;
BEGIN
    FOR shard IN
        SELECT to_jsonb(t) || jsonb_build_object('part', CASE reader.depth WHEN 0 THEN 'foreign table '
                                                         ELSE 'a partition of ' END || reader.relid) AS described,
               reader.relid, a.attname,
               CASE WHEN reader.depth > 0 THEN pg_get_partition_constraintdef(t.part) END AS bounds
        FROM rasfp._shard_tables(foreign_table) AS t,
             (SELECT foreign_table AS relid, 0 AS depth
              UNION ALL SELECT * FROM pg_partition_ancestors(foreign_table) WITH ORDINALITY) AS reader
        JOIN pg_class AS c ON c.oid = reader.relid JOIN pg_attribute AS a ON a.attrelid = reader.relid
        WHERE t.has_rasfp AND a.attnum > 0 AND NOT a.attisdropped
          AND has_schema_privilege(c.relnamespace, 'USAGE') AND NOT row_security_active(c.oid)
          AND CASE reader.depth WHEN 0 THEN has_column_privilege(c.oid, a.attnum, 'SELECT')
                                ELSE has_table_privilege(c.oid, 'SELECT') END
        ORDER BY reader.depth LIMIT 1
    LOOP
        EXECUTE format('SELECT FROM %s WHERE (%s) AND (%I IS NULL) = rasfp._refuse_live_table((SELECT $1))',
                       shard.relid, coalesce(shard.bounds, 'true'), shard.attname)
        USING shard.described;
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._require_shard_history IS 'Internal: refuses a foreign table that misses archived rows';

-- Runs on a shard, under its own search_path. A cursor on the query itself would use no workers.
CREATE FUNCTION rasfp._query_texts(query text) RETURNS SETOF text
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN QUERY EXECUTE query;
END
$$;
COMMENT ON FUNCTION rasfp._query_texts IS 'Internal: a shard''s half of on_shards';

-- Calls a function of dblink, whichever schema has it. One that gives rows gives texts.
CREATE FUNCTION rasfp._dblink(action text, link text DEFAULT NULL, argument text DEFAULT NULL) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'dblink');
BEGIN
    IF home IS NULL THEN
        RAISE 'sending a query to shards needs the extension dblink'
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'CREATE EXTENSION dblink;';
    END IF;
    RETURN QUERY EXECUTE format('SELECT answer::text FROM %s.%I(%s) AS %s', home, 'dblink_' || action,
                                CASE WHEN argument IS NOT NULL THEN '$1, $2' WHEN link IS NOT NULL THEN '$1' END,
                                CASE action WHEN 'get_result' THEN '(answer text)' ELSE 'answer' END)
    USING link, argument;
END
$$;
COMMENT ON FUNCTION rasfp._dblink IS 'Internal: calls a function of dblink';

-- Asks dblink what is open, since a cancel can come between making a connection and noting it.
CREATE FUNCTION rasfp._close_shards() RETURNS SETOF text
LANGUAGE sql
BEGIN ATOMIC
    SELECT rasfp._dblink('disconnect', link)
    FROM rasfp._dblink('get_connections') AS links, unnest(links::text[]) AS link
    WHERE starts_with(link, 'rasfp shard ');
END;
COMMENT ON FUNCTION rasfp._close_shards IS 'Internal: closes the connections of on_shards';

CREATE FUNCTION rasfp._shard_send(link text, statement text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (SELECT sent <> '1' FROM rasfp._dblink('send_query', link, statement) AS sent) THEN
        RAISE 'lost the connection to %', link USING ERRCODE = 'connection_failure';
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._shard_send IS 'Internal: starts a statement on a shard';

-- The result of the statement last sent. It polls because dblink's own wait can't be cancelled.
CREATE FUNCTION rasfp._shard_answer(link text) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    pause float8 := 0.0002;
BEGIN
    WHILE (SELECT busy = '1' FROM rasfp._dblink('is_busy', link) AS busy) LOOP
        PERFORM pg_sleep(pause);
        pause := least(pause * 1.1, 0.05);
    END LOOP;
    RETURN QUERY SELECT * FROM rasfp._dblink('get_result', link);
    PERFORM rasfp._dblink('get_result', link);  -- frees the connection
END
$$;
COMMENT ON FUNCTION rasfp._shard_answer IS 'Internal: waits for a shard''s result';

-- The names of a subquery's columns on a shard, without running it.
CREATE FUNCTION rasfp._shard_columns(link text, subquery text) RETURNS text
LANGUAGE sql
BEGIN ATOMIC
    SELECT rasfp._shard_send(link, format(
        'SELECT pg_catalog.array_to_string(ARRAY(SELECT pg_catalog.json_object_keys(pg_catalog.row_to_json(blank.*))), '', '')
         FROM (SELECT answer.* FROM (SELECT) AS one
               LEFT JOIN (SELECT * FROM %s AS query LIMIT 0) AS answer ON true) AS blank', subquery));
    SELECT max(answer) FROM rasfp._shard_answer(link) AS answer;
END;
COMMENT ON FUNCTION rasfp._shard_columns IS 'Internal: the columns that a shard would send';

-- Opens a transaction in which times and strings read as they do here, and a cursor "answer" on the query.
CREATE FUNCTION rasfp._shard_opening(subquery text, is_json boolean, is_row boolean) RETURNS text
LANGUAGE sql STABLE
RETURN format(
    'BEGIN %s; SET timezone = %L; SET datestyle = %L; SET intervalstyle = %L; SET extra_float_digits = 3;
     SET standard_conforming_strings = %L; SET client_connection_check_interval = 1000;
     DECLARE answer NO SCROLL CURSOR FOR SELECT * FROM rasfp._query_texts(%L)',
    CASE WHEN current_setting('transaction_read_only')::boolean THEN 'READ ONLY' END,
    current_setting('timezone'), 'ISO,' || split_part(current_setting('datestyle'), ',', 2),
    current_setting('intervalstyle'), current_setting('standard_conforming_strings'),
    format('SELECT (%s)::pg_catalog.text FROM %s AS answer %s',
           CASE WHEN is_json THEN 'pg_catalog.to_jsonb(answer.*)' WHEN is_row THEN 'ROW(answer.*)'
                ELSE 'answer.rasfp_first' END,
           subquery, CASE WHEN NOT is_json THEN '(rasfp_first)' END));
COMMENT ON FUNCTION rasfp._shard_opening IS 'Internal: what on_shards first sends to a shard';

CREATE FUNCTION rasfp.on_shards(relation regclass, query text, row_type anyelement)
RETURNS TABLE (shard name, result anyelement)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    next_batch CONSTANT text := 'FETCH 5000 FROM answer';
    subquery CONSTANT text := format(E'(%s\n)', rtrim(query, E'; \t\r\n'));
    is_row CONSTANT boolean := (SELECT typtype = 'c' FROM pg_type WHERE oid = pg_typeof(row_type));
    columns text;
    first_columns text;
    outsider regclass;
    servers name[];
    links text[] := ARRAY[]::text[];
    link text;
BEGIN
    IF relation IS NULL OR query IS NULL THEN
        RAISE 'relation and query must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    SELECT array_agg(DISTINCT server ORDER BY server), min(part) FILTER (WHERE server IS NULL)
    INTO servers, outsider FROM rasfp._shard_tables(relation);
    IF outsider IS NOT NULL OR servers IS NULL THEN
        RAISE '% is not on a shard', coalesce(outsider, relation)
        USING ERRCODE = 'wrong_object_type',
              HINT = 'Pass a partitioned table whose partitions are all on postgres_fdw servers.';
    END IF;

    PERFORM rasfp._close_shards();  -- a second cancel can cut the last call's closing short
    BEGIN
        FOREACH shard IN ARRAY servers LOOP
            -- dblink's errors show this name.
            link := format('rasfp shard %s: %s', cardinality(links) + 1, shard)::name;
            PERFORM rasfp._dblink('connect', link, shard);
            links := links || link;
            PERFORM rasfp._dblink('exec', link,
                                  rasfp._shard_opening(subquery, pg_typeof(row_type) = 'jsonb'::regtype, is_row));
            IF is_row THEN
                columns := rasfp._shard_columns(link, subquery);
                first_columns := coalesce(first_columns, columns);
                IF columns <> first_columns THEN
                    RAISE 'shards % and % give different columns', servers[1], shard
                    USING ERRCODE = 'datatype_mismatch', HINT = 'List the columns in the query.',
                          DETAIL = format('The first gives (%s), and the second (%s).', first_columns, columns);
                END IF;
            END IF;
            PERFORM rasfp._shard_send(link, next_batch);
        END LOOP;
        FOR i IN 1..cardinality(links) LOOP
            LOOP
                RETURN QUERY EXECUTE format('SELECT $1, answer::%s FROM rasfp._shard_answer($2) AS answer',
                                            format_type(pg_typeof(row_type), -1))
                USING servers[i], links[i];
                EXIT WHEN NOT FOUND;
                PERFORM rasfp._shard_send(links[i], next_batch);
            END LOOP;
        END LOOP;
        PERFORM rasfp._dblink('exec', each, 'COMMIT') FROM unnest(links) AS each;
    EXCEPTION WHEN OTHERS OR query_canceled THEN
        PERFORM rasfp._close_shards();
        RAISE;
    END;
    PERFORM rasfp._close_shards();
END
$$;
COMMENT ON FUNCTION rasfp.on_shards IS 'Runs a query on every server that holds a part of a table, and returns all their rows';

-- A default can't settle a polymorphic result.
CREATE FUNCTION rasfp.on_shards(relation regclass, query text) RETURNS TABLE (shard name, result jsonb)
LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM rasfp.on_shards(relation, query, NULL::jsonb);
END;
COMMENT ON FUNCTION rasfp.on_shards(regclass, text) IS 'Runs a query on every shard of a table, and returns each row as jsonb';

-- A score that depends on other places would change with the split, unseen by training.
CREATE FUNCTION rasfp._shareable(model bytea) RETURNS bytea
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    info jsonb := rasfp.model_info(model);
BEGIN
    IF info ->> 'kind' IN ('predictor', 'detector') AND info #>> '{settings,per}' = 'machine' THEN
        RAISE 'a % for the whole machine cannot run on shards', info ->> 'kind'
        USING ERRCODE = 'feature_not_supported', HINT = 'Score with it on this server.';
    ELSIF info ->> 'kind' = 'predictor' AND info #> '{settings,isolated}' IS DISTINCT FROM 'true' THEN
        RAISE 'this predictor reads the events of other places, which a shard may lack'
        USING ERRCODE = 'feature_not_supported',
              HINT = 'Train it with the option {"isolated": true}, or on each shard with rasfp.on_shards.';
    ELSIF info ->> 'kind' = 'detector' AND info ->> 'method' NOT IN ('svm', 'moving_average') THEN
        RAISE 'this detector compares each place with its fleet, of which a shard has only a part'
        USING ERRCODE = 'feature_not_supported', HINT = 'Train it on each shard with rasfp.on_shards.';
    END IF;
    RETURN model;
END
$$;
COMMENT ON FUNCTION rasfp._shareable IS 'Internal: refuses a model whose scores depend on the split';

CREATE FUNCTION rasfp.share_model(name text, relation regclass) RETURNS TABLE (shard name, version integer)
LANGUAGE sql ROWS 10
BEGIN ATOMIC
    SELECT * FROM rasfp.on_shards(
        relation, format('SELECT rasfp.import_model(%L, %L)', name, rasfp._shareable(rasfp.model(name))),
        NULL::integer);
END;
COMMENT ON FUNCTION rasfp.share_model IS 'Stores a model''s current version on every shard of a table';
