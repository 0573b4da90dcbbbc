"""Each workflow's time and peak memory on a simulated input, and on ten times as many rows."""

from collections.abc import Mapping

from harness import figure, sql, table, target, time_and_memory
from workloads import EVENT_CALLS, TELEMETRY_CALLS, counted, simulate_fleet, simulate_log

EVENTS = 300_000
NODES = 8
SNAPSHOTS_A_NODE = 8_640
DEFAULT_MEMORY_LIMIT_MB = 1024

# Between these sizes n log n grows 12 times, and the larger input has left the processor's cache.
MOST_GROWTH = 15

Costs = dict[str, tuple[float, float]]


def costs(calls: Mapping[str, str], relation: str) -> Costs:
    return {name: time_and_memory(counted(call, relation)) for name, call in calls.items()}


def event_costs(times: int) -> Costs:
    simulate_log("log", times * EVENTS)
    return costs(EVENT_CALLS, "log")


def telemetry_costs(times: int) -> Costs:
    fleet = f"fleet_{times}"
    simulate_fleet(fleet, times * NODES, times * NODES * SNAPSHOTS_A_NODE)
    found = costs(TELEMETRY_CALLS, fleet)
    sql(f"ALTER TABLE {fleet} SET LOGGED; SELECT rasfp.add_retention_policy('{fleet}', '1 day')")
    found["run_retention"] = time_and_memory(f"CALL rasfp.run_retention('{fleet}')")
    found["restore_rows"] = time_and_memory(f"SELECT rasfp.restore_rows('{fleet}')")
    return found


def compare(title: str, once: Costs, tenfold: Costs) -> None:
    table(
        title,
        ["Call", "Seconds", "Seconds, 10 times the rows", "MB", "MB, 10 times the rows"],
        (
            [
                f"`{name}`",
                *(figure(size[name][part]) for part in (0, 1) for size in (once, tenfold)),
            ]
            for name in once
        ),
    )
    growth, name = max((tenfold[name][0] / once[name][0], name) for name in once)
    target(f"the most that a time grows ({name})", growth, at_most=MOST_GROWTH)
    peak, name = max((megabytes, name) for name, (_, megabytes) in tenfold.items())
    target(f"the most memory, MB ({name})", peak, at_most=DEFAULT_MEMORY_LIMIT_MB)


if __name__ == "__main__":
    compare(f"{EVENTS:,} simulated events", event_costs(1), event_costs(10))
    compare(
        f"{NODES * SNAPSHOTS_A_NODE:,} simulated rows of 21 sensors, from {NODES} nodes",
        telemetry_costs(1),
        telemetry_costs(10),
    )
