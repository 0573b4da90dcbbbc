SELECT no_plan();
SET client_min_messages = warning;
SELECT FROM setseed(0.75);

-- Simulated windows that have the same type 1 features, whatever their kind. Only the order shows
-- the kind: 0 has its short gaps in one burst, 1 its repeated places in one run, and 2 neither.
CREATE TABLE windows AS
WITH kinds AS (
    SELECT id, (CASE WHEN r < 0.1 THEN 0 WHEN r < 0.2 THEN 1 ELSE 2 END) AS kind, 2 + (random() * 30)::int AS start
    FROM (SELECT id, random() AS r FROM generate_series(1, 2500) AS id) AS draws),
steps AS (
    SELECT id, kind, i, i BETWEEN start AND start + 7 AS in_run, (i + start) % 5 = 0 AS spread
    FROM kinds, generate_series(2, 41) AS i),
events AS (
    SELECT id, kind, i,
           sum(CASE WHEN (CASE kind WHEN 0 THEN in_run ELSE spread END) THEN 1 ELSE 60 END) OVER w AS seconds,
           count(*) FILTER (WHERE NOT CASE kind WHEN 1 THEN in_run ELSE spread END) OVER w AS node
    FROM steps WINDOW w AS (PARTITION BY id ORDER BY i))
SELECT id, kind, (rasfp.event_features(to_timestamp(id * 3600 + seconds), 'node' || node, 'c', 'k' || (random() * 4)::int)::jsonb
                  || '{"mean_gap": 48, "nodes": 32}')::rasfp.window_features AS features
FROM events GROUP BY id, kind;
CREATE VIEW past AS SELECT * FROM windows WHERE id <= 2000;
CREATE VIEW future AS SELECT * FROM windows WHERE id > 2000;
CREATE FUNCTION train(options jsonb) RETURNS bytea
RETURN (SELECT rasfp.cnn_train(features, kind < 2, options) FROM past);

CREATE TABLE m AS
SELECT rasfp.cnn_train(features, kind < 2) AS single,
       rasfp.cnn_train(features, ARRAY[kind < 1, kind < 2]) AS double,
       rasfp.cnn_train(features, random() < 0.2) AS noise,
       rasfp.cnn_train(features, ARRAY[kind < 1, kind < 2],
                       '{"filters": 3, "hidden": [35, 5], "width": 47, "vocabulary": 3, "epochs": 8}') AS odd,
       rasfp.cnn_train(features, kind < 2, '{"filters": 1, "hidden": [1], "width": 1, "vocabulary": 2, "epochs": 1}') AS tiny
FROM past;

SELECT cmp_ok(avg(((rasfp.cnn_predict(single, features) > 0.5) = (kind < 2))::int), '>', 0.98,
              'finds a pattern that only the convolutions can see') FROM m, future;
SELECT cmp_ok(avg(((p[1] > 0.5) = (kind < 1) AND (p[2] > 0.5) = (kind < 2))::int), '>', 0.98, 'tells two horizons apart')
FROM m, future, rasfp.cnn_predict_horizons(double, features) AS p;
SELECT ok(bool_and(p[1] <= p[2] AND p[2] = rasfp.cnn_predict(double, features)),
          'probabilities grow with the horizon, up to that of cnn_predict')
FROM m, future, rasfp.cnn_predict_horizons(double, features) AS p;
SELECT ok(abs(avg(p) - 0.2) < 0.05 AND stddev(p) < 0.06, 'random labels give their base rate')
FROM m, future, rasfp.cnn_predict(noise, features) AS p;
SELECT ok((i -> 'epochs_run')::int = (i -> 'best_epoch')::int + 6 AND (i -> 'epochs_run')::int < 40,
          'and training stops early') FROM m, rasfp.model_info(noise) AS i;
SELECT ok(rasfp.model_info(single) @> '{"kind": "cnn", "windows": 2000, "sampled": 2000, "held_out": 400,
                                        "horizons": 1, "settings": {"width": 40}}', 'model_info') FROM m;

SELECT is(md5(rasfp.cnn_train(features, kind < 2 ORDER BY random())), (SELECT md5(single) FROM m),
          'row order changes nothing') FROM past;
SELECT isnt((SELECT weights FROM rasfp.cnn_weights(train('{"epochs": 1, "seed": 1}')) WHERE name = 'conv1.weight'),
            (SELECT weights FROM rasfp.cnn_weights(train('{"epochs": 1, "seed": 2}')) WHERE name = 'conv1.weight'),
            'the seed changes the weights');
SELECT is(rasfp.model_info(rasfp.cnn_train(features, label)) -> 'windows', '100', 'null rows are skipped')
FROM (SELECT features, ARRAY[kind < 2] FROM past WHERE id <= 100 UNION ALL SELECT NULL, '{t}'
      UNION ALL SELECT features, '{NULL}' FROM future UNION ALL SELECT features, NULL FROM future) AS r (features, label);
