SELECT no_plan();

CREATE TABLE fleet AS SELECT * FROM rasfp.simulate_telemetry(5, duration => '6 days', faults => 10, healthy => '2 days');
CREATE TABLE healthy AS SELECT * FROM rasfp.simulate_telemetry(5, duration => '6 days', faults => 0);
CREATE FUNCTION digest(seed bigint) RETURNS text
RETURN (SELECT md5(string_agg(t::text, '')) FROM rasfp.simulate_telemetry(2, seed, duration => '3 h') AS t);

SELECT is(count(DISTINCT (ts, location)), 5 * 6 * 1440::bigint, 'a row for each node and minute') FROM fleet;
SELECT is(digest(1), digest(1), 'a seed repeats');
SELECT isnt(digest(1), digest(2), 'another differs');
SELECT ok(corr(fan0, fan1) > 0.95 AND corr(cpu0_temp, cpu0_power) > 0.9 AND abs(corr(input_voltage, fan0)) < 0.3, 'sensors move together') FROM healthy;
SELECT ok(min(ts) >= '2025-01-03Z', 'the healthy period has no fault') FROM fleet WHERE fault IS NOT NULL;
SELECT is(count(*), 10::bigint, 'each fault begins after a precursor of 15 minutes or more')
FROM (SELECT abnormal AND NOT lag(abnormal) OVER w AND lag(fault, 15) OVER w = fault AS begins
      FROM fleet WINDOW w AS (PARTITION BY location ORDER BY ts)) AS marked WHERE begins;
SELECT set_eq($$
    SELECT ts, location, key FROM fleet JOIN healthy USING (ts, location), jsonb_each(to_jsonb(fleet) - '{abnormal,fault,culprits}'::text[])
    WHERE fleet.abnormal AND value <> to_jsonb(healthy) -> key$$,
    'SELECT ts, location, unnest(culprits) FROM fleet WHERE abnormal', 'a fault changes its culprits and no other sensor');
SELECT is_empty('SELECT * FROM fleet WHERE fault IS NULL EXCEPT TABLE healthy', 'and no other row');
SELECT is(count(*), 3::bigint, 'a huge fleet streams') FROM (SELECT rasfp.simulate_telemetry(100000, duration => '9 years') LIMIT 3) AS head;
SELECT throws_like('SELECT rasfp.simulate_telemetry(0)', 'nodes must be%', 'no nodes');
SELECT throws_like('SELECT rasfp.simulate_telemetry(faults => 100000)', 'faults must be%', 'more faults than fit');
SELECT throws_like($$SELECT rasfp.simulate_telemetry(step => '0')$$, 'step must be%', 'no step');
SELECT * FROM finish();
