CREATE EXTENSION rasfp;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';

CREATE TABLE events (ts timestamptz, rack text);
INSERT INTO events VALUES
    ('2025-03-01 10:01:58', 'R00'), ('2025-03-01 10:00:00', 'R00'), ('2025-03-01 10:00:59', 'R01'),
    ('2025-03-01 10:02:58', 'R00'), ('2025-03-01 10:02:58', 'R01'), (NULL, 'R00'),
    ('infinity', 'R00'), ('-infinity', 'R02');

-- 59 seconds chain, and 60 do not. Rows with no finite time are in no cluster.
SELECT ts, rack, rasfp.temporal_cluster(ts, '60 s') OVER (ORDER BY ts) AS in_machine,
       rasfp.temporal_cluster(ts, '90 s') OVER (PARTITION BY rack ORDER BY ts) AS in_rack
FROM events ORDER BY ts, rack;

SELECT * FROM unnest((SELECT rasfp.temporal_clusters(ts, '60 s') FROM events));
SELECT rack, cardinality(rasfp.temporal_clusters(ts, '90 s')) FROM events GROUP BY rack ORDER BY rack;
SELECT rasfp.temporal_clusters(ts, '60 s') FROM events WHERE false;

-- New York's clocks skip the hour between these two, which times without a zone do not notice.
SET TimeZone = 'America/New_York';
SELECT * FROM unnest((SELECT rasfp.temporal_clusters(ts, '1 h')
                      FROM unnest('{2025-03-09 01:59, 2025-03-09 03:00}'::timestamp[]) AS ts));
SELECT ts, rasfp.temporal_cluster(ts, '1 h') OVER (ORDER BY ts)
FROM unnest('{2025-03-09 01:59, 2025-03-09 03:00}'::timestamp[]) AS ts;

SELECT rasfp.temporal_cluster(ts, '60 s') OVER (ORDER BY ts DESC) FROM events;
SELECT rasfp.temporal_cluster(ts, NULL) OVER (ORDER BY ts) FROM events;
SELECT rasfp.temporal_clusters(ts, '0') FROM events;
SELECT rasfp.temporal_clusters(ts, '-1 s') FROM events;
SELECT rasfp.temporal_clusters(ts, '100 years') FROM events;
SELECT rasfp.temporal_clusters(ts, CASE rack WHEN 'R00' THEN interval '1 s' ELSE '2 s' END) FROM events;
