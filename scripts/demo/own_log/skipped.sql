\pset title 'Its lines'
SELECT coalesce('skipped: ' || skipped, 'read') AS outcome, count(DISTINCT line) AS lines, min(line) AS first
FROM log GROUP BY skipped ORDER BY skipped NULLS FIRST;
