"""Retention on real data: archive size beside Parquet, packing speed, and reads of the history."""

import io
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import connection, figure, race, real_data, report, sql, table, target

TOLERANCE = 0.01
SQL_TYPES = {"float32": "real", "float64": "float8", "int64": "bigint", "bool": "boolean"}


@dataclass
class Sample:
    name: str
    rows: pd.DataFrame  # ts, node, then the rest

    @property
    def sensors(self) -> list[str]:
        return [name for name in self.rows if self.rows[name].dtype.kind == "f"]


@dataclass
class Packed:
    table_bytes: int
    archive_bytes: int
    seconds: float


def read(name: str, time_column: str | None, node: str | None = None) -> pd.DataFrame | None:
    if (path := real_data(name)) is None:
        return None
    rows = pd.read_csv(path, float_precision="round_trip")
    if time_column is None:
        times = pd.Series(pd.date_range("2020-01-01", periods=len(rows), freq="min", tz="UTC"))
    else:
        times = pd.to_datetime(rows.pop(time_column), utc=True, format="ISO8601")
    rows = pd.concat([times.rename("ts"), rows.rename(columns={"location": "node"})], axis=1)
    return rows if node is None else rows.copy().assign(node=node)


def joined(name: str, parts: list[pd.DataFrame | None]) -> Iterator[Sample]:
    if found := [part for part in parts if part is not None]:
        yield Sample(name, pd.concat(found).sort_values("ts", kind="stable"))


def samples() -> Iterator[Sample]:
    if (rows := read("quanah/quanah_2020-04-24_3days.csv.gz", "ts")) is not None:
        rows = rows.astype(dict.fromkeys(rows.columns[2:], "float32"))
        yield Sample("quanah", rows)
        long = rows.melt(["ts", "node"], var_name="sensor").dropna()
        yield Sample("quanah, long", long.sort_values("ts", kind="stable"))
    nodes = ("10", "104", "322", "355", "949")
    yield from joined("m100", [read(f"m100/ipmi_node{n}.csv.gz", "timestamp", n) for n in nodes])
    machines = ("1-2", "1-3", "1-4", "1-5", "1-8", "2-3", "2-4", "2-5", "3-2", "3-5", "3-10")
    yield from joined("smd", [read(f"smd/machine-{m}_train.csv.gz", None, m) for m in machines])
    if (rows := read("davide/hpc.csv.gz", "timestamp", "davide")) is not None:
        yield Sample("davide", rows.drop(columns="anomaly"))
    yield from joined("lanl events", [read("lanl/events.csv.gz", "ts")])


def parquet_bytes(rows: pd.DataFrame) -> int:
    """With zstd 9, in the better of two orders."""
    sizes = []
    for order in (["ts"], [name for name in ("sensor", "node", "ts") if name in rows]):
        file = io.BytesIO()
        table = pa.Table.from_pandas(rows.sort_values(order, kind="stable"), preserve_index=False)
        pq.write_table(table, file, compression="zstd", compression_level=9)
        sizes.append(file.tell())
    return min(sizes)


def quantised(sample: Sample) -> pd.DataFrame:
    """As whole numbers of a step that keeps the same bound."""

    def snap(readings: pd.Series) -> pd.Series:
        step = 2 * TOLERANCE * (readings.quantile(0.99) - readings.quantile(0.01))
        return (readings / step).round().astype("Int32") if step > 0 else readings

    if "sensor" in sample.rows:
        return sample.rows.assign(value=sample.rows.groupby("sensor")["value"].transform(snap))
    return sample.rows.assign(**{name: snap(sample.rows[name]) for name in sample.sensors})


def load(sample: Sample) -> None:
    types = {name: SQL_TYPES.get(str(kind), "text") for name, kind in sample.rows.dtypes.items()}
    columns = ", ".join(
        f'"{name}" {kind}' for name, kind in (types | {"ts": "timestamptz"}).items()
    )
    sql(f"DROP TABLE IF EXISTS original; CREATE UNLOGGED TABLE original ({columns})")
    with connection().cursor().copy("COPY original FROM STDIN (FORMAT csv)") as copy:
        copy.write(sample.rows.to_csv(index=False, header=False))


def pack(tolerance: float) -> Packed:
    """Archives all of a copy of the original, named t."""
    sql("CREATE TABLE t AS TABLE original")
    sql("VACUUM t")
    sql("SELECT rasfp.add_retention_policy('t', '1 day', %s)", tolerance)
    [(table_bytes,)] = sql("SELECT pg_total_relation_size('t')")
    started = time.perf_counter()
    sql("CALL rasfp.run_retention()")
    seconds = time.perf_counter() - started
    sql("VACUUM t, t_archive")
    [(archive_bytes,)] = sql("SELECT pg_total_relation_size('t_archive')")
    return Packed(table_bytes, archive_bytes, seconds)


