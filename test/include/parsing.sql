SET client_min_messages = warning;
SET timezone = 'UTC';
CREATE TABLE raw (number bigint, line text);

CREATE FUNCTION load(VARIADIC lines text[]) RETURNS regclass
BEGIN ATOMIC
    DELETE FROM raw;
    INSERT INTO raw SELECT number, line FROM unnest(lines) WITH ORDINALITY AS given (line, number);
    SELECT 'raw'::regclass;
END;

-- A line of text for each row that a call returns: the columns that are not null, or why it is skipped.
CREATE FUNCTION parsed(call text, columns text, VARIADIC lines text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM load(VARIADIC lines);
    EXECUTE format($q$SELECT string_agg(coalesce('! ' || skipped, concat_ws('|', %s)), E'\n') FROM rasfp.%s$q$,
                   columns, call) INTO result;
    RETURN result;
END
$$;

CREATE FUNCTION lines(VARIADIC lines text[]) RETURNS text RETURN array_to_string(lines, E'\n');
