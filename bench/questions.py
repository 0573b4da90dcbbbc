"""Mined templates, and the time that each question takes on the LANL log and on ten times it."""

import gzip
from functools import partial
from pathlib import Path

from harness import connection, race, real_data, report, sql, target

QUESTIONS = {
    "reading the rows": "SELECT count(log) FROM log",
    "incidents": "SELECT count(*) FROM rasfp.incidents('log', '10 min')",
    "reliability, per node and month": (
        "SELECT count(*) FROM rasfp.reliability('log', 'node', every => 'month')"
    ),
    "repeat_offenders": "SELECT count(*) FROM rasfp.repeat_offenders('log')",
    "precursors": "SELECT count(*) FROM rasfp.precursors('log', gap => '10 min')",
    "precursors, per node": "SELECT count(*) FROM rasfp.precursors('log', per => 'node')",
    "whats_new": "SELECT count(*) FROM rasfp.whats_new('log')",
    "checkpoint_savings": "SELECT count(*) FROM rasfp.checkpoint_savings('m', 'log')",
}


def load(table: str, path: Path) -> None:
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    with connection().cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as copy:
        copy.write(text)


def templates() -> None:
    path = real_data("bgl/2k_with_templates.csv")
    if path is None:
        return
    columns = path.read_text().splitlines()[0].lower().split(",")
    sql(f"CREATE TABLE labelled ({', '.join(name + ' text' for name in columns)})")
    load("labelled", path)
    # A line is right if its group has exactly the lines of its labelled group.
    [(accuracy,)] = sql(
        "SELECT avg((both_ways = ours AND both_ways = theirs)::integer)::float8 FROM ("
        " SELECT count(*) OVER (PARTITION BY id, eventid) AS both_ways,"
        "  count(*) OVER (PARTITION BY id) AS ours, count(*) OVER (PARTITION BY eventid) AS theirs"
        " FROM labelled, rasfp.template_id("
        "  (SELECT rasfp.mine_templates(content) FROM labelled), content) AS id) AS sizes"
    )
    print("\nTemplates of 2,000 Blue Gene/L lines")
    target("grouping accuracy, per cent", 100 * accuracy, at_least=97)

    sql("CREATE TABLE lines AS SELECT content FROM labelled, generate_series(1, 500)")
    sql("CREATE TABLE mined AS SELECT rasfp.mine_templates(content) AS model FROM lines")
    queries = {
        "mine_templates": "SELECT rasfp.mine_templates(content) FROM lines",
        "template_id": "SELECT max(rasfp.template_id(model, content)) FROM mined, lines",
    }
    seconds = race({name: partial(sql, query) for name, query in queries.items()})
    report("Those lines 500 times", seconds, 1_000_000, "lines")
    target("lines a second, for both", 1e6 / sum(seconds.values()), at_least=500_000)


def ask(title: str) -> dict[str, float]:
    [(rows,)] = sql("SELECT count(*) FROM lanl")
    seconds = race({name: partial(sql, query) for name, query in QUESTIONS.items()}, rounds=4)
    report(title, seconds, rows)
    return seconds


def questions() -> None:
    path = real_data("lanl/events.csv.gz")
    if path is None:
        return
    sql(
        "CREATE TABLE lanl"
        " (ts timestamptz, location text, component text, category text, message text)"
    )
    load("lanl", path)
    sql("CREATE VIEW log AS SELECT *, message LIKE 'not responding%' AS failure FROM lanl")
    sql("SELECT rasfp.train_predictor('m', 'log', gap => '10 min', until => '2005-01-01Z')")
    sql("VACUUM ANALYZE lanl")
    once = ask("The LANL log")
    target("the slowest, in seconds", max(once.values()), at_most=2)

    # In time order, as the log itself is.
    sql("CREATE TABLE original AS TABLE lanl")
    sql("TRUNCATE lanl")
    sql(
        "INSERT INTO lanl SELECT ts - n * interval '1100 days', location, component, category,"
        " message FROM original, generate_series(0, 9) AS n ORDER BY 1"
    )
    sql("VACUUM ANALYZE lanl")
    tenfold = ask("Ten copies of it, end to end")
    # Between these sizes, n log n grows 11.8 times.
    for name, seconds in once.items():
        target(f"growth of {name}", tenfold[name] / seconds, at_most=11.8)


sql("SET client_min_messages = warning")
templates()
questions()
