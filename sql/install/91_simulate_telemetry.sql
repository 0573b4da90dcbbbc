
CREATE FUNCTION rasfp.simulate_telemetry(
    nodes integer DEFAULT 8, seed bigint DEFAULT 0,
    start timestamptz DEFAULT '2025-01-01 00:00+00', duration interval DEFAULT '14 days',
    step interval DEFAULT '1 min', faults integer DEFAULT NULL, healthy interval DEFAULT '0')
RETURNS TABLE (ts timestamptz, location text,
               inlet_temp real, cpu0_temp real, cpu1_temp real,
               gpu0_core_temp real, gpu1_core_temp real, gpu0_mem_temp real, gpu1_mem_temp real,
               dimm_temp real, disk_temp real, fan0 real, fan1 real, fan2 real, fan3 real,
               cpu0_power real, cpu1_power real, gpu0_power real, gpu1_power real, total_power real,
               core_voltage real, psu_voltage real, input_voltage real,
               abnormal boolean, fault text, culprits text[])
LANGUAGE c IMMUTABLE PARALLEL SAFE ROWS 160000 AS 'MODULE_PATHNAME', 'rasfp_simulate_telemetry';
COMMENT ON FUNCTION rasfp.simulate_telemetry IS
    'Seeded, simulated sensors of a fleet; a planted "fault" builds up before it is "abnormal"';
