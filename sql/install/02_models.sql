
CREATE TYPE rasfp._model_row AS (
    name text, version integer, is_current boolean, kind text, created timestamptz, info jsonb,
    model bytea
);
COMMENT ON TYPE rasfp._model_row IS 'Internal: the layout of the tables named rasfp_models';

CREATE FUNCTION rasfp._stored_kind(model bytea) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_stored_kind';
COMMENT ON FUNCTION rasfp._stored_kind IS 'Internal: the kind in a stored value''s envelope';

-- Each kind of model has a function rasfp._<kind>_info, which decodes all of it.
CREATE FUNCTION rasfp.model_info(model bytea) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind text := rasfp._stored_kind(model);
    info jsonb;
BEGIN
    IF to_regprocedure(format('rasfp.%I(bytea)', '_' || kind || '_info')) IS NULL THEN
        RAISE 'value of kind "%" is not a model', kind USING ERRCODE = 'wrong_object_type';
    END IF;
    EXECUTE format('SELECT rasfp.%I($1)', '_' || kind || '_info') INTO info USING model;
    RETURN jsonb_build_object('kind', kind) || info;
END
$$;
COMMENT ON FUNCTION rasfp.model_info IS 'A model''s settings, training period and validation figures';

CREATE FUNCTION rasfp._locate_model(
    full_name text, INOUT path name[], own_only boolean, required boolean,
    OUT bare_name text, OUT store regclass)
LANGUAGE sql STABLE PARALLEL SAFE
RETURN rasfp._locate('model', 'rasfp._model_row', full_name, path, own_only, required);
COMMENT ON FUNCTION rasfp._locate_model IS 'Internal: the table that holds a named model';

CREATE FUNCTION rasfp._load_model(full_name text, wanted integer, path name[]) RETURNS bytea
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    place record := rasfp._locate_model(full_name, path, false, true);
    model bytea;
BEGIN
    SELECT m.model INTO model FROM rasfp._state_rows(place.store, NULL::rasfp._model_row, place.bare_name) AS m
    WHERE coalesce(version = wanted, true) ORDER BY is_current DESC, version DESC LIMIT 1;
    IF model IS NULL THEN
        RAISE 'model "%" has no version %', full_name, wanted
        USING ERRCODE = 'undefined_object', HINT = 'rasfp.models lists its versions.';
    END IF;
    RETURN model;
END
$$;
COMMENT ON FUNCTION rasfp._load_model IS 'Internal: reads a version of a model';

CREATE FUNCTION rasfp.model(name text, version integer DEFAULT NULL) RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE
RETURN rasfp._load_model(name, version, current_schemas(false));
COMMENT ON FUNCTION rasfp.model IS 'The current version of a model, or the one asked for';

-- Training calls this first, so that a bad name or a missing right is known before the work.
CREATE FUNCTION rasfp._model_home(full_name text, path name[], OUT bare_name text, OUT store regclass)
LANGUAGE sql
BEGIN ATOMIC
    SELECT place.bare_name,
           coalesce(place.store, rasfp._own_state_table('rasfp_models', 'rasfp._model_row',
                                                        'name, version', place.path))
    FROM rasfp._locate_model(full_name, path, true, false) AS place;
END;
COMMENT ON FUNCTION rasfp._model_home IS 'Internal: the caller''s table for a named model';

