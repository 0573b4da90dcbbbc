
-- Follows each ALTER TABLE as it happens. Afterwards the catalog no longer says which value a new
-- column gave to the old rows, nor that a name once belonged to another column.
--
-- The view is left to _sync_history: its readers lock it before the table, so they would deadlock
-- with a statement that holds the table and wants the view.

CREATE FUNCTION rasfp._follow_drop(parts rasfp._parts, dropped name) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    role text;
BEGIN
    SELECT c.role INTO role FROM rasfp._archived_columns(parts.archived) AS c WHERE name = dropped;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF role = 'time' THEN
        RAISE 'cannot drop column "%" of %, since it is the time of its archived rows', dropped, parts.source
        USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Remove the policy and its archive first.';
    END IF;
    EXECUTE format('ALTER FOREIGN TABLE %s DROP %I', parts.archived, dropped);
    -- A drop is reported only after the statement's rewrite, which forgets what new columns got.
    IF EXISTS (SELECT FROM rasfp._column_pairs(parts)
               JOIN pg_attribute ON attrelid = parts.source AND attnum = number
               WHERE old_name IS NULL AND filler IS NULL AND atthasdef AND attgenerated = '') THEN
        RAISE 'cannot tell which default the archived rows of % should get', parts.source
        USING ERRCODE = 'feature_not_supported', HINT = 'Drop and add columns in separate statements.';
    END IF;
    PERFORM rasfp._reset_bounds(parts.archive, dropped);
    RETURN true;
END
$$;
COMMENT ON FUNCTION rasfp._follow_drop IS 'Internal: hides the archived values of a dropped column';

-- A statement renames one column, so where the view has no pair, the old name is the one left over.
CREATE FUNCTION rasfp._follow_rename(parts rasfp._parts, renamed integer) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    left_over name[] := ARRAY(SELECT name FROM rasfp._archived_columns(parts.archived)
                              EXCEPT SELECT old_name FROM rasfp._column_pairs(parts));
BEGIN
    PERFORM rasfp._follow_renames(parts, array_agg(coalesce(old_name, left_over[1])), array_agg(name))
    FROM rasfp._column_pairs(parts)
    WHERE old_name <> name OR number = renamed AND old_name IS NULL AND cardinality(left_over) = 1
    HAVING count(*) > 0;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION rasfp._follow_rename IS 'Internal: gives an archived column its new name';

-- The view guards the types of its own columns, so any that differs here is newer than the view.
CREATE FUNCTION rasfp._follow_new_types(parts rasfp._parts) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed record;
BEGIN
    FOR changed IN
        SELECT * FROM rasfp._column_pairs(parts) AS pair
        WHERE (type, typmod) <> (old_type, old_typmod) AND parts.history IS NOT NULL
    LOOP
        IF EXISTS (SELECT FROM rasfp._archived_columns(parts.archived)
                   WHERE name = changed.old_name AND filler IS NOT NULL) THEN
            RAISE 'cannot alter the type of column "%" of %, since archived rows have it',
                  changed.name, parts.source
            USING ERRCODE = 'feature_not_supported', HINT = 'rasfp.retype_column converts them too.';
        END IF;
        EXECUTE format('ALTER FOREIGN TABLE %s ALTER %I TYPE %s', parts.archived, changed.old_name,
                       format_type(changed.type, changed.typmod));
    END LOOP;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION rasfp._follow_new_types IS 'Internal: retypes a column that no archived row has';

