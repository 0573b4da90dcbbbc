"""A log of Mira's size and telemetry of Glory's, both simulated, under the default memory limit.

Runs only with RASFP_FULL_SIZE=1, and then needs 20 GB of disk. A fraction takes that share of the
rows, and "events" or "telemetry" in RASFP_FULL_SIZE_PART only that case.
"""

import os
import subprocess
import time
from collections.abc import Iterator, Mapping

import numpy as np
from harness import FULL_SIZE, figure, seed, sql, table, target, time_and_memory
from workloads import counted, simulate_log

EVENTS = round(84_000_000 * FULL_SIZE)

# Yu et al. read 51 metrics a minute from each of Glory's 288 nodes: 14,688 features.
NODES = 288
METRICS = 51
SNAPSHOTS = round(20_000 * FULL_SIZE)
SNAPSHOTS_AT_ONCE = 10
FAULT_EVERY, FAULT_LENGTH, FAULTY_NODES, FAULTY_METRICS = 250, 30, 2, 3
MINUTE_MICROSECONDS = 60_000_000
REAL_OID = 700
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def measure(title: str, queries: Mapping[str, str]) -> dict[str, tuple[float, float]]:
    found = {}

    def rows() -> Iterator[list[str]]:
        for name, query in queries.items():
            found[name] = time_and_memory(query)
            yield [name, *map(figure, found[name])]

    table(title, ["Work", "Seconds", "MB"], rows())
    return found


def events() -> None:
    started = time.perf_counter()
    simulate_log("log", EVENTS, "duration => '5 years'")
    print(f"loaded in {time.perf_counter() - started:.0f} s")
    found = measure(
        f"{EVENTS:,} simulated events over five years",
        {
            "`train_predictor`, on four years": (
                "SELECT rasfp.train_predictor('m', 'log', until => '2029-01-01Z')"
            ),
            "`backtest`, on the fifth": (
                "CREATE TABLE scores AS SELECT * FROM rasfp.backtest('m', 'log')"
            ),
        },
    )
    print("  F1:", *(f"{method} {f1:.3f}" for method, f1 in sql("SELECT method, f1 FROM scores")))
    target("minutes for both", sum(seconds for seconds, _ in found.values()) / 60, at_most=10)
    target("peak memory, MB", max(megabytes for _, megabytes in found.values()), at_most=2048)
    sql("DROP TABLE log")


def simulated_readings() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Minutes; readings by minute, node and metric; and who is abnormal, by minute and node.

    Each metric follows its node's load. A fault lifts the first few metrics of one of the first
    few nodes.
    """
    random = np.random.default_rng(seed())
    usual = (random.uniform(20, 80, METRICS) + random.random((NODES, METRICS))).astype(np.float32)
    response = random.uniform(0, 5, METRICS).astype(np.float32)
    paces = random.uniform(0.2, 0.6, NODES)
    for first in range(0, SNAPSHOTS, SNAPSHOTS_AT_ONCE):
        minutes = np.arange(first, min(first + SNAPSHOTS_AT_ONCE, SNAPSHOTS))
        load = np.sin(minutes[:, None] * paces).astype(np.float32)
        noise = random.random((len(minutes), NODES, METRICS), np.float32)
        readings = usual + load[..., None] * response + 2 * noise
        faulty = np.arange(NODES) == (minutes // FAULT_EVERY % FAULTY_NODES)[:, None]
        abnormal = faulty & (minutes % FAULT_EVERY >= FAULT_EVERY - FAULT_LENGTH)[:, None]
        readings[..., :FAULTY_METRICS] += 15 * abnormal[..., None]
        yield minutes, readings, abnormal


def fields(values: np.ndarray, kind: str, rows: int) -> np.ndarray:
    """As COPY's binary format has them, each after its length: bytes by row."""
    packed = np.empty(values.shape, [("length", ">i4"), ("value", kind)])
    packed["length"], packed["value"] = np.dtype(kind).itemsize, values
    return packed.reshape(rows, -1).view(np.uint8)


def repeated(numbers: list[int], kind: str, rows: int) -> np.ndarray:
    return np.tile(np.array(numbers, kind).view(np.uint8), (rows, 1))


def node_rows(minutes: np.ndarray, readings: np.ndarray, abnormal: np.ndarray) -> list[np.ndarray]:
    rows = abnormal.size
    names = np.array([f"n{node:03}" for node in range(NODES)], "S4")
    return [
        repeated([3 + METRICS], ">i2", rows),
        fields(np.repeat(minutes * MINUTE_MICROSECONDS, NODES), ">i8", rows),
        fields(np.tile(names, len(minutes)), "S4", rows),
        fields(abnormal, "?", rows),
        fields(readings, ">f4", rows),
    ]


