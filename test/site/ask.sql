-- Prints every answer, a row a line. Each is worked out under the session's settings, and printed
-- under fixed ones.
SET client_min_messages = warning;
SELECT pg_catalog.format('CREATE TEMP TABLE %I AS TABLE answers.%1$I', viewname)
FROM pg_catalog.pg_views WHERE schemaname OPERATOR(pg_catalog.=) 'answers' \gexec

SET search_path = pg_catalog, pg_temp;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET extra_float_digits = 1;
SET bytea_output = 'hex';
SELECT format('SELECT %L, replace(answer::text, chr(10), chr(32)) FROM pg_temp.%1$I AS answer', viewname)
FROM pg_views WHERE schemaname = 'answers' ORDER BY viewname \gexec
