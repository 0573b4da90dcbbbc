SELECT no_plan();
SELECT FROM setseed(0.5);

CREATE FUNCTION gradients(width int, classes int, options jsonb)
RETURNS TABLE (tensor text, analytic float8, below float8, above float8)
LANGUAGE c STRICT AS :'probe', 'probe_gradients';
CREATE FUNCTION fit(family int, inputs real[], positive boolean[], weights real[], scored real[],
                    options jsonb DEFAULT '{}')
RETURNS TABLE (probability float8, alone float8) LANGUAGE c STRICT AS :'probe', 'probe_fit';
CREATE FUNCTION calibration(scores real[], positive boolean[])
RETURNS TABLE (slope float8, intercept float8) LANGUAGE c STRICT AS :'probe', 'probe_calibration';
CREATE TABLE families AS SELECT * FROM (VALUES (0, 'logistic'), (1, 'mlp')) AS f (family, name);

CREATE FUNCTION forward(width int, classes int, options jsonb, count int)
RETURNS TABLE (scored float8, alone float8, trained float8) LANGUAGE c STRICT AS :'probe', 'probe_forward';
CREATE FUNCTION product_error(int, int, int, boolean, boolean) RETURNS float8 LANGUAGE c STRICT AS :'probe', 'probe_product';
CREATE FUNCTION use_lanes(lanes int) RETURNS boolean LANGUAGE c STRICT AS :'probe', 'probe_use_lanes';

CREATE FUNCTION check_kernels(kernels text, lanes int) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    IF NOT use_lanes(lanes) THEN
        RETURN NEXT skip('this processor has no ' || kernels);
        RETURN;
    END IF;
    -- A kink lies on one side of a parameter at most, so the other side's quotient must agree.
    RETURN QUERY
    SELECT ok(max(least(abs(analytic - below), abs(analytic - above))) < 1e-4 + 0.005 * max(abs(analytic))
              AND max(abs(analytic)) > 0.002, format('%s: gradient of %s in %s', kernels, tensor, name))
    FROM (VALUES ('logistic regression', 0, 2, '{"hidden": []}'),
                 ('an MLP', 0, 3, '{"hidden": [7, 5]}'),
                 ('a CNN', 67, 4, '{"filters": 11, "hidden": [6, 5]}'),
                 ('a CNN narrower than its filters', 4, 2, '{"filters": 3, "hidden": []}'))
         AS shapes (name, width, classes, options), gradients(width, classes, options::jsonb)
    GROUP BY name, tensor ORDER BY name, tensor;

    -- Widths on both sides of a block's and a panel's edge, and rows that leave a batch unfilled.
    RETURN QUERY
    SELECT ok(max(abs(scored - trained)) < 1e-5 AND bool_and(scored = alone) AND count(DISTINCT scored) > 131,
              format('%s: scoring agrees with training, and with one row alone, for %s', kernels, options))
    FROM (VALUES (0, 2, '{"hidden": []}'), (0, 9, '{"hidden": [32, 33]}'), (0, 2, '{"hidden": [129, 9, 64, 65]}'),
                 (300, 3, '{"filters": 16, "hidden": [450, 257, 200]}'))
         AS shapes (width, classes, options), forward(width, classes, options::jsonb, 131)
    GROUP BY options ORDER BY options;

    RETURN QUERY
    SELECT is(sum(product_error(height, width, depth, turn_a, turn_b)), 0::float8, kernels || ': sparse products are exact')
    FROM (VALUES (1, 1, 1), (17, 33, 64), (128, 256, 65), (131, 199, 150)) AS shapes (height, width, depth),
         unnest('{f,t}'::boolean[]) AS turn_a, unnest('{f,t}'::boolean[]) AS turn_b;
END
$$;
-- The widest come last, and stay in use.
SELECT check_kernels('portable kernels', 4);
SELECT check_kernels('AVX2', 8);
SELECT check_kernels('AVX-512', 16);

-- Simulated: two inputs carry the signal, among noise, rare counts and constants.
CREATE TABLE samples AS
SELECT n, truth, random() < truth AS positive,
       ARRAY[a, b, 7, (n = 3)::int * 1e-6]::real[]
       || ARRAY(SELECT (random() < 0.5 / i + 0 * n)::int::real FROM generate_series(1, 60) AS i) AS inputs