def discard() -> None:
    sql("SELECT rasfp.remove_retention_policy('t', 'drop'); DROP TABLE t")


def check_exact() -> None:
    digest = "SELECT count(*), sum(hashtextextended(record_send(r)::text, 0)) FROM {} AS r"
    if sql(digest.format("t_history")) != sql(digest.format("original")):
        raise AssertionError("the history differs from the original")


def worst_error(sample: Sample) -> float:
    """The greatest error of any reading, as a share of its sensor's spread."""
    keys = [name for name in ("node", "ts", "sensor") if name in sample.rows]
    group = "GROUP BY sensor" if "sensor" in keys else ""
    errors = ", ".join(
        f'max(abs(h."{name}"::float8 - o."{name}")) / nullif('
        f'percentile_cont(0.99) WITHIN GROUP (ORDER BY o."{name}") - '
        f'percentile_cont(0.01) WITHIN GROUP (ORDER BY o."{name}"), 0)'
        for name in sample.sensors
    )
    rows = sql(
        f"SELECT {errors} FROM t_history h JOIN original o USING ({', '.join(keys)}) {group}"
    )
    return max(float(error or 0) for row in rows for error in row)


def time_reads(rows: int) -> None:
    day = "node = 'compute-3-7' AND ts >= '2020-04-25' AND ts < '2020-04-26'"
    queries = {
        "one sensor, history": "SELECT sum(power) FROM t_history",
        "one sensor, table": "SELECT sum(power) FROM original",
        "all columns, history": "SELECT count(h) FROM t_history AS h",
        "all columns, table": "SELECT count(o) FROM original AS o",
        "one node's day, history": f"SELECT * FROM t_history WHERE {day}",
        "one node's day, table with no index": f"SELECT * FROM original WHERE {day}",
    }
    report("Reads of quanah", race({k: partial(sql, q) for k, q in queries.items()}), rows)
    [([plan],)] = sql(f"EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM t_history WHERE {day}")
    [(holding, chunks)] = sql(
        f"SELECT count(DISTINCT archive_chunk) FILTER (WHERE {day}), count(DISTINCT archive_chunk)"
        " FROM t_archived"
    )
    unpacked = plan["Plan"]["Plans"][1]["Chunks Unpacked"]
    target(f"chunks unpacked for one node's day, of {chunks}", unpacked, at_most=holding)


def deleting_seconds() -> float:
    """What packing can't avoid: PostgreSQL's deleting the same rows, and handing them over."""
    sql("CREATE TABLE t AS TABLE original")
    sql("VACUUM t")
    query = "EXPLAIN (ANALYZE, TIMING off) DELETE FROM t WHERE ts < now() RETURNING *"
    seconds = race({"delete": partial(sql, query)}, rounds=1)["delete"]
    sql("DROP TABLE t")
    return seconds


def measure(sample: Sample) -> list[str]:
    """Prints the sample's targets, and returns its row of the table."""
    load(sample)
    print(f"\n{sample.name}")
    sizes: list[str] = []
    for tolerance in (TOLERANCE, 0) if sample.sensors else (0,):
        packed = pack(tolerance)
        peer = parquet_bytes(quantised(sample) if tolerance else sample.rows)
        sizes[:0] = [f"{packed.archive_bytes / 1e6:.2f}", f"{peer / 1e6:.2f}"]
        if tolerance:
            target("worst error, % of the spread", 100 * worst_error(sample), at_most=1)
        else:
            check_exact()
            target("M cells/s", sample.rows.size / packed.seconds / 1e6, at_least=5)
        if sample.name == "quanah":
            target("archive, MB", packed.archive_bytes / 1e6, at_most=0.7 if tolerance else 2.0)
            if not tolerance:
                time_reads(len(sample.rows))
        discard()
    return [
        sample.name,
        "{:,} x {}".format(*sample.rows.shape),
        f"{packed.table_bytes / 1e6:.1f}",
        *[*sizes, "", ""][:4],
        *(figure(sample.rows.size / taken / 1e6) for taken in (packed.seconds, deleting_seconds())),
    ]


if __name__ == "__main__":
    sizes = ["Table", "Archive", "Parquet", f"Archive, {TOLERANCE}", f"Parquet, {TOLERANCE}"]
    table(
        "Sizes in MB; rates in millions of cells a second",
        ["Data", "Rows x columns", *sizes, "Packing", "`DELETE` alone"],
        [measure(each) for each in samples()],
    )
