
-- State lives in ordinary tables, one for each owner in a schema: <family>, or
-- <family>_of_<role> where another role has taken that name.
--
-- Functions that need the caller's search_path have SQL-standard bodies, whose names are bound
-- now. They pass current_schemas() to the ones here, which pin their own path.

-- The tables of a family that the caller may read. "layout" is the row type that they must have.
-- Another role's table counts only while it holds no expression that a read could evaluate.
CREATE FUNCTION rasfp._state_tables(family text, layout regclass)
RETURNS TABLE (relation regclass, schema name, owner name, is_own boolean)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT t.oid, n.nspname, pg_get_userbyid(t.relowner), pg_get_userbyid(t.relowner) = current_user
    FROM pg_catalog.pg_class AS t JOIN pg_catalog.pg_namespace AS n ON n.oid = t.relnamespace
    WHERE t.relname >= family::name AND t.relname < (family || '_og')::name
      AND (t.relname = family OR starts_with(t.relname, family || '_of_'))
      AND t.relkind = 'r' AND NOT pg_is_other_temp_schema(n.oid)
      AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(t.oid, 'SELECT')
      AND NOT EXISTS (
          SELECT attname, atttypid FROM pg_catalog.pg_attribute WHERE attrelid = layout
          EXCEPT
          SELECT attname, atttypid FROM pg_catalog.pg_attribute
          WHERE attrelid = t.oid AND attgenerated = '')
      AND (pg_get_userbyid(t.relowner) = current_user
           OR NOT t.relrowsecurity AND t.relchecks = 0
              AND NOT EXISTS (SELECT FROM pg_catalog.pg_statistic_ext WHERE stxrelid = t.oid)
              AND NOT EXISTS (SELECT FROM pg_catalog.pg_index
                              WHERE indrelid = t.oid AND num_nonnulls(indexprs, indpred) > 0));
END;
COMMENT ON FUNCTION rasfp._state_tables IS 'Internal: the state tables that the caller may read';

-- The caller's table of a family in the first schema of a path, made if need be. It depends on
-- nothing in the extension, so it outlives DROP EXTENSION. "setup" is run on a new table, whose
-- name it takes as %1$s.
CREATE FUNCTION rasfp._own_state_table(family text, layout regclass, primary_key text, path name[],
                                       setup text DEFAULT '')
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home name := (array_remove(array_remove(path, 'rasfp'), 'pg_catalog'))[1];
    table_name name := family;
    existing regclass;
BEGIN
    FOR attempt IN 1..2 LOOP
        SELECT t.relation INTO existing FROM rasfp._state_tables(family, layout) AS t
        WHERE t.is_own AND t.schema = home ORDER BY t.relation::text LIMIT 1;
        IF FOUND THEN
            RETURN existing;
        END IF;
        -- Another session may be making it: wait, then look again.
        PERFORM pg_advisory_xact_lock(hashtext(family), hashtext(home));
    END LOOP;

    IF home IS NULL OR NOT has_schema_privilege(home, 'CREATE') THEN
        RAISE 'cannot create table % in %', family, coalesce('schema ' || home, 'any schema')
        USING ERRCODE = 'insufficient_privilege',
              HINT = 'Put a schema in which you may create tables first on search_path.';
    END IF;
    IF to_regclass(format('%I.%I', home, table_name)) IS NOT NULL THEN
        table_name := family || '_of_' || current_user;
    END IF;
    EXECUTE format('CREATE TABLE %I.%I (LIKE %s, PRIMARY KEY (%s))',
                   home, table_name, layout, primary_key);
    existing := format('%I.%I', home, table_name)::regclass;
    EXECUTE format(setup, existing);
    RETURN existing;
END
$$;
COMMENT ON FUNCTION rasfp._own_state_table IS 'Internal: the caller''s own state table';

CREATE FUNCTION rasfp._column_list(relation regclass) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_catalog.pg_attribute
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);
COMMENT ON FUNCTION rasfp._column_list IS 'Internal: a relation''s quoted column names';