FROM (SELECT n, random() AS a, random() AS b FROM generate_series(1, 8000) AS n) AS r,
     LATERAL (SELECT 1 / (1 + exp(3 - 8 * (a - b))) AS truth) AS t;

CREATE TABLE scores AS
SELECT name, size, s.truth, f.probability, f.alone
FROM families, unnest('{200, 6000}'::int[]) AS size,
     LATERAL (SELECT array_agg(inputs ORDER BY n) AS x, array_agg(positive ORDER BY n) AS y,
                     array_agg(1::real) AS w FROM samples WHERE n <= size) AS train,
     fit(family, x, y, w, ARRAY(SELECT inputs FROM samples WHERE n > 6000 ORDER BY n)) WITH ORDINALITY AS f
     JOIN samples AS s ON s.n = 6000 + f.ordinality;
SELECT cmp_ok(corr(truth, probability), '>', CASE size WHEN 200 THEN 0.7 ELSE 0.95 END::float8,
              format('%s follows the true probability after %s rows', name, size))
FROM scores GROUP BY name, size ORDER BY name, size;
SELECT cmp_ok(abs(avg(probability) - avg(truth)), '<', 0.05::float8, name || ' takes the class weight out again')
FROM scores WHERE size = 6000 GROUP BY name ORDER BY name;
SELECT ok(bool_and(probability = alone), 'a row scores the same alone, to the last bit') FROM scores;

SELECT ok(max(probability) - min(probability) < 0.2 AND count(probability) = 4,
          name || ' is unmoved by huge values of inputs that were constant, or nearly')
FROM families,
     (SELECT array_agg(inputs[1:4] ORDER BY n) AS x, array_agg(positive ORDER BY n) AS y,
             array_agg(1::real) AS w FROM samples WHERE n <= 2000) AS train,
     fit(family, x, y, w, '{{0.5,0.5,7,0}, {0.5,0.5,1e30,0}, {0.5,0.5,7,1e30}, {0.5,0.5,-1e30,-1e30}}')
GROUP BY name ORDER BY name;

-- Half the rows are positive, and each counts a third as much: a quarter of the weight.
SELECT cmp_ok(abs(probability - 0.25), '<', 0.02::float8, format('%s honours row weights with %s', name, options))
FROM families, unnest(ARRAY['{}', '{"positive_weight": 1, "epochs": 40, "learning_rate": 0.02}']::jsonb[]) AS options,
     (SELECT array_agg(ARRAY[1::real]) AS x, array_agg(n % 2 = 0) AS y,
             array_agg((1 + 2 * (n % 2))::real) AS w FROM generate_series(1, 1000) AS n) AS train,
     fit(family, x, y, w, '{{1}}', options);

SELECT ok(probability < 0.5, name || ' trains on one row')
FROM families, fit(family, '{{1,2}}', '{f}', '{1}', '{{3,4}}');

SELECT ok(abs(slope - 2) < 0.15 AND abs(intercept + 3) < 0.2, 'calibration finds the true line')
FROM (SELECT array_agg(x) AS x, array_agg(random() < 1 / (1 + exp(3 - 2 * x))) AS y
      FROM (SELECT (4 * random())::real AS x FROM generate_series(1, 20000)) AS r) AS s, calibration(x, y);
-- Platt's targets for two rows a side are 1/4 and 3/4.
SELECT ok(abs(slope - ln(3)) < 1e-4 AND abs(intercept) < 1e-4, 'separable scores get a finite line')
FROM calibration('{-1,-1,1,1}', '{f,f,t,t}');
SELECT ok(slope BETWEEN 1e-6 AND 0.02 AND abs(intercept) < 2, 'a flat, rising line for ' || name)
FROM (VALUES ('reversed scores', '{1,1,-1,-1}'::real[], '{f,f,t,t}'::boolean[]),
             ('constant scores', '{2,2,2,2}', '{f,f,t,t}'),
             ('one class', '{-1,0,1,2}', '{f,f,f,f}')) AS cases (name, x, y), calibration(x, y);

SELECT * FROM finish();