CREATE FUNCTION rasfp._make_current(store regclass, bare_name text, version integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format('UPDATE ONLY %s SET is_current = (version = $2)
                    WHERE name = $1 AND (is_current OR version = $2)', store)
    USING bare_name, version;
END
$$;
COMMENT ON FUNCTION rasfp._make_current IS 'Internal: marks one version of a model as current';

CREATE FUNCTION rasfp._save_model(store regclass, bare_name text, model bytea,
                                  OUT version integer, OUT info jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind text;
BEGIN
    IF model IS NULL THEN
        RAISE 'model must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    info := rasfp.model_info(model);
    PERFORM pg_advisory_xact_lock(store::oid::integer, hashtext(bare_name));
    EXECUTE format('SELECT coalesce(max(version), 0) + 1, max(kind) FROM ONLY %s WHERE name = $1', store)
    INTO version, kind USING bare_name;
    IF kind <> info ->> 'kind' THEN
        RAISE 'model "%" is a %, so a % cannot be its next version', bare_name, kind, info ->> 'kind'
        USING ERRCODE = 'wrong_object_type', HINT = 'Choose another name.';
    END IF;
    EXECUTE format('INSERT INTO %s (name, version, is_current, kind, created, info, model)
                    VALUES ($1, $2, false, $3 ->> ''kind'', clock_timestamp(), $3, $4)', store)
    USING bare_name, version, info, model;
    PERFORM rasfp._make_current(store, bare_name, version);
END
$$;
COMMENT ON FUNCTION rasfp._save_model IS 'Internal: adds a version of a model and makes it current';

CREATE FUNCTION rasfp.import_model(name text, model bytea) RETURNS integer
LANGUAGE sql
BEGIN ATOMIC
    SELECT saved.version
    FROM rasfp._model_home(name, current_schemas(false)) AS home,
         rasfp._save_model(home.store, home.bare_name, model) AS saved;
END;
COMMENT ON FUNCTION rasfp.import_model IS 'Stores a model value as the next version of a name';

CREATE FUNCTION rasfp._rollback_model(full_name text, wanted integer, path name[]) RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    place record := rasfp._locate_model(full_name, path, true, true);
    chosen integer;
BEGIN
    PERFORM pg_advisory_xact_lock(place.store::oid::integer, hashtext(place.bare_name));
    EXECUTE format('SELECT max(version) FROM ONLY %1$s WHERE name = $1 AND coalesce(version = $2,
                    version < (SELECT max(version) FROM ONLY %1$s WHERE name = $1 AND is_current))',
                   place.store)
    INTO chosen USING place.bare_name, wanted;
    IF chosen IS NULL THEN
        RAISE 'model "%" has no %', full_name, coalesce('version ' || wanted, 'earlier version')
        USING ERRCODE = 'undefined_object', HINT = 'rasfp.models lists its versions.';
    END IF;
    PERFORM rasfp._make_current(place.store, place.bare_name, chosen);
    RETURN chosen;
END
$$;
COMMENT ON FUNCTION rasfp._rollback_model IS 'Internal: the work of rollback_model';

CREATE FUNCTION rasfp.rollback_model(name text, version integer DEFAULT NULL) RETURNS integer
LANGUAGE sql
RETURN rasfp._rollback_model(name, version, current_schemas(false));
COMMENT ON FUNCTION rasfp.rollback_model IS 'Makes a version current: by default, the one before';

CREATE FUNCTION rasfp._drop_model(full_name text, path name[]) RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    place record := rasfp._locate_model(full_name, path, true, true);
    dropped integer;
BEGIN
    PERFORM pg_advisory_xact_lock(place.store::oid::integer, hashtext(place.bare_name));
    EXECUTE format('DELETE FROM ONLY %s WHERE name = $1', place.store) USING place.bare_name;
    GET DIAGNOSTICS dropped = ROW_COUNT;
    RETURN dropped;
END
$$;
COMMENT ON FUNCTION rasfp._drop_model IS 'Internal: the work of drop_model';

CREATE FUNCTION rasfp.drop_model(name text) RETURNS integer
LANGUAGE sql
RETURN rasfp._drop_model(name, current_schemas(false));
COMMENT ON FUNCTION rasfp.drop_model IS 'Removes every version of a model, and returns how many';

CREATE VIEW rasfp.models AS
SELECT t.schema, v.name, v.version, v.is_current, v.kind, v.info ->> 'method' AS method,
       (v.info ->> 'since')::timestamptz AS since, (v.info ->> 'until')::timestamptz AS until,
       v.info -> 'settings' AS settings, v.info -> 'validation' AS validation,
       v.created, t.owner, t.relation AS stored_in, length(v.model) AS bytes
FROM rasfp._state_tables('rasfp_models', 'rasfp._model_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._model_row) AS v;
GRANT SELECT ON rasfp.models TO PUBLIC;
COMMENT ON VIEW rasfp.models IS 'Every version of every model that the caller may read';
