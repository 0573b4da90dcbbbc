-- Damaged lines give rows or reasons, and valid text.
SELECT plan(20);
SET client_min_messages = warning;
SELECT setseed(0.7) \gset

CREATE TABLE seeds (format text, is_header boolean, line text);
INSERT INTO seeds VALUES
    ('alcf', true, 'MSG_ID,SEVERITY,EVENT_TIME,"MESSAGE"'),
    ('alcf', false, '"01",WARN,"2014-07-01 10:00:00.25 CET","é ""b"" c"'),
    ('bgl', false, 'A 1120000000 2005.06.28 R11 2005-06-28-16.06.40.250000 R11 RAS KERNEL FATAL é'),
    ('dmesg', false, 'cn1: <3>[   12.500000] NVRM: Xid (PCI:0:3b): 79, é'),
    ('dmesg', false, 'kern  :err   : [Fri Mar  7 05:06:07 2025] mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7: bc00'),
    ('dmesg', false, '2025-03-14T05:06:07,5+01:00 a: SXid (0): 1, Fatal: PCIe Bus Error: severity=Uncorrected'),
    ('ipmi_sel', false, 'cn1: 1c | 03/04/2025 | 01:05:11 PM CET | Memory é | Uncorrectable ECC (a | b) | Asserted'),
    ('journal', false, '{"__REALTIME_TIMESTAMP":"1700000000000001","PRIORITY":["3","4"],"MESSAGE":"é\"\\\u00e9\ud83d\ude00"}'),
    ('journal', false, '{"__REALTIME_TIMESTAMP":"1700000000000001","_COMM":"kernel","MESSAGE":[195,169,0],"_HOSTNAME":[[97],"é"]}'),
    ('lanl', false, '17 node-3 node status 1100000000 -1 é'),
    ('syslog', false, '<34>Oct 26 02:06:07 a@é/c kernel[1]: message repeated 7 times: [ [ 1.5] EDAC MC0: 12 CE é]'),
    ('syslog', false, '<165>1 2025-03-14T05:06:07.5Z é app 9 ID4 [a b="\"]"][c] é'),
    ('syslog', false, '- 1130000000 2005.10.22 an1 Oct 22 09:53:20 an1/an1 a: b'),
    ('influx', false, 'é,host=a,name=b\ é,unit=c value=-1.5e3,n="a\" b",s=1i 1741942800123456789'),
    ('ipmi_sensors', true, 'Timestamp: Fri Mar 14 09:01:00 CET 2025'),
    ('ipmi_sensors', false, 'cn1: é | 41.5 degrees C | ok'),
    ('ipmi_sensors', false, '12V | 12.096 | Volts | ok | na | 10.2 | na | na | 13.2 | na'),
    ('nvidia_smi', true, 'timestamp, index, hostname, power.draw [W], é.b'),
    ('nvidia_smi', false, '2025/03/14 09:00:00.250, 1, é, 70.25 W, Yes');

CREATE FUNCTION mutated(line text) RETURNS text VOLATILE
RETURN CASE WHEN random() < 0.15 THEN left(line, floor(random() * length(line))::integer)
            ELSE overlay(line PLACING (ARRAY['', '"', '\', ' ', '|', ',', ':', '[', ']', '-', '.', '=', '0', 'é', '9999999999999999999', '\u'])
                                      [1 + floor(random() * 16)]
                         FROM 1 + floor(random() * length(line))::integer FOR floor(random() ^ 3 * 5)::integer) END;
CREATE TABLE raw AS
SELECT row_number() OVER (ORDER BY copy, format, is_header DESC) AS number, format,
       CASE WHEN is_header AND copy % 4 > 0 THEN line WHEN copy % 2 = 0 THEN mutated(line) ELSE mutated(mutated(mutated(line))) END AS line
FROM seeds, generate_series(1, 3000) AS copy;

-- A line that needs another argument ends the call, so those are taken out as they are met.
CREATE TABLE outcomes (format text, line bigint, skipped text, fields text);
DO $$
DECLARE
    name text;
BEGIN
    CREATE TEMP TABLE batch (LIKE raw);
    FOR name IN SELECT DISTINCT format FROM seeds LOOP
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
