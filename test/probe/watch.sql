-- The functions of watch.c, whose path is in :probe.
SET client_min_messages = error;
CREATE FUNCTION start_watching(cancel_after float8) RETURNS void LANGUAGE c AS :'probe';
CREATE FUNCTION stop_watching() RETURNS float8 LANGUAGE c AS :'probe';
CREATE FUNCTION longest_stretch_at() RETURNS text LANGUAGE c AS :'probe';
CREATE FUNCTION allocated_bytes() RETURNS bigint LANGUAGE c AS :'probe';
CREATE FUNCTION cap_memory(more_bytes float8) RETURNS boolean LANGUAGE c AS :'probe';

CREATE TYPE outcome AS (state text, message text, has_nan boolean, stretch float8, stretch_at text, hint text);

-- Runs a query and undoes it. The state is 00000 if it went well, and 57014 if its time ran out.
CREATE FUNCTION attempt(query text, seconds float8 DEFAULT 'infinity') RETURNS outcome LANGUAGE plpgsql AS $$
DECLARE
    result outcome;
BEGIN
    BEGIN
        PERFORM start_watching(seconds);
        EXECUTE format($q$SELECT bool_or(strpos(r::text, 'NaN') > 0) FROM (%s) AS r$q$, query) INTO result.has_nan;
        result.stretch := stop_watching();
        RAISE SQLSTATE 'UNDO0';
    EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
        result.state := '00000';
    WHEN OTHERS OR query_canceled THEN
        result := (SQLSTATE, left(SQLERRM, 200), false, stop_watching(), NULL, NULL);
        GET STACKED DIAGNOSTICS result.hint = PG_EXCEPTION_HINT;
    END;
    result.stretch_at := CASE WHEN result.stretch > 0.1 THEN longest_stretch_at() END;
    RETURN result;
END
$$;
