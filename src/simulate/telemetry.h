/* Simulated nodes whose fans, temperatures, power and voltages follow their load and the room. */
#ifndef RASFP_SIMULATE_TELEMETRY_H
#define RASFP_SIMULATE_TELEMETRY_H

/* In the order of simulate_telemetry's columns. */
typedef enum SimulatedSensor {
    INLET_TEMP,
    CPU0_TEMP,
    CPU1_TEMP,
    GPU0_CORE_TEMP,
    GPU1_CORE_TEMP,
    GPU0_MEM_TEMP,
    GPU1_MEM_TEMP,
    DIMM_TEMP,
    DISK_TEMP,
    FAN0,
    FAN1,
    FAN2,
    FAN3,
    CPU0_POWER,
    CPU1_POWER,
    GPU0_POWER,
    GPU1_POWER,
    TOTAL_POWER,
    CORE_VOLTAGE,
    PSU_VOLTAGE,
    INPUT_VOLTAGE,
    SIMULATED_SENSORS,
} SimulatedSensor;

extern const char *const SIMULATED_SENSOR_NAMES[];

#define MAX_CULPRITS 2

typedef struct FaultKind {
    const char *name;
    int culprit_count;
    SimulatedSensor culprits[MAX_CULPRITS];
    double effects[MAX_CULPRITS]; /* at full strength, in the sensor's unit */
} FaultKind;

typedef struct FleetSettings {
    int nodes;
    int64 duration;
    int64 step;
    int64 healthy; /* no fault shows before this */
    int64 faults;
    uint64 seed;
} FleetSettings;

typedef struct SimulatedRow {
    int64 time; /* from the start */
    int node;
    double readings[SIMULATED_SENSORS];
    const FaultKind *fault; /* or NULL */
    bool abnormal;          /* false while the fault is only building up */
} SimulatedRow;

typedef struct Fleet Fleet;

Fleet *fleet_create(const FleetSettings *settings);

/* By time, then node. False at the end. */
bool fleet_next(Fleet *fleet, SimulatedRow *row);

#endif
