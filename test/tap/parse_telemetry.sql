SELECT plan(10);
\i test/include/parsing.sql

CREATE FUNCTION readings(arguments text, VARIADIC lines text[]) RETURNS text
RETURN parsed(format('parse_telemetry(''raw'', %s)', arguments), 'ts::time, location, sensor, value, unit, status', VARIADIC lines);

SELECT is(readings($$location => 'cn1'$$, 'Timestamp: 2025-03-14 09:00:00 UTC', 'Temp | 41 degrees C | ok', 'Temp | -2,5 degrees C | nc',
                   'PS: 1 | 0x01 | ok', 'Fan | no reading | ns', 'Error: no answer', 'Fri Mar 14 09:01:00 UTC 2025', 'Temp | 42 degrees C | ok',
                   '14. März 09:02:00', 'Temp | 43 degrees C | ok'),
          lines('! the time of the readings below', '09:00:00|cn1|Temp|41|degrees C|ok', '09:00:00|cn1|Temp #2|-2.5|degrees C|nc',
                '09:00:00|cn1|PS: 1|ok', '09:00:00|cn1|Fan|ns', '! it is neither a reading nor a time', '! the time of the readings below',
                '09:01:00|cn1|Temp|42|degrees C|ok', '! its time has an unknown form', '! no time that can be read comes before'), 'sdr');
SELECT is(readings($$ts => '2025-03-14 09:00Z'$$, 'Fan1 | 30h | ok | 7.1 | 5400 RPM', 'Door | 73h | ok | 7.1 |',
                   '12V | 12.096 | Volts | ok | na | 10.2 | na | na | 13.2 | na', 'PS | 0x1 | discrete | 0x0100| na | na | na | na | na | na', 'a | b'),
          lines('09:00:00|Fan1|5400|RPM|ok', '09:00:00|Door|ok', '09:00:00|12V|12.096|Volts|ok', '09:00:00|PS|discrete|0x0100',
                '! it has the fields of neither sdr nor sensor'), 'sdr elist and sensor');
SELECT is(readings('''auto''', 'a: 1741942800', 'b: 1741942805', 'a: T | 1 | ok', 'b: T | 2 | ok', '1741942860', 'a: T | 3 | ok'),
          lines('! the time of the readings below', '! the time of the readings below', '09:00:00|a|T|1|ok', '09:00:05|b|T|2|ok',
                '! the time of the readings below', '09:01:00|a|T|3|ok'), 'each host has its own time');
SELECT throws_like($$SELECT readings('''auto''', 'T | 1 | ok')$$, '%nothing gives its time');

SELECT is(readings($$time_zone => 'Asia/Tokyo'$$, 'timestamp, index, driver_version, power.draw [W], pstate, remapped_rows.failure, fan.speed [%]',
                   '2025/03/14 09:00:00.250, 1, 535.54, 70.25 W, P2, Yes, [N/A]', '2025/03/14 09:00:01.000, 2, 535.54, [GPU is lost], N/A, No, 30',
                   '2025/03/14 09:00:02.000, 1, 535.54, 70', 'timestamp, pci.bus_id, temperature.gpu', 'cn1: 2025/03/14 09:00:03.000, 0000:3B:00.0, 55'),
          lines('! a header', '00:00:00.25|gpu1.power.draw|70.25|W', '00:00:00.25|gpu1.pstate|2', '00:00:00.25|gpu1.remapped_rows.failure|1|Yes',
                '00:00:01|gpu2.power.draw|W|[GPU is lost]', '00:00:01|gpu2.remapped_rows.failure|0|No', '00:00:01|gpu2.fan.speed|30|%',
                '! the header has another number of fields', '! a header', '00:00:03|cn1|0000:3B:00.0.temperature.gpu|55'), 'nvidia-smi');

SELECT is(readings('''auto''', 'ipmi,host=asker,name=fan\ 1,server=cn1,unit=rpm value=1.5e3,note="a, b=2 c",status=1i,on=true 1741942800123456789',
                   'mem,host=cn2 used=7u 1741942801', 'mem,host=cn2 used=7 17', 'mem note="a" 1741942801000'),
          lines('09:00:00.123456|cn1|ipmi.fan 1|1500|rpm', '09:00:00.123456|cn1|ipmi.fan 1.status|1', '09:00:00.123456|cn1|ipmi.fan 1.on|1',
                '09:00:01|cn2|mem.used|7', '! it does not end with a time', '! none of its fields is a number'), 'line protocol');

SELECT setseed(0.1) \gset
CREATE TABLE numbers AS
SELECT number, round(((random() - 0.5) * 10 ^ floor(random() * 22))::numeric + random()::numeric, floor(random() * 18)::integer)::text AS digits
FROM generate_series(1, 20000) AS number;
CREATE VIEW number_lines AS SELECT number, format('m value=%s 1741942800', digits) AS line FROM numbers;
SELECT bag_eq($$SELECT line, value FROM rasfp.parse_telemetry('number_lines')$$, 'SELECT number::bigint, digits::float8 FROM numbers',
              'numbers are read to the bit as PostgreSQL reads them');

SELECT load('1741942800', 'cn1: T | 20 degrees C | ok', 'cn1: PS | 0x01 | ok', '1741942860', 'cn1: T | 22 degrees C | ok') \gset
CREATE VIEW telemetry AS SELECT * FROM rasfp.parse_telemetry('raw');
SELECT results_eq($$SELECT sensor, min, max FROM rasfp.sensors('telemetry')$$, $$VALUES ('T', 20::float8, 22::float8)$$,
                  'the rows are telemetry as they stand');
SELECT is(rasfp.log_format('raw'), 'ipmi_sensors');
SELECT load('ts,location', '2025-01-01,a') \gset
SELECT is(rasfp.log_format('raw'), NULL);