-- Read another role's table only with this: planning a query could run that role's code. "key"
-- matches the layout's first column, and the period its column "ts"; both use the primary key.
CREATE FUNCTION rasfp._state_rows(store regclass, layout anyelement, key text DEFAULT NULL,
                                  since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS SETOF anyelement
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_state_rows';
COMMENT ON FUNCTION rasfp._state_rows IS 'Internal: the rows of one state table, as a given type';

-- The same for a table with an index on (monitor, closed). Without it, earlier rows come too.
CREATE FUNCTION rasfp._unclosed_rows(store regclass, layout anyelement, monitor text, since timestamptz)
RETURNS SETOF anyelement
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_unclosed_rows';
COMMENT ON FUNCTION rasfp._unclosed_rows IS 'Internal: a monitor''s rows that had not closed before a time';

-- Splits "schema.name", and finds the first table along the path that holds the name. The tables
-- are of the family rasfp_<noun>s.
--
-- A restore, and from PostgreSQL 17 any refresh of a materialized view, runs with no schema on the
-- path. A read then takes the caller's own table that holds the name, if there is just one.
CREATE FUNCTION rasfp._locate(
    noun text, layout regclass, full_name text, INOUT path name[], own_only boolean, required boolean,
    OUT bare_name text, OUT store regclass)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dot integer := strpos(full_name, '.');
    candidate regclass;
    holds_it boolean;
    pathless boolean := dot = 0 AND NOT own_only
                        AND NOT EXISTS (SELECT FROM unnest(path) AS s WHERE NOT starts_with(s, 'pg_'));
BEGIN
    bare_name := substr(full_name, dot + 1);
    IF bare_name IS NULL OR bare_name = '' OR length(bare_name) > 200 OR dot = 1 THEN
        RAISE 'a % needs a name of 1 to 200 characters, not %', noun,
              quote_nullable(left(full_name, 210))
        USING ERRCODE = 'invalid_name';
    END IF;
    IF dot > 0 THEN
        path := ARRAY(SELECT nspname FROM pg_namespace
                      WHERE nspname IN (left(full_name, dot - 1), lower(left(full_name, dot - 1)))
                         OR quote_ident(nspname) = left(full_name, dot - 1)
                      ORDER BY nspname LIMIT 1);
        IF cardinality(path) = 0 THEN
            RAISE 'schema "%" does not exist', left(full_name, dot - 1)
            USING ERRCODE = 'invalid_schema_name',
                  HINT = format('A dot in a %s''s name means schema.name.', noun);
        END IF;
    END IF;

    FOR candidate IN
        SELECT t.relation FROM rasfp._state_tables('rasfp_' || noun || 's', layout) AS t
        WHERE CASE WHEN pathless THEN t.is_own ELSE t.schema = ANY (path) AND (t.is_own OR NOT own_only) END
        ORDER BY array_position(path, t.schema), t.is_own DESC, t.relation::text
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM rasfp._state_rows($1, NULL::%s, $2))', layout)
        INTO holds_it USING candidate, bare_name;
        CONTINUE WHEN NOT holds_it;
        IF store IS NOT NULL THEN
            RAISE 'you have a % "%" in several schemas, and none is on search_path', noun, full_name
            USING ERRCODE = 'ambiguous_alias', HINT = 'Name it as schema.name.';
        END IF;
        store := candidate;
        EXIT WHEN NOT pathless;
    END LOOP;
    IF required AND store IS NULL THEN
        RAISE 'there is no % "%" that you %', noun, full_name,
              CASE WHEN own_only THEN 'own' ELSE 'may read' END
        USING ERRCODE = 'undefined_object',
              HINT = format('rasfp.%1$ss lists the %1$ss. Name one outside search_path as schema.name.',
                            noun);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._locate IS 'Internal: the table that holds a named model or monitor';
