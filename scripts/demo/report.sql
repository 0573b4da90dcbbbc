\echo
\echo '== A report on all of that SIMULATED data'
\echo 'rasfp.report(''events'', ''nodes'', predictor => ''demo'', detector => ''nodes'')'
SELECT rasfp.report('events', 'nodes', predictor => 'demo', detector => 'nodes',
                    title => 'A simulated machine',
                    note => 'All of this data is simulated, so its scores say nothing about a real machine.')
\g (format=unaligned tuples_only) :report
