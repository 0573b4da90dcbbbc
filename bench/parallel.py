"""Each aggregate and scoring call on one core and on two, and the rates that size a set of shards.

The data is simulated, and the planner has its default costs. SCALE multiplies the rows.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import psycopg
from harness import connection, race, report, sql, target

SCALE = float(os.environ.get("SCALE", "1"))
ROUNDS = int(os.environ.get("ROUNDS", "2"))
LOG_ROWS, READING_ROWS, WIDE_ROWS = (int(SCALE * rows) for rows in (1_000_000, 400_000, 80_000))
COPIES = 4
SENSORS = 38

READINGS = f"ARRAY[{', '.join(f'sensor{i}' for i in range(SENSORS))}]"
TEMPLATES, NETWORK, CNN = (f"(SELECT rasfp.model('{name}'))" for name in ("words", "bn", "cnn"))

# A name, the table whose rows it goes through, and what is selected from that.
BLOCKS = [
    ("max(ts), for comparison", "events", "max(ts)"),
    ("temporal_clusters, few", "events", "cardinality(rasfp.temporal_clusters(ts, '2 min'))"),
    ("temporal_clusters, many", "events", "cardinality(rasfp.temporal_clusters(ts, '20 s'))"),
    ("mine_templates", "events", "length(rasfp.mine_templates(message))"),
    ("pearson_rank", "readings", "rasfp.pearson_rank(readings, abnormal)"),
    ("info_gain_rank", "readings", "rasfp.info_gain_rank(readings, abnormal)"),
    ("correlation_matrix", "readings", "cardinality(rasfp.correlation_matrix(readings))"),
    ("pearson_rank, 500 sensors", "wide", "rasfp.pearson_rank(readings, abnormal)"),
    ("info_gain_rank, 500 sensors", "wide", "rasfp.info_gain_rank(readings, abnormal)"),
    ("bn_learn", "few_levels", "length(rasfp.bn_learn(levels))"),
    ("message_template", "events", "max(length(rasfp.message_template(message)))"),
    ("template_id", "events", f"max(rasfp.template_id({TEMPLATES}, message))"),
    ("bn_surprise", "levels", f"max(rasfp.bn_surprise({NETWORK}, levels))"),
    ("cnn_predict", "windows", f"max(rasfp.cnn_predict({CNN}, features))"),
]
WORKFLOWS = [
    ("predict, whole machine", "log", "rasfp.predict('machine', 'log') WHERE raised"),
    ("predict, per rack", "log", "rasfp.predict('rack', 'log') WHERE raised"),
    ("detect", "telemetry", "rasfp.detect('nodes', 'telemetry') WHERE anomalous"),
]
# An accessor, the table, and the state.
STATES = [
    ("rasfp.clusters_of", "log", "rasfp.clusters_state(ts, '60 s')"),
    ("rasfp.ranking_of", "telemetry", f"rasfp.pearson_state({READINGS}, abnormal)"),
    ("rasfp.ranking_of", "telemetry", f"rasfp.info_gain_state({READINGS}, abnormal)"),
    ("rasfp.correlations_of", "telemetry", f"rasfp.correlation_state({READINGS})"),
]


def load() -> None:
    copies = f"generate_series(0, {COPIES - 1}) AS copy"
    sensors = ", ".join(f"(50 * random())::int::real AS sensor{i}" for i in range(SENSORS))
    levels = ", ".join(f"((sensor{i} + 2 * sensor{i + 1}) / 50)::int" for i in range(16))
    sql("SELECT setseed(0)")
    for table, query in {
        "log": f"SELECT * FROM rasfp.simulate_events({LOG_ROWS})",
        "events": f"""SELECT ts + copy * interval '1 year' AS ts, message
                      FROM {copies}, LATERAL (TABLE log OFFSET 0) AS l""",
        "telemetry": f"""SELECT timestamptz '2025-01-01' + n / 100 * interval '1 min' AS ts,
                                'node' || n % 100 AS location, {sensors}, n % 97 = 0 AS abnormal
                         FROM generate_series(0, {READING_ROWS - 1}) AS n""",
        "readings": f"SELECT {READINGS} AS readings, abnormal FROM telemetry, {copies}",
        "wide": f"""SELECT ARRAY[{", ".join(["random()::real"] * 500)}] AS readings,
                           random() < 0.1 AS abnormal FROM generate_series(1, {WIDE_ROWS})""",
        "few_levels": f"SELECT ARRAY[{levels}] AS levels FROM telemetry LIMIT {READING_ROWS // 2}",
        "levels": f"SELECT levels FROM few_levels, generate_series(1, {4 * COPIES})",
        "windows": """SELECT rasfp.event_features(ts, location, component, category) AS features,
                             random() < 0.3 AS label
                      FROM (SELECT *, row_number() OVER () AS n FROM log) AS l GROUP BY n / 200""",
    }.items():
        sql(f"CREATE UNLOGGED TABLE {table} AS {query}")
    sql("VACUUM (FREEZE, ANALYZE)")
    paper = '{"preset": "paper", "width": 300, "epochs": 1}'
    for name, aggregate, table in [
        ("words", "mine_templates(message)", "log"),
        ("bn", "bn_learn(levels)", "(TABLE levels LIMIT 10000)"),
        ("cnn", f"cnn_train(features, label, '{paper}')", "(TABLE windows LIMIT 300)"),
    ]:
        sql(f"SELECT rasfp.import_model('{name}', rasfp.{aggregate}) FROM {table} AS t")
    sql("SELECT rasfp.train_detector('nodes', 'telemetry', until => '2025-01-02')")
    sql("SELECT rasfp.train_predictor('machine', 'log', 'blend', until => '2025-02-15')")
    sql("""SELECT rasfp.train_predictor('rack', 'log', 'boosting', per => 'rack',
                                        until => '2025-02-15', options => '{"isolated": true}')""")


def rows_of(table: str) -> int:
    return int(sql("SELECT reltuples FROM pg_class WHERE oid = %s::regclass", table)[0][0])


def run(query: str, workers: int) -> None:
    sql(f"SET max_parallel_workers_per_gather = {workers}")
    sql(query)


@cache
def second_session() -> psycopg.Connection[tuple[Any, ...]]:
    return psycopg.connect(autocommit=True, options="-c max_parallel_workers_per_gather=0")


def run_twice_at_once(query: str) -> None:
    """Two calls that share nothing show what this machine's second core is worth."""
    with ThreadPoolExecutor() as pool:
        other = pool.submit(second_session().execute, query, prepare=False)
        run(query, 0)
        other.result()


