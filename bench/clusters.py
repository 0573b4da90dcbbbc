"""temporal_clusters and temporal_cluster on simulated events, beside plain SQL and DuckDB.

ROWS sets the size of the log, and ROUNDS how often each query runs.
"""

import os
import tempfile
from functools import partial

import duckdb
from harness import connection, race, report, sql, target

ROWS = int(os.environ.get("ROWS", "5000000"))
ROUNDS = int(os.environ.get("ROUNDS", "3"))

# Outside storms, rows are about 4 s apart.
GAPS = {"few": "20 seconds", "many": "5 seconds"}

# Each query reads every column of every cluster, and returns the same three numbers.
CHECK = "SELECT count(*), sum(events), max(ended - started) FROM ({}) AS clusters"
AGGREGATE = """
    SELECT (cluster).*
    FROM (SELECT unnest(rasfp.temporal_clusters(ts, '{gap}')) AS cluster FROM {table}) AS c"""
PLAIN = """
    SELECT min(ts) AS started, max(ts) AS ended, count(*) AS events
    FROM (SELECT ts, sum(is_first) OVER (ORDER BY ts) AS cluster
          FROM (SELECT ts, (ts - lag(ts) OVER (ORDER BY ts) >= interval '{gap}' IS TRUE)::int
                           AS is_first
                FROM {table}) AS marked) AS numbered
    GROUP BY cluster"""
# Less usual, but faster: only each cluster's first row reaches the second pass.
TUNED = """
    SELECT ts AS started, lead(previous, 1, (SELECT max(ts) FROM {table})) OVER later AS ended,
           lead(n, 1, (SELECT count(*) + 1 FROM {table})) OVER later - n AS events
    FROM (SELECT ts, lag(ts) OVER each_row AS previous, row_number() OVER each_row AS n
          FROM {table} WINDOW each_row AS (ORDER BY ts ROWS UNBOUNDED PRECEDING)) AS marked
    WHERE previous IS NULL OR ts - previous >= interval '{gap}'
    WINDOW later AS (ORDER BY ts)"""
WINDOW = "SELECT max(n) FROM (SELECT {call} OVER (ORDER BY ts) AS n FROM {table}) AS numbered"


def load(duck: duckdb.DuckDBPyConnection) -> None:
    """Makes the tables "sorted" and "shuffled" in both systems."""
    sql("SET work_mem = '1GB'")  # so that no sort spills
    sql("SELECT setseed(0)")
    sql(
        "CREATE TABLE sorted AS SELECT (e).ts AT TIME ZONE 'UTC' AS ts FROM (SELECT "
        f"rasfp.simulate_events({ROWS}, duration => '{max(1, ROWS * 3 // 86400)} days') AS e) AS s"
    )
    sql("CREATE TABLE shuffled AS SELECT ts FROM sorted ORDER BY random()")
    for table in ("sorted", "shuffled"):
        sql(f"VACUUM (FREEZE, ANALYZE) {table}")
        with tempfile.NamedTemporaryFile() as file:
            with connection().cursor().copy(f"COPY {table} TO STDOUT") as copy:
                file.writelines(copy)
            file.flush()
            duck.execute(f"CREATE TABLE {table} (ts timestamp)")
            duck.execute(f"COPY {table} FROM '{file.name}' (HEADER false)")


def time_aggregate(duck: duckdb.DuckDBPyConnection, table: str, gap: str) -> None:
    ours = CHECK.format(AGGREGATE.format(table=table, gap=gap))
    plain = CHECK.format(PLAIN.format(table=table, gap=gap))
    tuned = CHECK.format(TUNED.format(table=table, gap=gap))
    answers = set()
    seconds = race(
        {
            "reading the rows": partial(sql, f"SELECT count(ts) FROM {table}"),
            "temporal_clusters": lambda: answers.update(sql(ours)),
            "plain SQL": lambda: answers.update(sql(plain)),
            "tuned SQL": lambda: answers.update(sql(tuned)),
            "DuckDB": lambda: answers.update(duck.execute(plain).fetchall()),
            "DuckDB, tuned": lambda: answers.update(duck.execute(tuned).fetchall()),
        },
        ROUNDS,
    )
    if len(answers) != 1:
        raise SystemExit(f"the answers differ: {answers}")
    report(f"{ROWS:,} {table} rows to {answers.pop()[0]:,} clusters", seconds, ROWS)
    target("speed over plain SQL", seconds["plain SQL"] / seconds["temporal_clusters"], at_least=8)
    target("speed over DuckDB", seconds["DuckDB"] / seconds["temporal_clusters"], at_least=2)
    for tuned_peer in ("tuned SQL", "DuckDB, tuned"):
        print(
            f"  speed over {tuned_peer}: {seconds[tuned_peer] / seconds['temporal_clusters']:.2f}"
        )


def time_window(table: str, gap: str) -> None:
    calls = {"row_number": "row_number()", "ours": f"rasfp.temporal_cluster(ts, '{gap}')"}
    seconds = race(
        {call: partial(sql, WINDOW.format(call=call, table=table)) for call in calls.values()},
        ROUNDS,
    )
    report(f"A number on each of {ROWS:,} {table} rows", seconds, ROWS)
    ratio = seconds[calls["ours"]] / seconds[calls["row_number"]]
    target("time over row_number()", ratio, at_most=1.15)


def main() -> None:
    duck = duckdb.connect(config={"threads": 1})
    load(duck)
    for table in ("sorted", "shuffled"):
        for gap in GAPS.values():
            time_aggregate(duck, table, gap)
        time_window(table, GAPS["many"])


if __name__ == "__main__":
    main()
