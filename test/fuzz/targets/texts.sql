-- Log lines, locations, hostlists, messages and a window's features. "|" parts the input into several texts.
\ir ../../safety/small_models.sql
CREATE FUNCTION part(input bytea, number integer) RETURNS text
RETURN as_text(convert_to(split_part(as_text(input), '|', number), 'UTF8'));

INSERT INTO cases
SELECT query, convert_to(unnest(seeds), 'UTF8') FROM (VALUES
    ($$SELECT rasfp.spatial_difference(part($1, 1), part($1, 2)), rasfp.scope(part($1, 1), per)
       FROM unnest('{rack,midplane,board,node,location}'::text[]) AS per$$,
     ARRAY['R02-M1-N0-C:J12-U11|R02-M1-N1', 'R0D-M0-N05-J06|Q0H-I1-J05', 'R00-B-P2|R00', 'c10-2c2s5n0|c10-2c1',
           'x1000c0s7b0n1|x1000c0r3', 'r1/c2/b3/n4|r1/c2//é', 'cn1.example.org|UNKNOWN']),
    ('SELECT rasfp.expand_hostlist(as_text($1), 300)', ARRAY['r[1-2]n[08-10,12],login1 a[1]b', 'é[999999999999999998-999999999999999999]']),
    ($$SELECT rasfp.hostlist(string_to_array(as_text($1), '|'))$$, ARRAY['cn003|cn001|cn002|login1|r1n9x|r1n10x']),
    ($$SELECT rasfp.host_location(part($1, 1), jsonb_build_object(part($1, 2), part($1, 3), 'r9', part($1, 4)))$$,
     ARRAY['cn017.example.org|r1/c1|cn[001-020]|a,b']),
    ('SELECT rasfp.message_template(as_text($1)), rasfp.severity_level(as_text($1))',
     ARRAY['errno=5 at 0x1f00 on R00-M0, 10.0.0.1:80 /var/é "a b" Xid 79 de:ad:be:ef:00:01', 'uncorrected (fatal)']),
    ($$SELECT t.*, rasfp.mined_template(model, part($1, 1)), rasfp.template_id(model, part($1, 2))
       FROM (SELECT rasfp.mine_templates(m) FROM string_to_table(as_text($1), '|') AS m) AS mined (model), rasfp.templates(model) AS t$$,
     ARRAY['job of ann ended|job of bob ended|job of eve ended|job of joe ended|job of sue ended|link 5 down']),
    ($$SELECT rasfp.event_features(to_timestamp(n), part($1, n), part($1, 4), part($1, n + 3)) FROM generate_series(1, 3) AS n$$,
     ARRAY['R00-M0-N01|R00-M1|c1-2c0|MC|DDR|é']),
    ($$SELECT f, rasfp.cnn_predict(model, f) FROM models, CAST(as_text($1) AS rasfp.window_features) AS f WHERE name = 'cnn'$$,
     ARRAY(SELECT features::text FROM windows ORDER BY events DESC, ts LIMIT 2))
) AS given (query, seeds);

-- A relation is read in a query of its own, so the input gets there as a setting.
\ir ../../include/sample_lines.sql
CREATE VIEW lines AS SELECT as_text(line::bytea) AS line FROM unnest(current_setting('fuzz.input')::text[]) AS line;
CREATE FUNCTION lines(input bytea) RETURNS regclass
RETURN CASE WHEN set_config('fuzz.input', ARRAY(SELECT line::bytea FROM string_to_table(as_text(input), E'\n') AS l (text),
                                                       convert_to(text, 'UTF8') AS line)::text, true) <> ''
            THEN 'lines'::regclass END;

INSERT INTO cases
SELECT format(CASE WHEN format IN ('influx', 'ipmi_sensors', 'nvidia_smi')
                   THEN $$SELECT * FROM rasfp.parse_telemetry(lines($1), %L, 'Europe/Berlin', ts => '2025-01-01')$$
                   ELSE $$SELECT * FROM rasfp.parse_events(lines($1), %L, 'Europe/Berlin', NULL, 2025, '2025-01-01', false)$$ END, format),
       convert_to(concat_ws(E'\n', (SELECT line FROM sample_lines AS h WHERE h.format = l.format AND is_header), line), 'UTF8')
FROM sample_lines AS l WHERE NOT is_header;
INSERT INTO cases SELECT 'SELECT rasfp.log_format(lines($1))', seed FROM cases WHERE query ~ 'parse_';
INSERT INTO cases SELECT $$SELECT * FROM rasfp.parse_events(lines($1), 'syslog', year => 9999)$$, convert_to(line, 'UTF8')
FROM sample_lines WHERE line ~ '^<165';