SELECT is(rasfp.model_info(rasfp.cnn_train(features, id < 20)) -> 'held_out', '0',
          'no holdout when the latest windows have one label') FROM past WHERE id <= 100;
SELECT is(rasfp.import_model('bursts', single), 1, 'the model store takes it') FROM m;

SET rasfp.memory_limit = '3MB';
CREATE TABLE sampled AS
SELECT rasfp.cnn_train(features, kind < 2 ORDER BY id) AS model FROM past
UNION ALL SELECT rasfp.cnn_train(features, kind < 2 ORDER BY random()) FROM past;
SELECT throws_like($$SELECT train('{"preset": "paper"}')$$, 'not enough memory for a network%');
RESET rasfp.memory_limit;
SELECT is(count(DISTINCT model), 1::bigint, 'a sample does not depend on row order') FROM sampled;
SELECT ok((i -> 'sampled')::int < 1000 AND (i -> 'windows')::int = 2000, 'the model says that it sampled')
FROM sampled, rasfp.model_info(model) AS i LIMIT 1;

-- The forward pass again, in plain SQL, from the exported weights.
CREATE FUNCTION convolve(signal float8[], taps int, channels int, pool int, w real[], b real[]) RETURNS float8[]
RETURN ARRAY(
    SELECT greatest(max(response), 0) FROM (
        SELECT p, f, b[f + 1] + sum(w[(t * channels + c) * cardinality(b) + f + 1]
                                    * signal[(p + t - taps / 2) * channels + c + 1]) AS response
        FROM generate_series(0, cardinality(signal) / channels - 1) AS p, generate_series(0, cardinality(b) - 1) AS f,
             generate_series(0, taps - 1) AS t, generate_series(0, channels - 1) AS c
        GROUP BY p, f) AS responses
    GROUP BY p / pool, f ORDER BY p / pool, f);
CREATE FUNCTION dense(x float8[], w real[], b real[], lowest float8) RETURNS float8[]
RETURN ARRAY(SELECT greatest(b[j] + sum(x[i] * w[(i - 1) * cardinality(b) + j]), lowest)
             FROM generate_subscripts(x, 1) AS i, generate_subscripts(b, 1) AS j GROUP BY j ORDER BY j);
CREATE TABLE tensors AS SELECT t.* FROM m, rasfp.cnn_weights(odd) AS t;
CREATE FUNCTION tensor(wanted text) RETURNS real[] STABLE RETURN (SELECT weights FROM tensors WHERE name = wanted);
CREATE FUNCTION forward(f jsonb, info jsonb) RETURNS float8[] LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    width int := info #> '{settings, width}';
    shares float8[] := ARRAY(SELECT coalesce((f -> 'pairs' -> pair)::float8, 0) / (f -> 'events')::float8
                             FROM jsonb_array_elements_text(info -> 'pairs') AS pair);
    plain int := 8 + cardinality(shares);
    x float8[];
    signal float8[];
BEGIN
    x := ARRAY(SELECT ln(1 + coalesce((f ->> key)::float8, 3660 * 86400))
               FROM unnest('{events, mean_gap, since_failure, racks, midplanes, boards, nodes}'::text[]) AS key)
         || shares || (SELECT 1 - sum(s) FROM unnest(shares) AS s)
         || ARRAY(SELECT ln(1 + coalesce((f -> 'time_differences' ->> i)::float8, 0)) FROM generate_series(-width, -1) AS i)
         || ARRAY(SELECT coalesce((f -> 'spatial_differences' ->> i)::float8, 0) FROM generate_series(-width, -1) AS i);
    x := ARRAY(SELECT (least(greatest(v, low), high) - centre) * scale
               FROM unnest(x, tensor('input.low'), tensor('input.high'), tensor('input.centre'), tensor('input.scale'))
                    AS u (v, low, high, centre, scale));
    signal := ARRAY(SELECT x[plain + c * width + p] FROM generate_series(1, width) AS p, generate_series(0, 1) AS c ORDER BY p, c);
    signal := convolve(signal, 15, 2, 15, tensor('conv1.weight'), tensor('conv1.bias'));
    x := x[:plain] || convolve(signal, 3, 3, 2, tensor('conv2.weight'), tensor('conv2.bias'));
    x := dense(x, tensor('dense1.weight'), tensor('dense1.bias'), 0);
    x := dense(x, tensor('dense2.weight'), tensor('dense2.bias'), 0);
    x := dense(x, tensor('dense3.weight'), tensor('dense3.bias'), '-infinity');
    RETURN ARRAY(
        SELECT max(1 / (1 + exp(-(line -> 'slope')::float8 * score - (line -> 'intercept')::float8))) OVER (ORDER BY h)
        FROM jsonb_array_elements(info -> 'calibration') WITH ORDINALITY AS c (line, h),
             LATERAL (SELECT ln(sum(exp(logit)) FILTER (WHERE k <= h) / sum(exp(logit)) FILTER (WHERE k > h)) AS score
                      FROM unnest(x) WITH ORDINALITY AS l (logit, k)) AS s);
