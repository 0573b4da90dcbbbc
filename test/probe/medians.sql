SELECT no_plan();
SELECT FROM setseed(0.5);

CREATE FUNCTION median(cells real[], col int, needed int, is_lower boolean, lanes int) RETURNS real
LANGUAGE c STRICT AS :'probe', 'probe_median';

-- Later columns have more gaps, and every other one has ties.
CREATE TABLE cells AS
SELECT height, r, c, CASE WHEN random() < c / 35.0 THEN 'NaN' ELSE round((random() * 6 - 3)::numeric, c % 2 * 6)::real END AS value
FROM unnest('{1,2,7,24,101}'::int[]) AS height, generate_series(1, height) AS r, generate_series(1, 35) AS c;
CREATE TABLE matrices AS
SELECT height, array_agg(line ORDER BY r) AS matrix
FROM (SELECT height, r, array_agg(value ORDER BY c) AS line FROM cells GROUP BY 1, 2) AS lines GROUP BY 1;
CREATE TABLE sorted AS
SELECT height, c, count(*) FILTER (WHERE value <> 'NaN') AS n, array_agg(value ORDER BY value) AS items FROM cells GROUP BY 1, 2;

SELECT ok(bool_and(median(matrix, c, needed, is_lower, lanes) =
                   CASE WHEN n < needed THEN 'NaN' ELSE items[1 + (n - is_lower::int) / 2] END),
          format('up to %s lanes: the medians are those of a sort', lanes))
FROM matrices JOIN sorted USING (height), unnest('{4,8,16}'::int[]) AS lanes, unnest('{1,3}'::int[]) AS needed,
     unnest('{f,t}'::boolean[]) AS is_lower
GROUP BY lanes;

SELECT * FROM finish();
