
-- Follows a table through new, renamed, dropped and retyped columns.

-- Through spare names, since two columns may have swapped theirs.
CREATE FUNCTION rasfp._rename_columns(relation regclass, old_names name[], new_names name[])
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE %s RENAME %I TO %I', relation, step.before, step.after)
        FROM unnest(old_names, new_names) WITH ORDINALITY AS pair (old_name, new_name, n),
             LATERAL (VALUES (1, old_name, ('rasfp renaming ' || n)::name),
                             (2, ('rasfp renaming ' || n)::name, new_name)) AS step (turn, before,
                                                                                     after)
        WHERE old_name <> new_name
        ORDER BY step.turn
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._rename_columns IS 'Internal: renames several columns at once';

CREATE FUNCTION rasfp._follow_renames(parts rasfp._parts, old_names name[], new_names name[])
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own record := rasfp._policy_of(parts.archive);
    policy rasfp._policy_row := own.policy;
BEGIN
    PERFORM rasfp._rename_columns(parts.archived, old_names, new_names);
    SELECT jsonb_object_agg(coalesce(new_names[array_position(old_names, key::name)]::text, key), value)
    INTO policy.bounds FROM jsonb_each(policy.bounds);
    IF cardinality(policy.sensors) > 0 THEN
        policy.sensors := ARRAY(SELECT coalesce(new_names[array_position(old_names, s::name)]::text, s)
                                FROM unnest(policy.sensors) AS s);
    END IF;
    policy.spreads := NULL;
    PERFORM rasfp._store_policy(own.store, parts.archive, policy);
END
$$;
COMMENT ON FUNCTION rasfp._follow_renames IS 'Internal: renames archived columns, in the policy too';