END $$;
SELECT ok(max(abs(ours - theirs)) < 1e-5 AND stddev(ours) > 0.05 AND count(ours - theirs) = 62,
          'agrees with a forward pass in plain SQL, also on a long window of unknown pairs')
FROM m, (SELECT features FROM future WHERE id <= 2030 UNION ALL
         SELECT rasfp.event_features(to_timestamp(n * n), 'R00-M' || n % 2, 'new', 'new', to_timestamp(0))
         FROM generate_series(1, 90) AS n) AS w,
     unnest(rasfp.cnn_predict_horizons(odd, features), forward(features::jsonb, rasfp.model_info(odd))) AS p (ours, theirs);

SELECT throws_like('SELECT rasfp.cnn_train(features, ' || arguments || ') FROM past WHERE ' || rows, message, message)
FROM (VALUES
    ('true', 'false', 'there are no labelled windows%'),
    ('NULL::boolean', 'true', 'there are no labelled windows%'),
    ('false', 'true', 'all 2000 windows are labelled false'),
    ('true', 'true', 'all 2000 windows are labelled true'),
    ('ARRAY[true, false]', 'true', 'a label is true at horizon 1 but false at horizon 2'),
    ('ARRAY[]::boolean[]', 'true', 'a label must be a list of 1 to 8%'),
    ('array_fill(true, ARRAY[9])', 'true', 'a label must be a list of 1 to 8%'),
    ('array_fill(true, ARRAY[1 + id % 2])', 'true', 'every label must have the same number%'),
    ($$true, jsonb_build_object('seed', id)$$, 'true', 'options must be the same in every row'),
    ($$true, '{"epoch": 1}'$$, 'true', 'unknown option "epoch"'),
    ($$true, '{"hidden": [0]}'$$, 'true', 'option "hidden" must be%'),
    ($$true, '{"preset": "huge"}'$$, 'true', 'unknown preset "huge"'),
    ($$true, '[]'$$, 'true', 'options must be a JSON object%')) AS cases (arguments, rows, message);
SELECT ok(bool_and(rasfp.cnn_predict(model, features) BETWEEN 0 AND 1), 'an absurd learning rate still gives probabilities')
FROM future, (SELECT train('{"learning_rate": 1, "weight_decay": 0, "hidden": [64, 64, 64, 64], "epochs": 5}') AS model OFFSET 0) AS t;

-- Damage: each byte in turn, with the checksum repaired.
\ir ../include/resealed.sql
CREATE FUNCTION outcome(model bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rasfp.model_info(model), count(*) FROM rasfp.cnn_weights(model);
    RETURN (SELECT (rasfp.cnn_predict(model, features) BETWEEN 0 AND 1)::text FROM windows LIMIT 1);
EXCEPTION WHEN invalid_binary_representation THEN
    RETURN 'refused';
END $$;
SELECT is(resealed(tiny), tiny, 'the test''s checksum is the real one') FROM m;
SELECT set_eq('SELECT DISTINCT outcome(resealed(set_byte(tiny, at, byte)))
               FROM m, generate_series(16, length(tiny) - 1) AS at, unnest(ARRAY[0, 2, 126, 255]) AS byte',
              ARRAY['true', 'refused'], 'any changed byte gives a probability or a refusal');
SELECT set_eq('SELECT DISTINCT outcome(resealed(substr(tiny, 1, n))) FROM m, generate_series(16, length(tiny) - 1) AS n',
              ARRAY['refused'], 'any cut is refused');
SELECT throws_like('SELECT rasfp.cnn_predict(' || model || ', features) FROM m, future', message, message)
FROM (VALUES ('set_bit(tiny, 999, 1 - get_bit(tiny, 999))', '%wrong checksum'),
             ($$resealed(tiny || '\x00'::bytea)$$, '%bytes follow its end'),
             ('resealed(set_byte(tiny, 8, 1))', 'model is of kind "predictor", not "cnn"'),
             ('resealed(set_byte(tiny, 12, 99))', '%format version 99%'),
             ($$'hello'$$, 'value is not a rasfp model')) AS cases (model, message);

CREATE FUNCTION is_cancelled() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM train('{"epochs": 100000, "patience": 100000, "hidden": [512, 512]}');
    RETURN false;
EXCEPTION WHEN query_canceled THEN
    RETURN true;
END $$;
SET statement_timeout = '500ms';
SELECT ok(is_cancelled(), 'statement_timeout stops training');
RESET statement_timeout;

SELECT * FROM finish();
