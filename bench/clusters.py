"""temporal_clusters and temporal_cluster on simulated events, beside plain SQL and DuckDB.

ROWS sets the size of the log, and ROUNDS how often each query runs.
"""

import os
import tempfile
from functools import partial

import duckdb
from harness import connection, figure, race, seed, sql, table, target

ROWS = int(os.environ.get("ROWS", "5000000"))
ROUNDS = int(os.environ.get("ROUNDS", "2"))

TABLES = ("sorted", "shuffled")

# Outside storms, rows are about 4 s apart.
GAPS = {"few": "20 seconds", "many": "5 seconds"}

# Each query reads every column of every cluster, and returns the same three numbers.
CHECK = "SELECT count(*), sum(events), max(ended - started) FROM ({}) AS clusters"
AGGREGATE = """
    SELECT (cluster).*
    FROM (SELECT unnest(rasfp.temporal_clusters(ts, '{gap}')) AS cluster FROM {source}) AS c"""
PLAIN = """
    SELECT min(ts) AS started, max(ts) AS ended, count(*) AS events
    FROM (SELECT ts, sum(is_first) OVER (ORDER BY ts) AS cluster
          FROM (SELECT ts, (ts - lag(ts) OVER (ORDER BY ts) >= interval '{gap}' IS TRUE)::int
                           AS is_first
                FROM {source}) AS marked) AS numbered
    GROUP BY cluster"""
# Less usual, but faster: only each cluster's first row reaches the second pass.
TUNED = """
    SELECT ts AS started, lead(previous, 1, (SELECT max(ts) FROM {source})) OVER later AS ended,
           lead(n, 1, (SELECT count(*) + 1 FROM {source})) OVER later - n AS events
    FROM (SELECT ts, lag(ts) OVER each_row AS previous, row_number() OVER each_row AS n
          FROM {source} WINDOW each_row AS (ORDER BY ts ROWS UNBOUNDED PRECEDING)) AS marked
    WHERE previous IS NULL OR ts - previous >= interval '{gap}'
    WINDOW later AS (ORDER BY ts)"""
WINDOW = "SELECT max(n) FROM (SELECT {call} OVER (ORDER BY ts) AS n FROM {source}) AS numbered"


def load(duck: duckdb.DuckDBPyConnection) -> None:
    """Makes the tables "sorted" and "shuffled" in both systems."""
    sql("SET work_mem = '1GB'")  # so that no sort spills
    days = max(1, ROWS * 3 // 86400)
    sql(
        "CREATE UNLOGGED TABLE sorted AS SELECT (e).ts AT TIME ZONE 'UTC' AS ts FROM (SELECT "
        f"rasfp.simulate_events({ROWS}, {seed()}, duration => '{days} days') AS e) AS s"
    )
    sql("CREATE UNLOGGED TABLE shuffled AS SELECT ts FROM sorted ORDER BY random()")
    for source in TABLES:
        sql(f"VACUUM (FREEZE, ANALYZE) {source}")
        with tempfile.NamedTemporaryFile() as file:
            with connection().cursor().copy(f"COPY {source} TO STDOUT") as copy:
                file.writelines(copy)
            file.flush()
            duck.execute(f"CREATE TABLE {source} (ts timestamp)")
            duck.execute(f"COPY {source} FROM '{file.name}' (HEADER false)")


def time_aggregate(
    duck: duckdb.DuckDBPyConnection, source: str, gap: str
) -> tuple[str, dict[str, float]]:
    ours = CHECK.format(AGGREGATE.format(source=source, gap=gap))
    plain = CHECK.format(PLAIN.format(source=source, gap=gap))
    tuned = CHECK.format(TUNED.format(source=source, gap=gap))
    answers = set()
    seconds = race(
        {
            "reading the rows": partial(sql, f"SELECT count(ts) FROM {source}"),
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
    return f"{source.capitalize()}, {answers.pop()[0]:,}", seconds


def time_window(source: str, gap: str) -> None:
    calls = {"row_number": "row_number()", "ours": f"rasfp.temporal_cluster(ts, '{gap}')"}
    seconds = race(
        {call: partial(sql, WINDOW.format(call=call, source=source)) for call in calls.values()},
        ROUNDS,
    )
    ratio = seconds[calls["ours"]] / seconds[calls["row_number"]]
    target(f"temporal_cluster over row_number(), {source}", ratio, at_most=1.15)


def main() -> None:
    duck = duckdb.connect(config={"threads": 1})
    load(duck)
    cases = dict(time_aggregate(duck, source, gap) for source in TABLES for gap in GAPS.values())
    names = list(next(iter(cases.values())))
    table(
        f"{ROWS:,} simulated rows, in seconds",
        ["Order, clusters", *names],
        ([case, *map(figure, seconds.values())] for case, seconds in cases.items()),
    )
    for peer, least in ("plain SQL", 8), ("DuckDB", 2), ("DuckDB, tuned", 2):
        worst = min(seconds[peer] / seconds["temporal_clusters"] for seconds in cases.values())
        target(f"speed over {peer}, in the worst case", worst, at_least=least)
    for source in TABLES:
        time_window(source, GAPS["many"])


if __name__ == "__main__":
    main()
