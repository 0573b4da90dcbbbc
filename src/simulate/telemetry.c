#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "datatype/timestamp.h"

#include "base/memory.h"
#include "simulate/telemetry.h"

/* All in minutes. */
#define MEAN_JOB 90.0
#define THERMAL_LAG 3.0
#define ROOM_MEMORY 240.0
#define MIN_PRECURSOR 15
#define MAX_PRECURSOR 30
#define MIN_FAULT 30
#define MAX_FAULT 90

/* The strength that a precursor has reached when its fault begins. */
#define PRECURSOR_STRENGTH 0.7

const char *const SIMULATED_SENSOR_NAMES[] = {
    "inlet_temp",    "cpu0_temp",     "cpu1_temp",   "gpu0_core_temp", "gpu1_core_temp",
    "gpu0_mem_temp", "gpu1_mem_temp", "dimm_temp",   "disk_temp",      "fan0",
    "fan1",          "fan2",          "fan3",        "cpu0_power",     "cpu1_power",
    "gpu0_power",    "gpu1_power",    "total_power", "core_voltage",   "psu_voltage",
    "input_voltage"};

static const double NOISE[SIMULATED_SENSORS] = {
    0.1, 0.5, 0.5, 0.5, 0.5, 0.4, 0.4, 0.3, 0.2, 40, 40, 40, 40, 2, 2, 4, 4, 5, 0.002, 0.01, 0.5};

static const FaultKind FAULT_KINDS[] = {
    {"cpu overheats", 1, {CPU0_TEMP}, {28}},
    {"fan fails", 1, {FAN2}, {-3200}},
    {"gpu overheats", 2, {GPU1_CORE_TEMP, GPU1_MEM_TEMP}, {26, 22}},
    {"supply sags", 1, {PSU_VOLTAGE}, {-0.7}},
    {"fans race", 2, {FAN0, FAN1}, {3500, 3500}},
};

typedef struct SimulatedNode {
    double bias[SIMULATED_SENSORS];
    double job_end;
    double load[2]; /* of the processors and of the accelerators, from 0 to 1 */
    double heat[2]; /* trails the load */
    const FaultKind *fault;
    double first_sign, onset, repair;
} SimulatedNode;

struct Fleet {
    FleetSettings settings;
    pg_prng_state random;
    pg_prng_state fault_random; /* apart, so that faults change nothing but their own readings */
    SimulatedNode *nodes;
    int64 time;
    int node;
    double room, mains; /* wander about 0, for all nodes alike */
    int64 planted;
    double next_fault;
};

static double minutes(int64 time)
{
    return (double)time / USECS_PER_MINUTE;
}

static double between(pg_prng_state *random, double low, double high)
{
    return low + (high - low) * pg_prng_double(random);
}

/* Nearly normal, with variance 1: the sum of four uniform numbers. */
static double noise(pg_prng_state *random)
{
    uint64 bits = pg_prng_uint64(random);
    double sum =
        (double)((bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48));

    return (sum / 0xFFFF - 2) * sqrt(3);
}

/* Each fault has an equal share of the time, and starts anywhere in it. */
static void schedule_fault(Fleet *fleet)
{
    const FleetSettings *settings = &fleet->settings;
    double span =
        Max(minutes(settings->duration - settings->healthy) - MAX_PRECURSOR - MIN_FAULT, 0);
    double position = (double)fleet->planted + pg_prng_double(&fleet->fault_random);

    fleet->next_fault =
        fleet->planted < settings->faults
            ? minutes(settings->healthy) + span * position / (double)settings->faults
            : INFINITY;
}

/* It goes to a healthy node, and is left out if there is none. */
static void plant_fault(Fleet *fleet)
{
    int nodes = fleet->settings.nodes;
    int first = (int)pg_prng_uint64_range(&fleet->fault_random, 0, nodes - 1);

    for (int i = 0; i < nodes; i++) {
        SimulatedNode *node = &fleet->nodes[(first + i) % nodes];
        if (node->repair > fleet->next_fault)
            continue;
        node->fault = &FAULT_KINDS[fleet->planted % lengthof(FAULT_KINDS)];
        node->first_sign = fleet->next_fault;
        node->onset =
            node->first_sign + between(&fleet->fault_random, MIN_PRECURSOR, MAX_PRECURSOR);
        node->repair = node->onset + between(&fleet->fault_random, MIN_FAULT, MAX_FAULT);
        break;
    }
    fleet->planted++;
    schedule_fault(fleet);
}

