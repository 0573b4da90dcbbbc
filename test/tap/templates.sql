SELECT no_plan();

SELECT is(rasfp.message_template(message), template, message)
FROM (VALUES ('NVRM: Xid (PCI:0000:3b:00): 79, pid=12, GPU lost', 'NVRM: Xid (PCI:*): 79, pid=*, GPU lost'),
             ('write failed, errno=28 after 4096 bytes', 'write failed, errno=28 after * bytes'),
             ('exit code -9 from 4711', 'exit code -9 from *'), ('killed by signal(11)', 'killed by signal(11)'),
             ('error code 0x00ff12345678', 'error code *'), ('code at 12', 'code at *'),
             ('ran ../bin/job for FF:0a:EB:1c:DD:AA on Fri Jul 15', 'ran * for * on *')) AS cases (message, template);

-- Each family is one template. The variable words have no digit, so masking alone can't find them.
SELECT setseed(0.1) \gset
CREATE FUNCTION word() RETURNS text VOLATILE RETURN 'u' || translate(floor(random() * 300)::text, '0123456789', 'ghijklmnop');
CREATE TABLE lines AS
SELECT n, family, (ARRAY[
    format('session opened for user %s by %s', word(), word()),
    format('session closed for user %s by %s', word(), word()),
    format('job %s rejected user=%s partition=%s', n, word(), word()),
    format('Xid (PCI:0000:%s:00): 79, name=%s fell over', n % 90, word()),
    format('Xid (PCI:0000:%s:00): 31, name=%s fell over', n % 90, word()),
    'the link is up', 'the link is down'])[family] AS message
FROM generate_series(1, 7000) AS n, LATERAL (SELECT 1 + n % 7) AS f (family);
CREATE TABLE mined AS SELECT rasfp.mine_templates(message) AS model FROM lines WHERE n <= 700;

SELECT results_eq('SELECT count(DISTINCT id), count(DISTINCT (id, family))
                   FROM mined, lines, rasfp.template_id(model, message) AS id',
                  'VALUES (7::bigint, 7::bigint)', 'the families, and no others, on unseen lines too');
SELECT is(rasfp.mined_template(model, 'job 7 rejected user=zed partition=gpu'), 'job * rejected user=* partition=*',
          'keys stay') FROM mined;
SELECT isnt(rasfp.template_id(model, 'Xid (PCI:0000:1:00): 48, name=x fell over'),
            rasfp.template_id(model, 'Xid (PCI:0000:1:00): 79, name=x fell over'), 'an unseen code stays apart') FROM mined;
SELECT is(count(*), 9::bigint, 'however many codes there are')
FROM rasfp.templates((SELECT rasfp.mine_templates(format('the call gave errno=%s today', n)) FROM generate_series(1, 9) AS n));
SELECT bag_eq('SELECT id, template, messages FROM mined, rasfp.templates(model)', $$
    SELECT ('x' || left(encode(sha256(convert_to(template, 'UTF8')), 'hex'), 16))::bit(64)::bigint, template, count(*)
    FROM mined, lines, rasfp.mined_template(model, message) AS template WHERE n <= 700 GROUP BY template$$,
    'ids come from the text alone, and counts add up');

CREATE TABLE serial AS SELECT rasfp.mine_templates(message ORDER BY md5(message)) AS model FROM lines;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT rasfp.mine_templates(message) AS model FROM lines \gset
SELECT is(md5(:'model'::bytea), md5(model), 'the same model in any order, and in a parallel plan') FROM serial;
SELECT is_empty('SELECT FROM rasfp.templates((SELECT rasfp.mine_templates(message) FROM lines WHERE n < 0))', 'no rows');
RESET ALL;
SELECT is(rasfp.import_model('t', model), 1, 'the model store takes it') FROM mined;
SELECT is(max(length(rasfp.mined_template(model, message))), 200, 'long messages are cut')
FROM (SELECT rasfp.mine_templates(repeat('a ', 90) || word() || repeat(' b', 9000)) AS model FROM generate_series(1, 50)) AS m,
     repeat('é= ', 9000) AS long, unnest(ARRAY[long, repeat('a ', 9000)]) AS message;

