CREATE EXTENSION rasfp;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';

SELECT location, rasfp.scope(location, 'rack') AS rack, rasfp.scope(location, 'midplane') AS midplane,
       rasfp.scope(location, 'board') AS board, rasfp.scope(location, 'node') AS node
FROM unnest(ARRAY[
    'R02-M1-N0-C:J12-U11', 'R02-M1-Nc-I:J18-U01', 'R02-M1-L3-U18-A', 'R0D-M0-N05-J06-C03',
    'R0D-M0-N05-U02', 'R0D-M0-S', 'R00-B-P2', 'R1V-IC-J04', 'Q0H-I1-J05', 'Q0H-B-P1',
    'I_R10-M1-N04-T11', 'c10-2c2s5n0', 'c10-2c2s5', 'x1000c0s7b0n1', 'x1000c0r7b0',
    'rack1/chassis2/board3/node4/gpu0', 'rack1/chassis2', 'node-17', 'R2D2', 'c10-2.example.org',
    'x86box', 'UNKNOWN_LOCATION', NULL]) AS location;

SELECT a, b, rasfp.spatial_difference(a, b)
FROM (VALUES ('R00-M0-N00-J00', 'R00-M0-N00-J00-C01'), ('R00-M0-N00-J00', 'R00-M0-N00-J01'),
             ('R00-M0-N00-J00', 'R00-M0-N01-J00'), ('R00-M0-N00-J00', 'R00-M1-N00-J00'),
             ('R00-M0-N00-J00', 'R01-M0-N00-J00'), ('R00-B-P2', 'R00-B-P2'), ('R00-B-P2', 'R00-M0'),
             ('c0-0c0s1n0', 'c0-0c0s10n0'), ('host1', 'host1'), ('host1', 'host2'),
             ('UNKNOWN_LOCATION', 'UNKNOWN_LOCATION'), (NULL, NULL)) AS pair (a, b);

SELECT rasfp.severity_level(word) AS level, string_agg(word, ', ' ORDER BY word COLLATE "C") AS words
FROM unnest(ARRAY['INFO', 'notice', 'Debug', '7', 'WARN', 'Warning', 'Corrected', 'SEVERE', 'err',
                  'Uncorrected', 'Deferred', 'FATAL', ' fatal ', 'FAILURE', 'crit', 'emerg', '2',
                  'Uncorrected (Fatal)', 'loud']) AS word
GROUP BY 1 ORDER BY 1;

SELECT message, rasfp.message_template(message)
FROM unnest(ARRAY['ambient=33', 'Fan speeds ( 3552 3534 3375 )', 'link  down on 10.0.0.1:22',
                  'bad word deadbeef at 0x00ff', 'cannot open /var/run/x.pid for reading',
                  'read/write error', '00062001', '']) AS message;

-- Columns are found by name in any case, and bad rows are counted.
CREATE TABLE log ("Time" timestamp, "HOST" text, "Severity" text, event_count integer);
INSERT INTO log VALUES
    ('2025-01-01 00:00:00', 'a', 'FATAL', 3), ('2025-01-01 00:00:59', 'b', 'fatal', NULL),
    ('2025-01-01 00:01:59', 'a', 'Fatal', 1), ('2025-01-01 00:01:00', 'a', 'info', 1),
    (NULL, 'a', 'FATAL', 1), ('infinity', 'a', 'FATAL', 1), ('2025-01-02', 'a', 'FATAL', 0);
SELECT scope, started, ended, events FROM rasfp.incidents('log');
SET client_min_messages = warning;
SET timezone = 'Asia/Tokyo';
SELECT scope, started, ended, events FROM rasfp.incidents('log', '2 min', per => 'node');

CREATE TABLE no_time (at text, severity text);
SELECT * FROM rasfp.incidents('no_time');
CREATE TABLE text_time (ts text, severity text);
SELECT * FROM rasfp.incidents('text_time');
CREATE TABLE epoch_time (ts bigint, loaded timestamptz, severity text);
SELECT * FROM rasfp.incidents('epoch_time');
CREATE TABLE two_times (first_seen timestamptz, last_seen timestamptz, severity text);
SELECT * FROM rasfp.incidents('two_times');
CREATE TABLE two_places (ts timestamptz, node text, host text, severity text);
SELECT * FROM rasfp.incidents('two_places');
CREATE TABLE no_failures (seen timestamptz, message text);
SELECT * FROM rasfp.incidents('no_failures');
CREATE TABLE number_failure (ts date, failure integer);
SELECT * FROM rasfp.incidents('number_failure');
SELECT * FROM rasfp.incidents('log', per => 'row');
SELECT * FROM rasfp.incidents('log', gap => '-1 s');
