SELECT plan(38);

SELECT is(rasfp.hostlist(names::text[]), folded, names)
FROM (VALUES ('{cn003,cn001,cn002,cn009,login1,cn002}', 'cn[001-003,009],login1'),
             ('{n9,n10,n11}', 'n[9-11]'), ('{n099,n100}', 'n[099-100]'), ('{n9,n010}', 'n[9,010]'),
             ('{n1,n01,n}', 'n,n[1,01]'), ('{r1n1,r1n2,r2n1}', 'r1n[1-2],r2n1'),
             ('{b-ib,a1-ib,NULL,""}', 'a1-ib,b-ib'), ('{7,8}', '[7-8]'), ('{}', '')) AS cases (names, folded);
SELECT is(rasfp.hostlist(array_agg('n' || i)), 'n[1-65536,65537-70000]', 'no range is longer than Slurm takes')
FROM generate_series(1, 70000) AS i;
SELECT throws_like($$SELECT rasfp.hostlist('{"a,b"}')$$, '%cannot hold the name "a,b"');

SELECT is(ARRAY(SELECT rasfp.expand_hostlist(list)), names::text[], list)
FROM (VALUES ('cn[08-10,3],login', '{cn08,cn09,cn10,cn3,login}'), ('n[9-10]', '{n9,n10}'),
             ('r[1-2]n[0-1]-ib', '{r1n0-ib,r1n1-ib,r2n0-ib,r2n1-ib}'), (E' a, b\nc,,', '{a,b,c}'),
             ('', '{}')) AS cases (list, names);
SELECT throws_ok(format('SELECT rasfp.expand_hostlist(%L)', list), '22P02', NULL, left(list, 20))
FROM unnest(ARRAY['n[1-2', 'n1]', 'n[]', 'n[3-1]', 'n[a]', 'n[[1]]', 'n[1,]', 'n[1234567890123456789]',
                  repeat('[1]', 17), repeat('n', 1001)]) AS list;
SELECT throws_like($$SELECT rasfp.expand_hostlist('n[1-99999]x[1-99999]')$$,
                   '%has 9999800001 names, more than the limit of 1000000');
SELECT throws_ok($$SELECT rasfp.expand_hostlist('a,n[1-3]', max_hosts => 3)$$, '54000');

SELECT setseed(0.5) \gset
CREATE TABLE names AS
SELECT i % 200 AS trial, (ARRAY['n', 'n0', 'gpu-', 'r1n', '', 'é'])[1 + floor(random() * 6)]
       || lpad(floor(random() ^ 2 * 120)::text, (ARRAY[1, 2, 3, 3, 21])[1 + floor(random() * 5)], '0')
       || (ARRAY['', '', '', 'a'])[1 + floor(random() * 4)] AS name
FROM generate_series(1, 40000) AS i;
SELECT bag_eq($$SELECT trial, rasfp.expand_hostlist(rasfp.hostlist(array_agg(name))) FROM names GROUP BY trial$$,
              'SELECT DISTINCT trial, name FROM names', 'expanding undoes folding');
SELECT bag_eq('SELECT rasfp.hostlist(array_agg(name ORDER BY random())) FROM names GROUP BY trial',
              'SELECT rasfp.hostlist(array_agg(DISTINCT name)) FROM names GROUP BY trial',
              'order and repeats make no difference');

SELECT results_eq(
    $$SELECT rasfp.host_location(host, '{"r1/c1": "cn[01-16]", "r2": "cn17,gpu.a"}')
      FROM unnest('{cn16,CN17.example.org,gpu.a,gpu.b,cn18,NULL}'::text[]) AS host$$,
    ARRAY['r1/c1//cn16', 'r2///cn17', 'r2///gpu.a', 'gpu.b', 'cn18', NULL], 'hosts take their places');
SELECT throws_like(format($$SELECT rasfp.host_location('a', %L)$$, places), fault, places)
FROM (VALUES ('{"r1": "n[1-2]", "r2": "n2"}', '%two places: "r1///n2" and "r2///n2"'),
             ('["a"]', 'places must be%'), ('{"r1": ["a"]}', 'places must be%'),
             ('{"a/b/c/d": "a"}', 'invalid place%'), ('{"a/": "a"}', 'invalid place%'),
             ('{"a": "n[1-999999]x[1-2]"}', '%more than the limit%')) AS cases (places, fault);
SELECT is(ARRAY(SELECT rasfp.scope('r1/c2//n4', per) FROM unnest('{rack,midplane,board,node}'::text[]) AS per),
          '{r1,r1/c2,r1/c2//n4,r1/c2//n4}', 'an empty part is a level that the place lacks');