Fleet *fleet_create(const FleetSettings *settings)
{
    Fleet *fleet = palloc0(sizeof(Fleet));

    fleet->settings = *settings;
    pg_prng_seed(&fleet->random, settings->seed);
    pg_prng_seed(&fleet->fault_random, ~settings->seed);
    fleet->nodes = budget_array(SimulatedNode, settings->nodes, "simulated nodes");
    for (int node = 0; node < settings->nodes; node++)
        for (int i = 0; i < SIMULATED_SENSORS; i++)
            fleet->nodes[node].bias[i] = 2 * NOISE[i] * noise(&fleet->random);
    schedule_fault(fleet);
    return fleet;
}

static void advance_room(Fleet *fleet)
{
    double kept = exp(-minutes(fleet->settings.step) / ROOM_MEMORY), fresh = sqrt(1 - kept * kept);

    fleet->room = kept * fleet->room + fresh * noise(&fleet->random);
    fleet->mains = kept * fleet->mains + fresh * noise(&fleet->random);
    while (fleet->next_fault <= minutes(fleet->time))
        plant_fault(fleet);
}

static void advance_load(Fleet *fleet, SimulatedNode *node)
{
    double follows = fleet->time == 0 ? 1 : 1 - exp(-minutes(fleet->settings.step) / THERMAL_LAG);

    if (node->job_end <= minutes(fleet->time)) {
        node->job_end = minutes(fleet->time) - MEAN_JOB * log(1 - pg_prng_double(&fleet->random));
        node->load[0] = pg_prng_double(&fleet->random) < 0.2 ? 0 : between(&fleet->random, 0.3, 1);
        node->load[1] = node->load[0] * pg_prng_double(&fleet->random);
    }
    for (int i = 0; i < 2; i++)
        node->heat[i] += follows * (node->load[i] - node->heat[i]);
}

static void healthy_readings(const Fleet *fleet, const SimulatedNode *node, double *r)
{
    double cpu = node->heat[0], gpu = node->heat[1];
    double inlet = 22 + sin(2 * M_PI * (double)fleet->time / USECS_PER_DAY) + 0.4 * fleet->room;

    r[INLET_TEMP] = inlet;
    r[CPU0_TEMP] = r[CPU1_TEMP] = inlet + 16 + 26 * cpu;
    r[GPU0_CORE_TEMP] = r[GPU1_CORE_TEMP] = inlet + 12 + 34 * gpu;
    r[GPU0_MEM_TEMP] = r[GPU1_MEM_TEMP] = inlet + 10 + 28 * gpu;
    r[DIMM_TEMP] = inlet + 8 + 9 * cpu;
    r[DISK_TEMP] = inlet + 7 + 2 * cpu;
    r[FAN0] = r[FAN1] = 5000 + 2000 * cpu + 600 * gpu + 80 * (inlet - 22);
    r[FAN2] = r[FAN3] = 5200 + 900 * cpu + 2000 * gpu + 80 * (inlet - 22);
    r[CPU0_POWER] = r[CPU1_POWER] = 120 + 160 * cpu;
    r[GPU0_POWER] = r[GPU1_POWER] = 110 + 290 * gpu;
    r[TOTAL_POWER] = 150 + 2 * r[CPU0_POWER] + 2 * r[GPU0_POWER];
    r[CORE_VOLTAGE] = 0.85 + 0.2 * cpu;
    r[PSU_VOLTAGE] = 12.25 - 0.0001 * r[TOTAL_POWER];
    r[INPUT_VOLTAGE] = 230 + 1.5 * fleet->mains;
}

bool fleet_next(Fleet *fleet, SimulatedRow *row)
{
    if (fleet->time >= fleet->settings.duration)
        return false;
    if (fleet->node == 0)
        advance_room(fleet);

    SimulatedNode *node = &fleet->nodes[fleet->node];
    double now = minutes(fleet->time);

    advance_load(fleet, node);
    *row = (SimulatedRow){.time = fleet->time, .node = fleet->node};
    healthy_readings(fleet, node, row->readings);
    for (int i = 0; i < SIMULATED_SENSORS; i++)
        row->readings[i] += node->bias[i] + NOISE[i] * noise(&fleet->random);
    if (now < node->repair) {
        row->fault = node->fault;
        row->abnormal = now >= node->onset;

        double strength = row->abnormal ? 1
                                        : PRECURSOR_STRENGTH * (now - node->first_sign) /
                                              (node->onset - node->first_sign);
        for (int i = 0; i < node->fault->culprit_count; i++)
            row->readings[node->fault->culprits[i]] += strength * node->fault->effects[i];
    }
    if (++fleet->node == fleet->settings.nodes) {
        fleet->node = 0;
        fleet->time += fleet->settings.step;
    }
    return true;
}