def compare(name: str, table: str, query: str) -> None:
    cores = {
        "one core": partial(run, query, 0),
        "two cores": partial(run, query, 1),
        "twice at once": partial(run_twice_at_once, query),
    }
    seconds = race(cores, ROUNDS)
    report(name, seconds, rows_of(table))
    target("speed-up", seconds["one core"] / seconds["two cores"], at_least=1.7)
    print(f"  the machine's limit: {2 * seconds['one core'] / seconds['twice at once']:.2f}")


def building_blocks() -> None:
    for name, table, selected in BLOCKS:
        compare(name, table, f"SELECT {selected} FROM {table}")


def workflows() -> None:
    for name, table, rows in WORKFLOWS:
        compare(name, table, f"SELECT count(*) FROM {rows}")


def make_this_server_a_shard() -> None:
    sql(f"""CREATE EXTENSION IF NOT EXISTS postgres_fdw; CREATE EXTENSION IF NOT EXISTS dblink;
            CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host '{connection().info.host}', dbname '{connection().info.dbname}',
                extensions 'rasfp', fetch_size '5000',
                options '-c max_parallel_workers_per_gather=0');
            CREATE USER MAPPING FOR CURRENT_USER SERVER shard;
            CREATE SCHEMA sharded;
            IMPORT FOREIGN SCHEMA public LIMIT TO (log, telemetry) FROM SERVER shard INTO sharded;
            SET max_parallel_workers_per_gather = 0""")
    sql("SELECT rasfp.share_model('rack', 'sharded.log')")


def on_the_shard(query: str, row_type: str) -> str:
    return f"rasfp.on_shards('sharded.log', $${query}$$, NULL::{row_type})"


def sizing() -> None:
    make_this_server_a_shard()
    for accessor, table, state in STATES:
        states = on_the_shard(f"SELECT {state} FROM {table}", "bytea")
        merged = f"SELECT cardinality({accessor}(rasfp.merge_states(result))) FROM {states}"
        size = sql(f"SELECT length(result) FROM {states}")[0][0]
        seconds = race({"made on a shard, and merged": partial(sql, merged)}, ROUNDS)
        report(f"{state.partition('(')[0]}, {size:,} bytes", seconds, rows_of(table))

    scored = on_the_shard("SELECT * FROM rasfp.predict('rack', 'log') WHERE raised", "jsonb")
    for name, table, query in [
        ("predict per rack, on a shard", "log", f"SELECT count(*) FROM {scored}"),
        (
            "predict for the machine, on the coordinator",
            "log",
            "SELECT count(*) FROM rasfp.predict('machine', 'sharded.log')",
        ),
    ]:
        report(name, race({"one call": partial(sql, query)}, 1), rows_of(table))

    sql("CREATE TABLE loaded (LIKE telemetry); CREATE INDEX ON loaded (ts)")
    with tempfile.TemporaryFile() as file:
        with connection().cursor().copy("COPY telemetry TO STDOUT") as copy:
            file.writelines(copy)

        def copy_in() -> None:
            file.seek(0)
            with connection().cursor().copy("COPY loaded FROM STDIN") as copy:
                while block := file.read(1 << 16):
                    copy.write(block)

        seconds = race({"COPY, as text, with an index on ts": copy_in}, 1)
    size = sql("SELECT pg_total_relation_size('loaded')")[0][0] / READING_ROWS
    report(f"Loading {SENSORS} sensors, {size:.0f} bytes a row", seconds, READING_ROWS)


if __name__ == "__main__":
    load()
    building_blocks()
    workflows()
    sizing()
