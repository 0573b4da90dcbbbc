-- Log lines of every format. A relation is read in a query of its own, so the input gets there as a setting.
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
INSERT INTO cases SELECT 'SELECT rasfp.log_format(lines($1))', seed FROM cases;
INSERT INTO cases SELECT $$SELECT * FROM rasfp.parse_events(lines($1), 'syslog', year => 9999)$$, convert_to(line, 'UTF8')
FROM sample_lines WHERE line ~ '^<165';