-- Where no event trigger saw the change, a column that is gone can't be told from one with a new name.
CREATE FUNCTION rasfp._follow_drops(parts rasfp._parts, dropped name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    newcomer name := (SELECT min(name) FROM rasfp._column_pairs(parts) WHERE old_name IS NULL);
    gone record;
BEGIN
    FOR gone IN
        SELECT name, role FROM rasfp._archived_columns(parts.archived)
        EXCEPT SELECT old_name, role FROM rasfp._column_pairs(parts)
    LOOP
        IF gone.role = 'time' OR newcomer IS NOT NULL AND gone.name IS DISTINCT FROM dropped THEN
            RAISE 'the archive of % has column "%", which the table lacks', parts.source, gone.name
            USING ERRCODE = 'undefined_column',
                  HINT = 'If it was renamed, give it that name until rasfp.refresh_history has run. '
                         || CASE gone.role WHEN 'time' THEN 'The time column cannot be dropped.'
                                           ELSE 'If it was dropped, call rasfp.drop_column.' END;
        END IF;
        EXECUTE format('ALTER FOREIGN TABLE %s DROP %I', parts.archived, gone.name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._follow_drops IS 'Internal: forgets the columns that were dropped';

-- Only casts that keep every value are assumed; nobody knows what USING said for the others.
CREATE FUNCTION rasfp._follow_types(parts rasfp._parts, converted name, conversion text, path text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed record;
    changes text[];
    rewrites boolean := false;
BEGIN
    FOR changed IN
        SELECT *, type = old_type AND (typmod IN (old_typmod, -1) OR type = 'varchar'::regtype
                                       AND old_typmod BETWEEN 0 AND typmod) AS holds_as_is
        FROM rasfp._column_pairs(parts)
        WHERE (type, typmod, collation_id) <> (old_type, old_typmod,
                                               old_collation_id) OR name = converted
    LOOP
        IF changed.name IS DISTINCT FROM converted AND NOT changed.holds_as_is
              AND changed.type <> 'text'::regtype
              AND format('%s>%s', changed.old_type, format_type(changed.type, changed.typmod)) NOT IN (
                  'smallint>integer', 'smallint>bigint', 'integer>bigint', 'smallint>numeric',
                  'integer>numeric', 'bigint>numeric', 'smallint>real', 'smallint>double precision',
                  'integer>double precision', 'real>double precision')
        THEN
            RAISE 'column "%" of % is %, but % in the archive', changed.name, parts.source,
                  format_type(changed.type, changed.typmod), format_type(changed.old_type,
                                                                         changed.old_typmod)
            USING ERRCODE = 'datatype_mismatch', HINT = 'rasfp.retype_column converts the archived rows.';
        END IF;
        rewrites := rewrites OR NOT changed.holds_as_is OR changed.name = converted AND conversion IS NOT NULL;
        changes := changes || format('ALTER %I TYPE %s %s', changed.name,
                                     format_type(changed.type, changed.typmod),
                                     'COLLATE ' || nullif(changed.collation_id, 0)::regcollation);
    END LOOP;
    IF rewrites THEN
        PERFORM rasfp._convert_archive(parts, converted, conversion, path);
    END IF;
    IF changes IS NOT NULL THEN
        EXECUTE format('ALTER FOREIGN TABLE %s %s', parts.archived, array_to_string(changes, ', '));
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._follow_types IS 'Internal: gives a history the live column types';

-- src/retention/labels_sql.h says what these constraints are for.
CREATE FUNCTION rasfp._follow_labels(parts rasfp._parts) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET array_nulls = on
AS $$
DECLARE
    change record;
BEGIN
    FOR change IN SELECT * FROM rasfp._label_changes(parts.archived) LOOP
        EXECUTE format('ALTER TABLE %s %s', parts.archive, concat_ws(
            ', ', 'DROP CONSTRAINT ' || quote_ident(change.stale),
            'ADD CONSTRAINT rasfp_labels_' || nextval(pg_get_serial_sequence(parts.archive::text, 'id'))
            || ' CHECK (' || change.wanted || ')'));
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._follow_labels IS 'Internal: notes the values of archived enums';

-- The key is new, so that the values of a dropped column of that name stay hidden.
CREATE FUNCTION rasfp._follow_additions(parts rasfp._parts) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    added record;
BEGIN
    FOR added IN SELECT * FROM rasfp._column_pairs(parts) WHERE old_name IS NULL LOOP
        EXECUTE format('ALTER FOREIGN TABLE %s ADD %I %s %s %s', parts.archived, added.name,
                       format_type(added.type, added.typmod),
                       rasfp._options_sql(added.name || '@' || nextval(pg_get_serial_sequence(
                                              parts.archive::text, 'id')), 'added', added.filler),
                       'COLLATE ' || nullif(added.collation_id, 0)::regcollation);
    END LOOP;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION rasfp._follow_additions IS 'Internal: gives archived rows the new columns, if any';

CREATE FUNCTION rasfp._note_changes(parts rasfp._parts) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT rasfp._follow_labels(parts);
    SELECT rasfp._note_columns((parts).archive, jsonb_agg(to_jsonb(c) - '{number,collation_id}'::text[]))
    FROM rasfp._archived_columns((parts).archived) AS c;
END;
COMMENT ON FUNCTION rasfp._note_changes IS 'Internal: brings an archive''s notes up to date';

-- A bound in the old unit could be far too wide in the new one. Returns whether one changed.
CREATE FUNCTION rasfp._reset_bounds(archive regclass, column_name name) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own record := rasfp._policy_of(archive);
    policy rasfp._policy_row := own.policy;
BEGIN
    policy.spreads := NULL;
    SELECT jsonb_object_agg(key, CASE WHEN key = column_name OR lower(column_name) = 'value'
                                      THEN '0' ELSE value END)
    INTO policy.bounds FROM jsonb_each(policy.bounds);
    PERFORM rasfp._store_policy(own.store, archive, policy);
    RETURN policy.bounds <> (own.policy).bounds;
END
$$;
COMMENT ON FUNCTION rasfp._reset_bounds IS
    'Internal: forgets a policy''s spreads, and its bounds on a column if one is named';

-- The view reads with its reader's rights, so everyone may try it.
CREATE FUNCTION rasfp._make_view(parts rasfp._parts, view_name text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM rasfp._rename_columns(parts.history, array_agg(attname ORDER BY attnum),
                                  ARRAY(SELECT name FROM rasfp._column_pairs(parts) ORDER BY number))
    FROM pg_attribute WHERE attrelid = parts.history;
    view_name := coalesce(parts.history::text, view_name,
                          rasfp._free_name(parts.archive, rasfp._archive_stem(parts.archive),
                                           '_history'));
    EXECUTE format('CREATE OR REPLACE VIEW %1$s WITH (security_invoker) AS '
                   'SELECT %2$s FROM %3$s UNION ALL SELECT %2$s FROM %4$s',
                   view_name, rasfp._column_list(parts.source), parts.source, parts.archived);
    IF parts.history IS NULL THEN
        EXECUTE format('GRANT SELECT ON %1$s TO PUBLIC; COMMENT ON VIEW %1$s IS %2$L',
                       view_name, 'Live and archived rows together');
    END IF;
    RETURN view_name::regclass;
END
$$;
COMMENT ON FUNCTION rasfp._make_view IS 'Internal: makes or widens a history view';

-- Call it with the history locked. It takes no strong lock unless something has changed.
-- "changed" is a column that the caller has just dropped or retyped.
CREATE FUNCTION rasfp._sync_history(source regclass, view_name text DEFAULT NULL,
                                    changed name DEFAULT NULL,
                                    conversion text DEFAULT NULL, path text DEFAULT 'pg_catalog')
RETURNS rasfp._parts
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts;
BEGIN
    EXECUTE format('LOCK TABLE %s IN ROW EXCLUSIVE MODE', source);
    parts := rasfp._history_parts(source);
    IF parts.guard IS DISTINCT FROM source
       OR NOT (SELECT relrowsecurity FROM pg_class WHERE oid = parts.archive) THEN
        PERFORM rasfp._link_archive(source, parts.archive);
    END IF;
    IF parts.archived IS NULL THEN
        parts.archived := rasfp._make_archived(parts.archive);
    END IF;
    PERFORM rasfp._follow_labels(parts);
    IF rasfp._column_list(parts.history) = rasfp._column_list(source)
       AND NOT EXISTS (SELECT FROM rasfp._column_pairs(parts) WHERE name IS DISTINCT FROM old_name) THEN
        RETURN parts;
    END IF;

    PERFORM rasfp._follow_drops(parts, changed);
    PERFORM rasfp._follow_renames(parts, array_agg(old_name), array_agg(name))
    FROM rasfp._column_pairs(parts) WHERE old_name <> name HAVING count(*) > 0;
    PERFORM rasfp._follow_additions(parts);
    PERFORM rasfp._follow_types(parts, changed, conversion, path);
    PERFORM rasfp._note_changes(parts);
    parts.history := rasfp._make_view(parts, view_name);
    RETURN parts;
END
$$;
COMMENT ON FUNCTION rasfp._sync_history IS 'Internal: brings a history in step with its table';

CREATE FUNCTION rasfp._lock_source(relation regclass) RETURNS rasfp._parts
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts := rasfp._lock_history(relation);
BEGIN
    IF parts.source IS NULL THEN
        RAISE 'archive % belongs to no table', parts.archive
        USING ERRCODE = 'undefined_table',
              HINT = format('Read its rows from %s, or give it to a new table with '
                            'rasfp.add_retention_policy(..., archive => %L).', parts.archived, parts.archive);
    END IF;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION rasfp._lock_source IS 'Internal: locks an archive that has its table';

CREATE FUNCTION rasfp.refresh_history(relation regclass) RETURNS regclass
LANGUAGE sql
RETURN (rasfp._sync_history((rasfp._lock_source(relation)).source)).history;
COMMENT ON FUNCTION rasfp.refresh_history IS
    'Gives a history view its table''s present columns, or makes it again';

-- The statements that give a rebuilt view its grants and comment.
CREATE FUNCTION rasfp._view_trimmings(history regclass, dropped name) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, '(' || quote_ident(attname) || ')',
                  history,
                  rasfp._grantee_sql(grantee), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM (SELECT NULL, relacl FROM pg_catalog.pg_class WHERE oid = history
          UNION ALL
          SELECT attname, attacl FROM pg_catalog.pg_attribute
          WHERE attrelid = history AND attname IS DISTINCT FROM dropped) AS granted (attname, acl),
         aclexplode(acl)
    UNION ALL
    SELECT format('COMMENT ON VIEW %s IS %L', history, obj_description(history, 'pg_class')));
COMMENT ON FUNCTION rasfp._view_trimmings IS 'Internal: a view''s grants and comment, as DDL';

-- Drops the column if there is no new type. Where the table was changed by hand, after its view
-- was dropped, only the archive is left to change.
CREATE FUNCTION rasfp._change_column(relation regclass, column_name name, new_type text,
                                     conversion text, path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts := rasfp._lock_source(relation);
    pair record;
    view_name text;
    trimmings text[];
    statement text;
BEGIN
    IF parts.history IS NOT NULL THEN
        parts := rasfp._sync_history(parts.source);
        view_name := parts.history::text;
        trimmings := rasfp._view_trimmings(parts.history,
                                           CASE WHEN new_type IS NULL THEN column_name END);
        EXECUTE format('DROP VIEW %s', view_name);
    ELSIF parts.archived IS NULL THEN
        parts.archived := rasfp._make_archived(parts.archive);
    END IF;
    SELECT * INTO pair FROM rasfp._column_pairs(parts) WHERE name = column_name;
    IF NOT FOUND AND (new_type IS NOT NULL OR NOT EXISTS (
        SELECT FROM rasfp._archived_columns(parts.archived) WHERE name = column_name)) THEN
        RAISE 'column "%" of % does not exist', column_name, parts.source USING ERRCODE = 'undefined_column';
    ELSIF FOUND AND new_type IS NULL THEN
        EXECUTE format('ALTER TABLE %s DROP %I', parts.source, column_name);
    ELSIF FOUND AND ((pair.type, pair.typmod) <> (pair.old_type, pair.old_typmod)) IS NOT TRUE THEN
        -- This cast accepts a type's name and nothing else.
        PERFORM rasfp._execute_on_path(format('SELECT %L::pg_catalog.regtype', new_type), path);
        PERFORM rasfp._execute_on_path(format(E'ALTER TABLE %s ALTER %I TYPE %s\n%s', parts.source,
                                              column_name,
                                              new_type, 'USING (' || conversion || E'\n)'), path);
    END IF;
    parts := rasfp._sync_history(parts.source, view_name, column_name, conversion, path);
    IF view_name IS NOT NULL THEN
        PERFORM rasfp._revoke_all(parts.history);
        FOREACH statement IN ARRAY trimmings LOOP
            EXECUTE statement;
        END LOOP;
    END IF;
    -- Planning a scan checks that the time column is still one.
    EXECUTE format('EXPLAIN TABLE %s', parts.archived);
    IF rasfp._reset_bounds(parts.archive,
                           CASE WHEN new_type IS NULL OR conversion IS NOT NULL THEN column_name END)
       AND new_type IS NOT NULL THEN
        RAISE NOTICE 'the policy''s bounds on "%" are now 0, since its unit may have changed', column_name;
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._change_column IS 'Internal: the work of retype_column and drop_column';

CREATE FUNCTION rasfp.retype_column(relation regclass, column_name name, new_type text,
                                    conversion text DEFAULT NULL) RETURNS void
LANGUAGE sql
RETURN rasfp._change_column(relation, column_name, coalesce(new_type, ''), conversion,
                            current_setting('search_path'));
COMMENT ON FUNCTION rasfp.retype_column IS
    'ALTER COLUMN TYPE for a table with an archive; "conversion" is its USING';

CREATE FUNCTION rasfp.drop_column(relation regclass, column_name name) RETURNS void
LANGUAGE sql
RETURN rasfp._change_column(relation, column_name, NULL, NULL, current_setting('search_path'));
COMMENT ON FUNCTION rasfp.drop_column IS 'DROP COLUMN for a table with an archive';
