\echo
\echo '== Filtering SIMULATED telemetry'
\echo 'Its faults were planted, so these scores say nothing about a real machine.'
\echo
CREATE TABLE telemetry AS SELECT * FROM rasfp.simulate_telemetry();

\pset title 'The telemetry'
SELECT count(*) AS rows, count(DISTINCT location) AS nodes,
       (SELECT count(*) FROM rasfp.sensors('telemetry')) AS sensors,
       count(*) FILTER (WHERE abnormal) AS abnormal
FROM telemetry;

\pset title 'rasfp.rank_sensors(''telemetry'')'
SELECT sensor, round(score::numeric, 4) AS bits,
       EXISTS (SELECT FROM telemetry WHERE sensor = ANY (culprits)) AS has_planted_faults
FROM rasfp.rank_sensors('telemetry') LIMIT 9;

\pset title 'rasfp.evaluate_filter(rasfp.fit_filter(''telemetry'', ...)): the week that each has not seen'
SELECT instances, round(100 * space_savings::numeric, 1) AS "saved %",
       round(diagnosis_accuracy::numeric, 2) AS diagnosis,
       round(f_measure::numeric, 2) AS f_measure, round(raw_f_measure::numeric, 2) AS unfiltered
FROM unnest('{joint,statistic,kd_tree,random}'::text[]) AS instances,
     rasfp.evaluate_filter(rasfp.fit_filter('telemetry', instances => instances, until => '2025-01-08Z'),
                           'telemetry', 'svm');

\pset title 'rasfp.search_filter(''telemetry'', max_loss => 0.02): the largest saving that loses no more'
SELECT period, features, instances, round(100 * space_savings::numeric, 1) AS "saved %",
       round(diagnosis_accuracy::numeric, 2) AS diagnosis,
       round(f_measure::numeric, 2) AS f_measure, round(raw_f_measure::numeric, 2) AS unfiltered
FROM rasfp.search_filter('telemetry', max_loss => 0.02);
\pset title