-- Predictors mine the training period, and count the mined kinds.
CREATE TABLE log AS
SELECT ts, location, severity, category,
       CASE WHEN severity = 'WARN' THEN word() || ' saw that ' ELSE '' END
       || CASE WHEN ts >= '2025-05-01Z' AND severity = 'INFO' THEN 'later on came ' || word() ELSE message END AS message
FROM rasfp.simulate_events(30000, incidents => 200);
SELECT chosen FROM rasfp.train_predictor('p', 'log', 'boosting', until => '2025-05-01Z') \gset
SELECT ok(bool_or(kind LIKE '%|* saw that coolant pressure%') AND NOT bool_or(kind LIKE '%later on%'),
          'a vocabulary has the mined kinds of its training period')
FROM jsonb_array_elements_text(rasfp.model_info(rasfp.model('p')) -> 'kinds') AS kind;
SELECT ok(beats_baselines, 'and finds the precursors among them') FROM rasfp.backtest('p', 'log') LIMIT 1;

\ir ../include/resealed.sql
CREATE FUNCTION outcome(model bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN rasfp.template_id(model, 'session opened for user x by y') IS NOT NULL;
EXCEPTION WHEN invalid_binary_representation THEN
    RETURN 'refused';
END
$$;
SELECT set_eq('SELECT DISTINCT outcome(resealed(set_byte(model, at, byte)))
               FROM mined, generate_series(16, length(model) - 1) AS at, unnest(ARRAY[0, 32, 255]) AS byte',
              ARRAY['true', 'refused'], 'any changed byte gives an id or a refusal');

-- Many patterns of one length, with their wildcards in different places.
CREATE FUNCTION word(n integer) RETURNS text RETURN 'w' || translate(n::text, '0123456789', 'ghijklmnop');
CREATE FUNCTION sentence(n integer, fourth text) RETURNS text
RETURN array_to_string(ARRAY(SELECT CASE n >> 2 * i & 3 WHEN 3 THEN fourth ELSE word(n >> 2 * i & 3) END
                             FROM generate_series(0, 4) AS i ORDER BY i), ' ') || ' seen by ';
CREATE TABLE crowded AS
SELECT rasfp.mine_templates(sentence(hashint4(family) & 1023, '7') || word(variant)) AS model
FROM generate_series(1, 120) AS family, generate_series(10, 15) AS variant;
CREATE TABLE crowd AS SELECT template FROM crowded, rasfp.templates(model);
CREATE TABLE asked AS SELECT sentence(n, 'other') || 'ann' AS message FROM generate_series(0, 1023) AS n;
SELECT ok(bool_and(rasfp.mined_template(model, message) = coalesce(last, message))
          AND count(*) FILTER (WHERE fitting > 1) > 10 AND count(*) FILTER (WHERE fitting = 0) > 0,
          'among many patterns, a message gets the bytewise last that fits')
FROM crowded, (SELECT message, max(template COLLATE "C") AS last, count(template) AS fitting
               FROM asked LEFT JOIN crowd ON message LIKE replace(template, '*', '%') AND regexp_count(template, ' ') = 7
               GROUP BY message) AS plain;

-- The reader remembers kinds by their messages' shape. Random tokens make many messages share one.
CREATE TABLE shaped AS
SELECT timestamptz '2025-01-01' + n * interval '1 h' AS ts, 'FATAL' AS severity,
       (SELECT string_agg((ARRAY['7', '42', '0x1f', '1234567', 'ab', 'ab:', ':', ':', ' ', ' ', 'errno=', 'Xid (', ')', '/', 'é', 'up'])
                          [(hashint4(8 * n + i) & 15) + 1], '')
        FROM generate_series(0, n % 5) AS i) AS message
FROM generate_series(1, 20000) AS n;
SELECT is_empty($$SELECT message FROM shaped JOIN rasfp.incidents('shaped') ON started = ts
                  WHERE first_kind IS DISTINCT FROM 'FATAL|||' || rasfp.message_template(message)$$,
                'a row''s kind has its own template, whatever rows came before');

SELECT * FROM finish();
