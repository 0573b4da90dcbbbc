-- Damaged lines give rows or reasons, and valid text.
SELECT plan(20);
SET client_min_messages = warning;
SELECT setseed(0.7) \gset

\ir ../include/sample_lines.sql

CREATE FUNCTION mutated(line text) RETURNS text VOLATILE
RETURN CASE WHEN random() < 0.15 THEN left(line, floor(random() * length(line))::integer)
            ELSE overlay(line PLACING (ARRAY['', '"', '\', ' ', '|', ',', ':', '[', ']', '-', '.', '=', '0', 'é', '9999999999999999999', '\u'])
                                      [1 + floor(random() * 16)]
                         FROM 1 + floor(random() * length(line))::integer FOR floor(random() ^ 3 * 5)::integer) END;
CREATE TABLE raw AS
SELECT row_number() OVER (ORDER BY copy, format, is_header DESC) AS number, format,
       CASE WHEN is_header AND copy % 4 > 0 THEN line WHEN copy % 2 = 0 THEN mutated(line) ELSE mutated(mutated(mutated(line))) END AS line
FROM sample_lines, generate_series(1, 3000) AS copy;

-- A line that needs another argument ends the call, so those are taken out as they are met.
CREATE TABLE outcomes (format text, line bigint, skipped text, fields text);
DO $$
DECLARE
    name text;
BEGIN
    CREATE TEMP TABLE batch (LIKE raw);
    FOR name IN SELECT DISTINCT format FROM sample_lines LOOP
        FOR part IN 0..29 LOOP
            TRUNCATE batch;
            INSERT INTO batch SELECT * FROM raw WHERE format = name AND number / 2000 = part ORDER BY number;
            LOOP
                BEGIN
                    EXECUTE format('INSERT INTO outcomes SELECT $1, line, skipped, parsed::text FROM rasfp.%s AS parsed',
                                   CASE WHEN name IN ('influx', 'ipmi_sensors', 'nvidia_smi')
                                        THEN $q$parse_telemetry('batch', $1, 'Europe/Berlin', ts => now())$q$
                                        ELSE $q$parse_events('batch', $1, 'Europe/Berlin', NULL, 2025, now(), false)$q$ END)
                    USING name;
                    EXIT;
                EXCEPTION WHEN invalid_parameter_value THEN
                    WITH unmet AS (DELETE FROM batch WHERE number = substring(SQLERRM, '^cannot read line (\d+)')::bigint RETURNING number)
                    INSERT INTO outcomes SELECT name, number, SQLERRM, '' FROM unmet;
                    IF NOT FOUND THEN
                        RAISE;
                    END IF;
                END;
            END LOOP;
        END LOOP;
    END LOOP;
END
$$;

SELECT is(count(DISTINCT line), (SELECT count(*) FROM raw WHERE raw.format = outcomes.format), format || ' accounts for every line')
FROM outcomes GROUP BY format ORDER BY format;
SELECT ok(bool_or(skipped IS NULL) AND count(DISTINCT skipped) > 1 AND bool_and(convert_from(textsend(fields), 'UTF8') = fields),
          format || ' reads some, skips some, and gives valid text')
FROM outcomes GROUP BY format ORDER BY format;
