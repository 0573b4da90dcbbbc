"""Mined templates: how well they group labelled lines, and how fast."""

import gzip
from functools import partial
from pathlib import Path

from harness import connection, race, real_data, report, sql, target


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


sql("SET client_min_messages = warning")
templates()