def array_rows(minutes: np.ndarray, readings: np.ndarray, abnormal: np.ndarray) -> list[np.ndarray]:
    rows, width = len(minutes), NODES * METRICS
    return [
        repeated([3], ">i2", rows),
        fields(minutes, ">i8", rows),
        fields(abnormal.any(axis=1), "?", rows),
        # The array's length in bytes, dimensions, flags, element type, size and lower bound.
        repeated([20 + 8 * width, 1, 0, REAL_OID, width, 1], ">i4", rows),
        fields(readings, ">f4", rows),
    ]


def load_telemetry() -> None:
    """The same readings twice. FREEZE spares the first reader a rewrite of every page."""
    metrics = ", ".join(f"m{metric:02} real" for metric in range(METRICS))
    definitions = {
        "nodes": (f"(ts timestamptz, location text, abnormal boolean, {metrics})", node_rows),
        "arrays": (
            "(minute bigint, abnormal boolean, readings real[]);"
            " ALTER TABLE arrays ALTER readings SET STORAGE external",
            array_rows,
        ),
    }
    for name, (definition, columns_of) in definitions.items():
        create = f"--command=CREATE UNLOGGED TABLE {name} {definition}"
        copy = f"--command=COPY {name} FROM STDIN (FORMAT binary, FREEZE)"
        with subprocess.Popen(["psql", "-Xq1", create, copy], stdin=subprocess.PIPE) as psql:
            assert psql.stdin is not None
            psql.stdin.write(COPY_HEADER)
            for part in simulated_readings():
                psql.stdin.write(np.hstack(columns_of(*part)).data)
            psql.stdin.write(COPY_TRAILER)
        if psql.returncode != 0:
            raise RuntimeError(f"could not load {name}")


def workflow_queries(name: str, options: str) -> dict[str, str]:
    half = f"timestamptz '2000-01-01Z' + interval '{SNAPSHOTS // 2} min'"
    return {
        "`rank_sensors`": f"SELECT rasfp.rank_sensors('nodes', options => '{options}')",
        "`fit_filter`, on half, for a tenth of the sensors": (
            f"SELECT rasfp.import_model('{name}', rasfp.fit_filter('nodes', feature_ratio => 0.1,"
            f" until => {half}, options => '{options}'))"
        ),
        "`apply_filter`": counted(f"rasfp.apply_filter(rasfp.model('{name}'), 'nodes')"),
        "`evaluate_filter`, three classifiers": (
            f"CREATE TABLE {name} AS"
            f" SELECT * FROM rasfp.evaluate_filter(rasfp.model('{name}'), 'nodes')"
        ),
    }


def telemetry() -> None:
    started = time.perf_counter()
    load_telemetry()
    print(f"\n{SNAPSHOTS:,} simulated snapshots, loaded in {time.perf_counter() - started:.0f} s")
    measure(
        f"An array of {NODES * METRICS:,} features",
        {
            "Reading the arrays": "SELECT sum(readings[1]) FROM arrays",
            "`pearson_rank`": "SELECT rasfp.pearson_rank(readings, abnormal) FROM arrays",
            "`info_gain_rank`": (
                "CREATE TABLE ranked AS SELECT (unnest(rasfp.info_gain_rank(readings, abnormal))).*"
                " FROM arrays"
            ),
            "`kd_select`, an hour at a time": (
                "CREATE TABLE kept AS SELECT unnest(rasfp.kd_select(minute, readings, 30, 0.1))"
                " AS minute FROM arrays GROUP BY arrays.minute / 60"
            ),
        },
    )
    planted = min(FAULTY_NODES, SNAPSHOTS // FAULT_EVERY) * FAULTY_METRICS
    [(found,)] = sql(
        "SELECT count(*)"
        f" FROM (SELECT feature - 1 AS f FROM ranked ORDER BY score DESC LIMIT {planted})"
        f" AS best WHERE f / {METRICS} < {FAULTY_NODES} AND mod(f, {METRICS}) < {FAULTY_METRICS}"
    )
    [(kept,)] = sql("SELECT count(*) FROM kept")
    print(f"  {found} of the best {planted} features are planted ones; {kept:,} snapshots are kept")
    for name, title, options in (
        ("by_node", f"{NODES} nodes of {METRICS} sensors", "{}"),
        ("by_machine", "The same table, as snapshots of the whole machine", '{"per": "machine"}'),
    ):
        measure(title, workflow_queries(name, options))
        [scores] = sql(
            f"SELECT space_savings, diagnosis_accuracy, f_measure, raw_f_measure FROM {name}"
            " WHERE classifier = 'logistic'"
        )
        print("  saves {:.1%}; diagnosis {:.3f}; logistic F {:.3f} ({:.3f} raw)".format(*scores))


if __name__ == "__main__":
    if not FULL_SIZE:
        print("skipped: set RASFP_FULL_SIZE=1")
    for case in events, telemetry:
        if FULL_SIZE and os.environ.get("RASFP_FULL_SIZE_PART", "") in case.__name__:
            case()
