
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
-- nothing in the extension, so it outlives DROP EXTENSION.
CREATE FUNCTION rasfp._own_state_table(family text, layout regclass, primary_key text, path name[])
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
    RETURN format('%I.%I', home, table_name)::regclass;
END
$$;
COMMENT ON FUNCTION rasfp._own_state_table IS 'Internal: the caller''s own state table';
