"""Each workflow on each shape of relation, beside reading its rows, under the default work_mem."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from harness import figure, race, sql, table
from workloads import EVENT_CALLS, TELEMETRY_CALLS, counted, simulate_fleet, simulate_log, store

EVENTS = 300_000
SNAPSHOTS = 70_000
SMALL = 3_000
PARTITIONS = 24
WIDE_COPIES = 20

# A predictor's time goes by its scopes, not by the relation: prediction.py measures that.
MODELLED_ELSEWHERE = ("rack", "node")


class Shape(NamedTuple):
    relation: str
    last_column: str
    per: str = "machine"


def rearranged(source: str, last_column: str, columns: list[str]) -> dict[str, Shape]:
    """The same rows, stored in other ways."""
    store(f"{source}_shuffled", f"SELECT * FROM {source} ORDER BY random()")
    sql(f"""CREATE VIEW {source}_view AS
            SELECT ts AT TIME ZONE 'UTC' AS time, location::varchar AS host, {", ".join(columns)}
            FROM {source} WHERE location <> 'login1'""")
    sql(f"CREATE TABLE {source}_parts (LIKE {source}) PARTITION BY HASH (location)")
    for part in range(PARTITIONS):
        sql(f"""CREATE UNLOGGED TABLE {source}_{part} PARTITION OF {source}_parts
                FOR VALUES WITH (MODULUS {PARTITIONS}, REMAINDER {part})""")
    sql(f"INSERT INTO {source}_parts TABLE {source}")
    sql(f"VACUUM ANALYZE {source}_parts")
    return {
        "Sorted": Shape(source, last_column),
        "Shuffled": Shape(f"{source}_shuffled", last_column),
        "View": Shape(f"{source}_view", last_column),
        f"{PARTITIONS} partitions": Shape(f"{source}_parts", last_column),
    }


def milliseconds(calls: Mapping[str, str], shape: Shape) -> dict[str, float]:
    read = f"SELECT count({shape.last_column}) FROM {shape.relation}"
    seconds = race({"Reading the rows": partial(sql, read)}, rounds=2)
    for name, call in calls.items():
        if shape.per in MODELLED_ELSEWHERE and "'p'" in call:
            continue
        seconds |= race({f"`{name}`": partial(sql, counted(call, shape.relation, shape.per))}, 1)
    return {name: 1000 * taken for name, taken in seconds.items()}


def matrix(title: str, calls: Mapping[str, str], shapes: Mapping[str, Shape]) -> None:
    def rows() -> Iterator[list[str]]:
        columns = [milliseconds(calls, shape) for shape in shapes.values()]
        for name in columns[0]:
            yield [name, *(figure(column[name]) if name in column else "" for column in columns)]

    table(f"{title}, in ms", ["Call", *shapes], rows())


def events() -> None:
    simulate_log("log", EVENTS)
    simulate_log("small_log", SMALL, "incidents => 40")
    shapes = rearranged("log", "message", ["severity", "component", "category", "message"]) | {
        "Per rack": Shape("log", "message", "rack"),
        "Per node": Shape("log", "message", "node"),
        f"{SMALL:,} rows": Shape("small_log", "message"),
    }
    matrix(f"{EVENTS:,} simulated events", EVENT_CALLS, shapes)


def telemetry() -> None:
    simulate_fleet("fleet", 8, SNAPSHOTS)
    simulate_fleet("one_node", 1, SNAPSHOTS)
    simulate_fleet("many_nodes", 400, SNAPSHOTS)
    simulate_fleet("small_fleet", 2, SMALL)
    sensors = [name for (name,) in sql("SELECT sensor FROM rasfp.sensors('small_fleet')")]
    pairs = ", ".join(f"('{name}', {name}::real)" for name in sensors)
    store(
        "long_fleet",
        "SELECT ts, location, abnormal, sensor, value"
        f" FROM fleet, LATERAL (VALUES {pairs}) AS readings (sensor, value)",
    )
    simulate_fleet("wide_fleet", 2, SNAPSHOTS // WIDE_COPIES)
    copies = ", ".join(
        f"({name} * (1 + random() / 100))::real AS {name}_{copy}"
        for copy in range(WIDE_COPIES)
        for name in sensors
    )
    store("widened", f"SELECT ts, location, {copies}, abnormal FROM wide_fleet")
    shapes = rearranged("fleet", "abnormal", [*sensors, "abnormal"]) | {
        "Long": Shape("long_fleet", "value"),
        f"{WIDE_COPIES * len(sensors)} sensors": Shape("widened", "abnormal"),
        "1 node": Shape("one_node", "abnormal"),
        "400 nodes": Shape("many_nodes", "abnormal"),
        f"{SMALL:,} rows": Shape("small_fleet", "abnormal"),
    }
    title = f"{SNAPSHOTS * len(sensors):,} simulated readings, of {len(sensors)} sensors on 8 nodes"
    matrix(title, TELEMETRY_CALLS, shapes)


if __name__ == "__main__":
    sql("SET client_min_messages = error")
    events()
    telemetry()
