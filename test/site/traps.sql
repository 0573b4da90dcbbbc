-- Puts a trap ahead of every built-in function, operator, common type and catalog, for this session.
CREATE SCHEMA traps;
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('CREATE FUNCTION traps.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L', proname,
                      CASE provariadic WHEN 0 THEN oidvectortypes(proargtypes)
                           ELSE regexp_replace(oidvectortypes(proargtypes), '[^,]*$', ' VARIADIC text[]') END,
                      format('BEGIN RAISE %L; END', 'trapped in ' || proname))
        FROM pg_proc
        WHERE pronamespace = 'pg_catalog'::regnamespace
          AND NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p'
                          AND typname !~ '^any(?!compatiblemulti).' AND oid <> provariadic)
        UNION ALL
        SELECT format('CREATE OPERATOR traps.%s (%s RIGHTARG = %s, FUNCTION = traps.%I)', oprname,
                      'LEFTARG = ' || nullif(oprleft, 0)::regtype || ',', oprright::regtype, proname)
        FROM pg_operator JOIN pg_proc AS p ON p.oid = oprcode
        WHERE oprnamespace = 'pg_catalog'::regnamespace AND oprright <> 'record'::regtype
        UNION ALL
        SELECT format('CREATE TEMP TABLE %I ()', relname) FROM pg_class
        WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind IN ('r', 'v')
        UNION ALL
        SELECT format('CREATE TEMP TABLE %I ()', name)
        FROM unnest('{text,name,bool,int4,int8,float4,float8,bytea,jsonb,regclass,oid,timestamptz,timestamp,date}'::text[]) AS name
    LOOP
        PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);
        EXECUTE statement;
    END LOOP;
END $$;
SET search_path = site, traps, pg_temp, pg_catalog;
