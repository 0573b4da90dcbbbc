\echo
\echo '== Retention of SIMULATED telemetry'
\echo
CREATE TABLE original AS SELECT * FROM rasfp.simulate_telemetry();
CREATE TABLE lossless AS TABLE original;
CREATE TABLE rounded AS TABLE original;
SELECT rasfp.add_retention_policy('lossless', older_than => '1 day') AS lossless,
       rasfp.add_retention_policy('rounded', older_than => '1 day', tolerance => 0.01) AS rounded \gset
CALL rasfp.run_retention();

\pset title 'rasfp.retention_log, after CALL rasfp.run_retention()'
SELECT relation, status, rows, inexact_rows, pg_size_pretty(bytes) AS "in the table",
       pg_size_pretty(archive_bytes) AS "in the archive"
FROM rasfp.retention_log ORDER BY relation;

\pset title 'By default, the history has every row as it was'
SELECT (SELECT count(*) FROM lossless) AS live, (SELECT count(*) FROM lossless_history) AS history,
       (SELECT count(*) FROM (TABLE original EXCEPT ALL TABLE lossless_history) AS missing) AS changed;

\pset title 'With tolerance => 0.01, abnormal rows stay exact and the others within their bound'
SELECT abnormal, count(*) AS rows,
       round(max(abs(kept.cpu0_temp - original.cpu0_temp))::numeric, 3) AS "worst error of cpu0_temp",
       round(coalesce(max((archive_bounds -> 'cpu0_temp')::numeric), 0), 3) AS bound
FROM rounded_archived AS kept JOIN original USING (ts, location, abnormal)
GROUP BY abnormal ORDER BY abnormal;
\pset title
