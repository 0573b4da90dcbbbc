
-- Makes a table's archive, foreign table and history view, and keeps them in step with it.

CREATE FUNCTION rasfp._column_option(relation regclass, number integer, option text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT option_value FROM pg_catalog.pg_attribute, pg_options_to_table(attfdwoptions)
        WHERE attrelid = relation AND attnum = number AND option_name = option);
COMMENT ON FUNCTION rasfp._column_option IS 'Internal: an option of a foreign table''s column';

CREATE FUNCTION rasfp._archived_columns(archived regclass)
RETURNS TABLE (number integer, name name, type regtype, typmod integer, collation_id oid,
               key text, role text, filler text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT attnum, attname, atttypid, atttypmod, attcollation, key,
           rasfp._column_option(archived, attnum, 'role'),
           rasfp._column_option(archived, attnum, 'filler')
    FROM pg_catalog.pg_attribute, rasfp._column_option(archived, attnum, 'key') AS key
    WHERE attrelid = archived AND NOT attisdropped AND key IS NOT NULL
    ORDER BY attnum;
END;
COMMENT ON FUNCTION rasfp._archived_columns IS 'Internal: the stored columns of a foreign table';

-- Each live column, beside its archived one if it has any.
CREATE FUNCTION rasfp._column_pairs(parts rasfp._parts)
RETURNS TABLE (number integer, name name, type regtype, typmod integer, collation_id oid,
               old_name name, old_type regtype, old_typmod integer, old_collation_id oid,
               role text, filler text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT attnum, attname, atttypid, atttypmod, attcollation,
           stored.name, stored.type, stored.typmod, stored.collation_id, stored.role, pair.filler
    FROM rasfp._history_columns((parts).source) AS pair
    JOIN pg_catalog.pg_attribute ON attrelid = (parts).source AND attnum = pair.live
    LEFT JOIN rasfp._archived_columns((parts).archived) AS stored ON stored.number = pair.archived
    ORDER BY attnum;
END;
COMMENT ON FUNCTION rasfp._column_pairs IS 'Internal: live columns beside archived ones';

CREATE FUNCTION rasfp._options_sql(key text, role text, filler text) RETURNS text
LANGUAGE sql STABLE
RETURN format('OPTIONS (%s)',
              concat_ws(', ', 'key ' || quote_literal(key), 'role ' || quote_literal(role),
                                        'filler ' || quote_literal(filler)));
COMMENT ON FUNCTION rasfp._options_sql IS 'Internal: a foreign column''s options, as DDL';

-- A qualified name in a relation's schema, which no relation has yet.
CREATE FUNCTION rasfp._free_name(beside regclass, stem text, suffix text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    wanted text := (SELECT format('%s.%I', relnamespace::regnamespace, stem || suffix)
                    FROM pg_class WHERE oid = beside);
    holder regclass := to_regclass(wanted);
BEGIN
    IF (stem || suffix)::name::text <> stem || suffix THEN
        RAISE 'the name % is too long', wanted
        USING ERRCODE = 'name_too_long', HINT = 'Pass a shorter stem as name => ''...''.';
    END IF;
    -- DROP TABLE of an archive leaves its foreign table, which then holds nothing.
    IF rasfp._owner(holder) = current_user
       AND EXISTS (SELECT FROM pg_foreign_table JOIN pg_foreign_server AS s ON s.oid = ftserver
                   WHERE ftrelid = holder AND srvname = 'rasfp_archive')
       AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = holder AND conname = 'rasfp_archive')
    THEN
        EXECUTE format('DROP FOREIGN TABLE %s', holder);
    ELSIF holder IS NOT NULL THEN
        RAISE 'relation % already exists', wanted
        USING ERRCODE = 'duplicate_table',
              HINT = 'Pass another stem as name => ''...'', or, to take over the archive of a '
                     'table that is gone, pass it as archive => ''...''.';
    END IF;
    RETURN wanted;
END
$$;
COMMENT ON FUNCTION rasfp._free_name IS 'Internal: the name for a new part of a history';

CREATE FUNCTION rasfp._archive_stem(archive regclass) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT regexp_replace(relname, '_archive$', '') FROM pg_catalog.pg_class WHERE oid = archive);
COMMENT ON FUNCTION rasfp._archive_stem IS 'Internal: an archive''s name without its suffix';

CREATE FUNCTION rasfp._grantee_sql(grantee oid) RETURNS text
LANGUAGE sql STABLE
RETURN CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END;
COMMENT ON FUNCTION rasfp._grantee_sql IS 'Internal: a grantee, as DDL';

-- Undoes what default privileges gave on a new relation.
CREATE FUNCTION rasfp._revoke_all(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    role oid;
BEGIN
    FOR role IN
        SELECT DISTINCT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = relation AND grantee <> relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', relation, rasfp._grantee_sql(role));
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._revoke_all IS 'Internal: leaves a relation to its owner';

-- The foreign table goes with the extension, so the archive keeps a copy of its columns.
CREATE FUNCTION rasfp._note_columns(archive regclass, columns jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format('COMMENT ON COLUMN %s.chunk IS %L', archive, jsonb_strip_nulls(columns));
END
$$;
COMMENT ON FUNCTION rasfp._note_columns IS 'Internal: notes the archived columns on the archive';

CREATE FUNCTION rasfp._make_archive(source regclass, stem text, time_column text, place_column text)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    archive text := rasfp._free_name(source, stem, '_archive');
BEGIN
    EXECUTE format($sql$
        CREATE TABLE %1$s (
            id bigint GENERATED BY DEFAULT AS IDENTITY,
            first_time timestamptz NOT NULL, last_time timestamptz NOT NULL,
            first_place text COLLATE "C", last_place text COLLATE "C",
            rows integer NOT NULL, dropped_rows integer NOT NULL, exact boolean NOT NULL,
            bounds jsonb, chunk bytea NOT NULL,
            PRIMARY KEY (last_time, first_time, id));
        ALTER TABLE %1$s ALTER chunk SET STORAGE EXTERNAL;
        COMMENT ON TABLE %1$s IS
            'Rows archived by the extension rasfp. rasfp.refresh_history makes the view that reads them.'
        $sql$, archive);
    PERFORM rasfp._revoke_all(archive::regclass);
    PERFORM rasfp._note_columns(archive::regclass, jsonb_agg(jsonb_build_object(
                'name', attname, 'key', attname, 'type', atttypid::regtype, 'typmod', atttypmod,
                'role', CASE attname WHEN time_column THEN 'time' WHEN place_column THEN 'place' END)
            ORDER BY attnum))
    FROM pg_attribute WHERE attrelid = source AND attnum > 0 AND NOT attisdropped;
    RETURN archive::regclass;
END
$$;
COMMENT ON FUNCTION rasfp._make_archive IS 'Internal: makes an empty archive';

-- The policy on the source is only a link: it is always true, and row security stays as it was.
-- The one on the archive holds even against a later GRANT ON ALL TABLES.
CREATE FUNCTION rasfp._link_archive(source regclass, archive regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
BEGIN
    EXECUTE format($sql$
        DROP POLICY IF EXISTS rasfp_archive ON %1$s;
        CREATE POLICY rasfp_archive ON %1$s AS RESTRICTIVE FOR DELETE USING (%2$L::regclass IS NOT NULL);
        DROP POLICY IF EXISTS rasfp_source ON %2$s;
        CREATE POLICY rasfp_source ON %2$s FOR SELECT
            USING (has_table_privilege(%1$L::regclass, 'SELECT')
                   AND NOT row_security_active(%1$L::regclass)
                   AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class
                        WHERE oid = %1$L::regclass));
        ALTER TABLE %2$s ENABLE ROW LEVEL SECURITY
        $sql$, source, archive);
END
$$;
COMMENT ON FUNCTION rasfp._link_archive IS 'Internal: ties an archive to its source, both ways';

CREATE FUNCTION rasfp._make_archived(archive regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    archived text := rasfp._free_name(archive, rasfp._archive_stem(archive), '_archived');
    columns text;
BEGIN
    SELECT string_agg(format('%I %s %s', c.name, format_type(c.type, c.typmod),
                             rasfp._options_sql(c.key, c.role, c.filler)), ', ')
    INTO columns
    FROM pg_attribute, jsonb_to_recordset(col_description(attrelid, attnum)::jsonb)
         AS c (name text, key text, type regtype, typmod integer, role text, filler text)
    WHERE attrelid = archive AND attname = 'chunk';
    IF columns IS NULL THEN
        RAISE '% is not an archive, or has lost the comment on its column "chunk"', archive
        USING ERRCODE = 'wrong_object_type';
    END IF;
    EXECUTE format($sql$
        CREATE FOREIGN TABLE %1$s (
            %2$s, archive_chunk bigint, archive_row integer, archive_exact boolean, archive_bounds jsonb,
            CONSTRAINT rasfp_archive CHECK (%3$L::regclass IS NOT NULL)) SERVER rasfp_archive;
        COMMENT ON FOREIGN TABLE %1$s IS 'The archived rows alone, and whether each is exact';
        GRANT SELECT ON %1$s TO PUBLIC
        $sql$, archived, columns, archive);
    RETURN archived::regclass;
END
$$;
COMMENT ON FUNCTION rasfp._make_archived IS 'Internal: makes the foreign table over an archive';

-- The chunks that overlap a period. "condition" picks one's rows from the foreign table, and has
-- its times so that the scan can use the archive's index.
CREATE FUNCTION rasfp._chunks(parts rasfp._parts, since timestamptz, until timestamptz)
RETURNS TABLE (id bigint, last_time timestamptz, rows integer, exact boolean, bounds jsonb,
               dropped_rows integer, condition text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO'
AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT id, last_time, rows, exact, bounds, dropped_rows, format($3, id, $4, first_time, last_time) '
        'FROM %s WHERE last_time >= $1 AND (first_time < $2 OR $2 = ''infinity'') ORDER BY first_time, id',
        parts.archive)
    USING since, until,
          text 'archive_chunk OPERATOR(pg_catalog.=) %1$s AND %2$I OPERATOR(pg_catalog.>=) %3$L '
               'AND %2$I OPERATOR(pg_catalog.<=) %4$L',
          (SELECT name FROM rasfp._archived_columns(parts.archived) WHERE role = 'time');
END
$$;
COMMENT ON FUNCTION rasfp._chunks IS 'Internal: an archive''s chunks, without their rows';

-- Removes a chunk, once each of its rows is known to be somewhere else.
CREATE FUNCTION rasfp._remove_chunk(archive regclass, id bigint, last_time timestamptz, rows bigint)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    removed bigint;
BEGIN
    EXECUTE format('DELETE FROM %s WHERE id = $1 AND last_time = $2 AND rows = $3', archive)
    USING id, last_time, rows;
    GET DIAGNOSTICS removed = ROW_COUNT;
    IF removed <> 1 THEN
        RAISE 'chunk % of % does not hold the % rows that were moved from it', id, archive, rows
        USING ERRCODE = 'data_corrupted';
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._remove_chunk IS 'Internal: deletes a chunk whose rows have been moved';

-- Rewrites every chunk with the live columns' types. Rows pass through a table, so that they are
-- cast just as ALTER TABLE casts live ones.
CREATE FUNCTION rasfp._convert_archive(parts rasfp._parts, converted name, conversion text, path text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stage text := rasfp._free_name(parts.archive, 'rasfp_stage_', pg_backend_pid()::text);
    expressions text;
    columns text;
    chunk record;
BEGIN
    SELECT string_agg(coalesce(CASE name WHEN converted THEN '(' || conversion || E'\n)' END,
                               quote_ident(name)), ', ' ORDER BY number),
           string_agg(format('%I %s', name, format_type(type, typmod)), ', ' ORDER BY number)
    INTO expressions, columns FROM rasfp._column_pairs(parts);
    EXECUTE format('CREATE UNLOGGED TABLE %s (%s)', stage, columns);
    FOR chunk IN SELECT * FROM rasfp._chunks(parts, '-infinity', 'infinity') LOOP
        PERFORM rasfp._execute_on_path(format('INSERT INTO %s SELECT %s FROM %s WHERE %s', stage,
                                              expressions, parts.archived, chunk.condition), path);
        -- An expression may change the unit, so the bound is no longer known.
        IF conversion IS NOT NULL THEN
            SELECT jsonb_object_agg(key, CASE WHEN key <> converted AND lower(converted) <> 'value'
                                              THEN value END)
            INTO chunk.bounds FROM jsonb_each(chunk.bounds);
        END IF;
        PERFORM rasfp._remove_chunk(parts.archive, chunk.id, chunk.last_time, rasfp._repack(
            parts.archived, 'TABLE ' || stage, chunk.rows, chunk.exact, chunk.bounds::text,
            chunk.dropped_rows));
        EXECUTE format('TRUNCATE %s', stage);
    END LOOP;
    EXECUTE format('DROP TABLE %s', stage);
END
$$;
COMMENT ON FUNCTION rasfp._convert_archive IS 'Internal: gives archived rows the live types';