-- The statement's own lock on the table keeps runs out.
CREATE FUNCTION rasfp._follow_alteration(source regclass, dropped name, renamed integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    parts rasfp._parts := rasfp._history_parts(source);
    has_changed boolean;
BEGIN
    IF (parts.guard = source AND rasfp._owner(parts.archived) = current_user) IS NOT TRUE THEN
        RETURN;
    ELSIF dropped IS NOT NULL THEN
        has_changed := rasfp._follow_drop(parts, dropped);
    ELSIF renamed > 0 THEN
        has_changed := rasfp._follow_rename(parts, renamed);
    -- An archived column without a live one was changed unseen, and _sync_history asks about it.
    ELSIF NOT EXISTS (SELECT name FROM rasfp._archived_columns(parts.archived)
                      EXCEPT SELECT name FROM rasfp._column_pairs(parts) WHERE name = old_name) THEN
        -- A filler may be an enum's new value, which must be noted first.
        PERFORM rasfp._follow_labels(parts) FROM rasfp._column_pairs(parts) WHERE old_name IS NULL LIMIT 1;
        has_changed := rasfp._follow_additions(parts);
        has_changed := rasfp._follow_new_types(parts) OR has_changed;
    END IF;
    IF has_changed THEN
        PERFORM rasfp._note_changes(parts);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._follow_alteration IS 'Internal: follows one statement''s change to a table';

CREATE FUNCTION rasfp._follow_as_owner(source regclass, dropped name, renamed integer) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'rasfp_follow_as_owner';
COMMENT ON FUNCTION rasfp._follow_as_owner IS
    'Internal: _follow_alteration, with no more than the owner''s rights';

-- Unless the columns of an archived table change, this only reads the catalog: it loads no library and
-- needs no grant. It keeps no cursor, since the owner's code could swap that for a query of its own.
CREATE FUNCTION rasfp._on_alter_table() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sources oid[];
    dropped name[];
    renamed integer[];
BEGIN
    IF TG_EVENT = 'sql_drop' THEN
        SELECT array_agg(objid), array_agg(address_names[3]) INTO sources, dropped
        FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table column';
    ELSIF TG_EVENT = 'table_rewrite' THEN
        sources := ARRAY[coalesce(pg_partition_root(pg_event_trigger_table_rewrite_oid())::oid,
                                  pg_event_trigger_table_rewrite_oid())];
    ELSE
        SELECT array_agg(objid), array_agg(nullif(objsubid, 0)) INTO sources, renamed
        FROM (SELECT DISTINCT objid, objsubid FROM pg_event_trigger_ddl_commands()
              WHERE command_tag = 'ALTER TABLE' AND object_type IN ('table', 'table column')) AS altered;
    END IF;
    IF sources IS NULL OR NOT has_table_privilege('pg_policy'::regclass, 'SELECT') THEN
        RETURN;
    END IF;
    FOR i IN 1..cardinality(sources) LOOP
        CONTINUE WHEN NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = sources[i] AND polname = 'rasfp_archive');
        -- From the table's policy to the archive, and from there to the foreign table's constraint.
        CONTINUE WHEN dropped[i] IS NULL AND renamed[i] IS NULL AND NOT EXISTS (
            SELECT FROM pg_policy AS p
            JOIN pg_depend AS link ON (link.classid, link.objid) = (p.tableoid, p.oid)
            JOIN pg_depend AS back ON (back.refclassid, back.refobjid) = (link.refclassid, link.refobjid)
            JOIN pg_constraint AS c ON (c.tableoid, c.oid) = (back.classid, back.objid)
            WHERE polrelid = sources[i] AND polname = 'rasfp_archive' AND conname = 'rasfp_archive' AND EXISTS (
                SELECT attname, atttypid, atttypmod FROM pg_attribute
                WHERE attrelid = polrelid AND attnum > 0 AND NOT attisdropped
                EXCEPT
                SELECT attname, atttypid, atttypmod FROM pg_attribute WHERE attrelid = conrelid));
        PERFORM rasfp._follow_as_owner(sources[i], dropped[i], renamed[i]);
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._on_alter_table IS 'Internal: the function of rasfp''s event triggers';

CREATE EVENT TRIGGER rasfp_drop_column ON sql_drop EXECUTE FUNCTION rasfp._on_alter_table();
CREATE EVENT TRIGGER rasfp_rewrite_table ON table_rewrite EXECUTE FUNCTION rasfp._on_alter_table();
CREATE EVENT TRIGGER rasfp_alter_table ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
EXECUTE FUNCTION rasfp._on_alter_table();
ALTER EVENT TRIGGER rasfp_drop_column ENABLE ALWAYS;
ALTER EVENT TRIGGER rasfp_rewrite_table ENABLE ALWAYS;
ALTER EVENT TRIGGER rasfp_alter_table ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER rasfp_drop_column IS 'Hides the archived values of a dropped column';
COMMENT ON EVENT TRIGGER rasfp_rewrite_table IS 'Notes a new column''s value before a rewrite forgets it';
COMMENT ON EVENT TRIGGER rasfp_alter_table IS 'Gives archived rows a new or renamed column';
