#!/usr/bin/env bash
# The views of docs/site-tables.md, on rows like those that each tool writes.
set -euo pipefail
. test/include/tap.sh

page_sql docs/site-tables.md | sql >/dev/null
sql <<'END'
INSERT INTO mc_event VALUES ('a', '2025-01-01 02:00:00 +0100', 3, 'Corrected', 'read error', 'DIMM_A1'),
                            ('a', '2025-01-01 03:00:00 +0100', 2, 'Uncorrected', '', 'DIMM_A1');
INSERT INTO aer_event VALUES ('b', '2025-01-01 04:00:00 +0000', '0000:3b:00.0', 'Uncorrected (Non-Fatal)', 'Completion Timeout'),
                             ('b', '2025-01-01 05:00:00 +0000', '0000:3b:00.0', 'Uncorrected (Fatal)', 'Surprise Down');
INSERT INTO event_table VALUES ('', 0, 0, 'Cluster Registered TRES', 0),
    ('a', 1000, 2000, 'Not responding', 2049), ('a', 2000, 3000, 'bad DIMM', 513), ('a', 9000, 0, 'Kill task failed', 515),
    ('b', 1000, 2000, 'Maintenance', 514), ('c', 1000, 0, 'Powered down', 4098), ('d', 1000, 2000, 'firmware', 32769);
INSERT INTO ipmi_sensor VALUES ('2025-01-01', 'asker', 'cn1', 'inlet', 'degrees_c', 21), ('2025-01-01', 'cn2', NULL, 'inlet', 'degrees_c', 23),
                               ('2025-01-01', 'cn2', NULL, 'led', NULL, 0);
INSERT INTO temp VALUES ('2025-01-01', '{"host": "cn1", "sensor": "core0"}', '{"temp": 50.5, "note": "a"}');
INSERT INTO prometheus VALUES ('2025-01-01 00:00', 'cn1', '0', 60, 3e9), ('2025-01-01 00:01', 'cn1', '0', 2147483634, 9223372036854775794),
                              ('2025-01-01 00:02', 'cn1', '0', 140737488355330, NULL);
END

sensors() {
    sql -R ' ' -c "SELECT sensor, readings, min, max FROM rasfp.sensors('$1')"
}

check "rasdaemon's failures" "a|02:00:00|2|DIMM_A1 b|05:00:00|1|Surprise Down on 0000:3b:00.0" \
    "$(sql -R ' ' -c "SELECT scope, started::time, events, first_message FROM rasfp.incidents('rasdaemon_events', per => 'node')")"
check "and its severities are all known" 0 \
    "$(sql -c "SELECT number FROM rasfp.check_events('rasdaemon_events') WHERE item = 'unknown severities'")"
check "Slurm's failures" "a|Not responding a|Kill task failed" "$(sql -R ' ' -c "
    SELECT scope, first_message FROM rasfp.incidents('node_failures', per => 'node', maintenance => 'node_maintenance')")"
check "Slurm's maintenance" "b|f c|t d|f" "$(sql -R ' ' -c 'SELECT node, ended IS NULL FROM node_maintenance ORDER BY node')"
check "Telegraf's tags in columns" "inlet|2|21|23" "$(sensors ipmi_readings)"
check "Telegraf's tags in jsonb" "core0.temp|1|50.5|50.5" "$(sensors temp_readings)"
check "DCGM's blanks" "gpu0.dev_gpu_temp|1|60|60 gpu0.dev_total_energy_consumption|1|3000000000|3000000000" "$(sensors dcgm_readings)"
finish
