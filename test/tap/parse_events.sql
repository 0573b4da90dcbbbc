SELECT plan(74);
\i test/include/parsing.sql

CREATE FUNCTION events(arguments text, VARIADIC lines text[]) RETURNS text
RETURN parsed(format('parse_events(''raw'', %s)', arguments),
              'ts::timestamp, location, severity, component, category, message, nullif(event_count, 1), code',
              VARIADIC lines);
CREATE FUNCTION times(arguments text, VARIADIC stamps text[]) RETURNS text
RETURN parsed(format('parse_events(''raw'', ''syslog'', %s)', arguments), 'ts::timestamp',
              VARIADIC ARRAY(SELECT unnest(stamps) || ' host app: text'));

-- Each line is found to be of its format, and read.
SELECT is(events('year => 2025', line), expected, left(line, 60)) FROM (VALUES
    ('KERNX 1120000000 2005.06.28 R11-M0-N3-C:J05-U01 2005-06-28-16.06.40.250000 R11-M0-N3-C:J05-U01 RAS KERNEL FATAL a  b',
     '2005-06-28 23:06:40.25|R11-M0-N3-C:J05-U01|FATAL|KERNEL|a  b|KERNX'),
    ('- 1120000000 2005.06.28 - 2005-06-28-16.06.40.000001 RAS APP INFO no place', '2005-06-28 23:06:40.000001|-|INFO|APP|no place'),
    ('- 1120000000 2005.06.28 NULL 2005-06-28-16.06.40.000000 NULL NULL MMCS ERROR', '2005-06-28 23:06:40|NULL|ERROR|MMCS'),
    (E'17 node-3 node status 1100000000 -1 a \\042b\\042\r', '2004-11-09 11:33:20|node-3|node|status|a \042b\042|-1'),
    ('17  disks full 1100000000 1 no node', '2004-11-09 11:33:20|disks|full|no node|1'),
    ('<34>Mar  4 05:06:07 cn1 su[12]: said: "no"', '2025-03-04 05:06:07|cn1|crit|su|said: "no"'),
    (E'\uFEFFMar 14 05:06:07.5 src@cn1/relay no program here', '2025-03-14 05:06:07.5|cn1|no program here'),
    ('<13>Mar 14 05:06:07 cron: no host', '2025-03-14 05:06:07|notice|cron|no host'),
    ('Mar 14 05:06:07 2019 switch1 lldp: a year', '2019-03-14 05:06:07|switch1|lldp|a year'),
    ('2025-03-14T05:06:07.123456789+05:30 cn1 a: b', '2025-03-13 23:36:07.123456|cn1|a|b'),
    ('2025-03-14T05:06:07-0100 cn1 a: message repeated 7 times: [ b] ', '2025-03-14 06:06:07|cn1|a|b|7'),
    ('2025-03-14 05:06:07 +0100 cn1 a: b', '2025-03-14 04:06:07|cn1|a|b'),
    ('CPU 1130000000 2005.10.22 an1 Oct 22 09:53:20 an1/an1 a: b', '2005-10-22 16:53:20|an1|a|b|CPU'),
    (E'<165>1 2025-03-14T05:06:07Z cn1 app 9 ID4 [a@1 b="\\"] ["][c@1] \uFEFFtext', '2025-03-14 05:06:07|cn1|notice|app|ID4|text'),
    ('<3>1 2025-03-14T05:06:07Z - - - - [a@1 b="c"]', '2025-03-14 05:06:07|err|[a@1 b="c"]'),
    ('<3>1 2025-03-14T05:06:07Z cn1 - - - -', '2025-03-14 05:06:07|cn1|err'),
    (E'\033[32m[Fri Mar  7 05:06:07 2025] \033[0m\033[01;31m\033[Kred\033[m', '2025-03-07 05:06:07|kernel|red'),
    ('[Fri Mar  7 05:06:07 2025]  indented', '2025-03-07 05:06:07|kernel| indented'),
    ('2025-03-14T05:06:07,500000+01:00 usb: new', '2025-03-14 04:06:07.5|kernel|usb: new'),
    ('cn7: kern  :warn  : [Fri Mar 14 05:06:07 2025] hot', '2025-03-14 05:06:07|cn7|warn|kernel|hot'),
    ('{"__REALTIME_TIMESTAMP":"1700000000000001","X":[[1],{"MESSAGE":"]"}],"_COMM":"c","PRIORITY":"3","_HOSTNAME":"cn1","MESSAGE":"\"a\\\" \u00e9\ud83d\ude00\u0000\\"}',
     '2023-11-14 22:13:20.000001|cn1|err|c|"a\" é😀\u0000\'),
    ('{ "MESSAGE" : [ 104, 0, 255 ], "_SOURCE_REALTIME_TIMESTAMP" : "1700000000000000", "__REALTIME_TIMESTAMP" : "1700000009000000" }',
     '2023-11-14 22:13:20|h\x00\xff'),
    ('{"__REALTIME_TIMESTAMP":"1700000000000000","MESSAGE":[195,169],"SYSLOG_IDENTIFIER":["a","b"],"_COMM":"c","PRIORITY":null}',
     '2023-11-14 22:13:20|a|é'),
    ('  2f | 03/04/2025 | 05:06:07 | Power Supply PS2 | Failure detected | Asserted',
     '2025-03-04 05:06:07|error|Power Supply|Failure detected|Power Supply PS2 | Failure detected | Asserted|2f'),
    ('cn1:    3 | 03/04/2025 | 12:06:07 AM UTC | Memory #0x02 | Uncorrectable ECC (a | b) | Asserted',
     '2025-03-04 00:06:07|cn1|fatal|Memory|Uncorrectable ECC|Memory #0x02 | Uncorrectable ECC (a | b) | Asserted|3'),
    ('   4 | 03.04.2025 | 12:06:07 +02 | Processor | IERR | Deasserted', '2025-04-03 10:06:07|info|Processor|IERR|Processor | IERR | Deasserted|4'),
    ('   5 | 03/04/25 | 12:06:07 UTC | Fan | Lower Non-critical going low', '2025-03-04 12:06:07|warning|Fan|Lower Non-critical going low|Fan | Lower Non-critical going low|5')
) AS cases (line, expected);

SELECT is(events($$time_zone => 'America/Chicago'$$, '"RECID","MSG_ID","SEVERITY","EVENT_TIME","COUNT","LOCATION","MESSAGE"',
                 '1,"0004","WARN","2014-07-01 10:00:00.25","","R00-M1  ","a, ""b"" \"', '',
                 '2,"0004","WARN","2014-07-01 10:00:00",1,"R00","cut', '3,"0004","WARN"', '4,0004,WARN,7/1/14 10:00,,,'),
          lines('! a header', '2014-07-01 15:00:00.25|R00-M1|WARN|a, "b" \|0004', '! a blank line', '! a quote is not closed',
                '! the header has another number of fields', '! EVENT_TIME is not year-month-day and a time'), 'ALCF');

SELECT is(events(format('%L, year => 2025', format), line), '! ' || reason, reason) FROM (VALUES
    ('lanl', '1 daemon node-2 a b 1100000000 1 c', 'an extra field comes before the time'),
    ('lanl', '1 node-2 a b 11.5 1 c', 'the fifth field is not a time in seconds'),
    ('bgl', '- 1120000000 2005.06.28 R00 2005-06-28-16.06.40.000000 R00 RAS a b', 'no severity follows the component'),
    ('syslog', 'Feb 29 00:00:00 a b: c', 'no such date'),
    ('syslog', '<3>1 2025-03-14T05:06:07Z a b - - [cut', 'its structured data is malformed'),
    ('journal', '{"__REALTIME_TIMESTAMP":"1700000000000000","MESSAGE":"cu', 'it is not a whole JSON object'),
    ('ipmi_sel', '   1 |  Pre-Init  |0000000012| Fan | Present', 'it was logged before the controller''s clock was set')
) AS cases (format, line, reason);

SELECT is(parsed($$parse_events('raw')$$, 'severity, component, category, event_count',
                 '<0>2025-03-14T05:06:07Z cn1 kernel: [ 12.5] ' || message), expected, left(message, 60)) FROM (VALUES
    ('NVRM: Xid (PCI:0000:3b:00): 79, pid=1, gone', 'fatal|gpu|Xid 79|1'),
    ('NVRM: Xid (0000:3b:00): 31, Ch 01', 'warning|gpu|Xid 31|1'),
    ('nvidia-nvswitch2: SXid (PCI:0000:c3:00.0): 12028, Non-fatal, Link 4', 'warning|nvswitch|SXid 12028|1'),
    ('EDAC MC1: 12 CE memory read error on DIMM', 'warning|memory|EDAC CE|12'),
    ('EDAC MC0: UE page 0x1', 'fatal|memory|EDAC UE|1'),
    ('EDAC MC0: Giving out device', 'emerg|kernel|1'),
    ('mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7: 8c00004000010090', 'warning|cpu|machine check|1'),
    ('mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7: ac00000000010090', 'error|cpu|machine check|1'),
    ('mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 7: bc00000000010090', 'fatal|cpu|machine check|1'),
    ('mce: [Hardware Error]: TSC 0 ADDR 1f', 'warning|cpu|machine check|1'),
    ('{1}[Hardware Error]: event severity: fatal', 'fatal|cpu|machine check|1'),
    ('pcieport 0000:00:01.0: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=x', 'error|pcie|AER|1'),
    ('Kernel panic - not syncing', 'fatal|kernel|panic|1')
) AS cases (message, expected);

SELECT is(times('year => 2023', 'Dec 31 23:59:59', 'Jan  1 00:00:01', 'Dec 31 23:59:58', 'Feb 29 00:00:00', 'Jul  1 00:00:00'),
          lines('2023-12-31 23:59:59', '2024-01-01 00:00:01', '2023-12-31 23:59:58', '2024-02-29 00:00:00', '2024-07-01 00:00:00'),
          'a log passes New Year');
SELECT is(times('year => 2023', 'Jan  5 00:00:00', 'Oct  1 00:00:00'), lines('2023-01-05 00:00:00', '2023-10-01 00:00:00'),
          'a long silence does not lead to before the first year');
SELECT is(times('year => 2023', 'Mar 10 00:00:00', 'Dec 31 16:00:00', 'Dec 31 16:00:01', 'Mar 11 00:00:00', 'Apr  1 00:00:00'),
          lines('2023-03-10 00:00:00', '2023-12-31 16:00:00', '2023-12-31 16:00:01', '2023-03-11 00:00:00', '2023-04-01 00:00:00'),
          'lines from a reset clock do not move those after them');
SELECT is(times('year => 2023', 'Dec 31 00:00:00', 'Jul  4 00:00:00', 'Jan  1 00:00:00'),
          lines('2023-12-31 00:00:00', '2023-07-04 00:00:00', '2024-01-01 00:00:00'), 'nor do they hide New Year');
SELECT is(times($$'Europe/Berlin', year => 2025$$, 'Oct 26 01:50:00', 'Oct 26 02:10:00', 'Oct 26 02:50:00', 'Oct 26 02:49:59',
                'Oct 26 02:05:00', 'Oct 26 02:55:00', 'Oct 26 03:00:00'),
          lines('2025-10-25 23:50:00', '2025-10-26 00:10:00', '2025-10-26 00:50:00', '2025-10-26 00:49:59',
                '2025-10-26 01:05:00', '2025-10-26 01:55:00', '2025-10-26 02:00:00'), 'the hour that comes twice');
SELECT is(times($$'+02:00', year => 2025$$, 'Mar  1 12:00:00'), '2025-03-01 10:00:00', 'an offset is east of Greenwich');

CREATE TABLE moments AS
SELECT row_number() OVER (ORDER BY ts) AS line, ts FROM generate_series(timestamptz '2023-06-01Z', '2025-06-01Z', '17 min 3 s') AS ts;
CREATE FUNCTION misread(zone text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM raw;
    INSERT INTO raw SELECT line, to_char(ts AT TIME ZONE zone, 'Mon DD HH24:MI:SS "h a: b"') FROM moments ORDER BY md5(line::text);
    RETURN (SELECT count(*) FROM rasfp.parse_events('raw', time_zone => zone, year => 2023) AS event FULL JOIN moments USING (line)
            WHERE event.ts IS DISTINCT FROM moments.ts);
END
$$;
SELECT is(misread(zone), 0::bigint, 'two years of shuffled rows come back as PostgreSQL printed them in ' || zone)
FROM unnest('{America/St_Johns,Australia/Lord_Howe}'::text[]) AS zone;

-- Neighbours change places, and the numbers have holes, so lines wait until there are too many to hold.
CREATE TABLE jostled AS
SELECT line * 2 AS number, to_char(ts, 'Mon DD HH24:MI:SS "h a: b"') AS line FROM moments ORDER BY moments.line / 50 + (moments.line > 1)::integer, md5(ts::text);
SET rasfp.memory_limit = '4MB';
SELECT results_eq($$SELECT line / 2, ts FROM rasfp.parse_events('jostled', year => 2023)$$, 'SELECT * FROM moments ORDER BY line',
                  'rows that are nearly in order');
RESET rasfp.memory_limit;

SELECT is(events($$booted => '2025-03-01Z', location => 'cn1'$$, '<3>[   61.500000] up'), '2025-03-01 00:01:01.5|cn1|err|kernel|up', 'uptime');
SELECT is(events($$time_zone => 'Europe/London', day_first => true$$, '1 | 01/07/2025 | 12:00:00 BST | Fan | OK'),
          '2025-07-01 11:00:00|info|Fan|OK|Fan | OK|1', 'a date and a zone that take arguments');

SELECT throws_like(format('SELECT events(%L, %L)', arguments, line), message, message) FROM (VALUES
    ('''auto''', 'Mar 14 05:06:07 a b: c', 'cannot read line 1 of raw: its time has no year'),
    ('''auto''', '[ 1.000000] up', '%counts from boot'),
    ('''auto''', '1 | 01/07/2025 | 12:00:00 UTC | Fan | OK', '%the day or the month first'),
    ('''auto''', '1 | 01/07/25 | 12:00:00 CST | Fan | OK', '%a zone that is not time_zone'),
    ('''auto''', 'plain words', '%no format that rasfp knows'),
    ('''auto''', 'Temp | 20 degrees C | ok', 'format ipmi_sensors holds telemetry'),
    ('year => 2025', E'Mar 14 05:06:07 a b: c\rMar 14 05:06:08 a b: d', '%one line, with carriage returns in it'),
    ('''xml''', '', 'unknown format "xml"'),
    ('time_zone => ''UTC+1''', '', 'unknown time zone%'),
    ('time_zone => ''Mars/Base''', '', 'unknown time zone%'),
    ('year => 25', '', 'year must be%')
) AS cases (arguments, line, message);
SELECT is(events('''auto''', '', NULL), lines('! a blank line', '! a blank line'), 'a log may be empty');

CREATE TABLE unnumbered (line text);
SELECT throws_like($$SELECT * FROM rasfp.parse_events('unnumbered')$$, '%no column "number"%');
CREATE VIEW hosts AS SELECT 'cn9' AS host, '[Fri Mar 14 05:06:07 2025] a' AS line;
SELECT results_eq($$SELECT line, location FROM rasfp.parse_events('hosts', location => 'other')$$,
                  $$VALUES (1::bigint, 'cn9')$$, 'a view needs no numbers, and its column names the host');
CREATE TABLE shuffled AS SELECT * FROM (VALUES (2, 'Jan  1 00:00:00 a b: c'), (1, 'Dec 31 00:00:00 a b: c')) AS given (id, line);
SELECT results_eq($$SELECT line, ts::date FROM rasfp.parse_events('shuffled', year => 2020)$$,
                  $$VALUES (1::bigint, date '2020-12-31'), (2, '2021-01-01')$$, 'lines are taken in the order of their numbers');
