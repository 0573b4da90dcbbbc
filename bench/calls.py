"""The calls that are no workflow, and the rarer workflows, on simulated rows."""

from collections.abc import Mapping
from functools import partial

from harness import figure, race, sql, table
from workloads import SPLIT, TELEMETRY_SPLIT, counted, simulate_fleet, simulate_log, store

EVENTS = 500_000
SNAPSHOTS = 70_000
HOSTS = 10_000
PATTERNS = 5_000
FEATURES = 14_688
READINGS = (
    "ARRAY[cpu0_temp, cpu1_temp, gpu0_core_temp, gpu1_core_temp, dimm_temp, fan0, fan1, fan2]"
)


def timed(queries: Mapping[str, str], rounds: int) -> dict[str, float]:
    return race({name: partial(sql, query) for name, query in queries.items()}, rounds)


def each_row(title: str, relation: str, read: str, expressions: Mapping[str, str]) -> None:
    """Beside "read", an expression that only fetches what they take."""
    [(rows,)] = sql(f"SELECT count(*) FROM {relation}")
    seconds = timed(
        {
            name: f"SELECT count(v) FROM (SELECT {expression} AS v FROM {relation} OFFSET 0) AS s"
            for name, expression in ({"Reading the rows": read} | dict(expressions)).items()
        },
        rounds=2,
    )
    rows_out = ([name, figure(1e9 * taken / rows)] for name, taken in seconds.items())
    table(f"{title}: {rows:,} rows", ["Call", "ns a row"], rows_out)


def each_call(title: str, calls: list[str], rounds: int = 1) -> None:
    """In order, since one may need what another leaves. Each is known by its function's name."""
    seconds = timed({call: counted(call) for call in calls}, rounds)
    names = (call.removeprefix("rasfp.").split("(")[0] for call in calls)
    rows = ([f"`{n}`", figure(1000 * t)] for n, t in zip(names, seconds.values(), strict=True))
    table(title, ["Call", "ms"], rows)


def letters(number: str) -> str:
    """A word that masking leaves alone."""
    return f"translate(({number})::text, '0123456789', 'ghijklmnop')"


def event_rows() -> None:
    store("mined", "SELECT rasfp.mine_templates(message) AS model FROM log")
    each_row(
        "Events",
        "log",
        "message",
        {
            "`scope`": "rasfp.scope(location, 'board')",
            "`spatial_difference`": "rasfp.spatial_difference(location, 'R01-M1-N02-J03')",
            "`severity_level`": "rasfp.severity_level(severity)",
            "`message_template`": "rasfp.message_template(message)",
            "`regexp_replace` of numbers": "regexp_replace(message, '[0-9]+', '*', 'g')",
            "`mine_templates`": "rasfp.mine_templates(message)",
            "`mined_template`": "rasfp.mined_template((TABLE mined), message)",
            "`row_number`": "row_number() OVER (ORDER BY ts)",
            "`event_window`": "rasfp.event_window(ts, 60) OVER (ORDER BY ts)",
            "`checkpoint_interval`": "rasfp.checkpoint_interval(ts - '2024-12-01Z', '5 min')",
        },
    )
    unit, user = letters(f"n % {PATTERNS}"), letters(f"n % {20 * PATTERNS} + {PATTERNS}")
    store(
        "varied",
        f"SELECT concat_ws(' ', 'unit', {unit}, 'of', {unit}, 'refused', {user}) AS message"
        f" FROM generate_series(1, {EVENTS // 2}) AS n",
    )
    store("mined", "SELECT rasfp.mine_templates(message) AS model FROM varied")
    [(templates,)] = sql("SELECT count(*) FROM rasfp.templates((TABLE mined))")
    each_row(
        f"Messages of {templates:,} templates of one length",
        "varied",
        "message",
        {
            "`mine_templates`": "rasfp.mine_templates(message)",
            "`template_id`": "rasfp.template_id((TABLE mined), message)",
        },
    )


def host_rows() -> None:
    store(
        "hosts",
        f"SELECT 'cn' || lpad((n * 7919::bigint % {HOSTS})::text, 5, '0') AS host"
        f" FROM generate_series(1, {EVENTS}) AS n",
    )
    store(
        "racks",
        "SELECT jsonb_object_agg(rack, hosts) FROM (SELECT 'r' || substr(host, 3, 3) AS rack,"
        " rasfp.hostlist(array_agg(host)) AS hosts FROM hosts GROUP BY 1) AS r",
    )
    each_row(
        f"{HOSTS:,} hosts in 100 racks",
        "hosts",
        "host",
        {
            "`host_location`": "rasfp.host_location(host, (TABLE racks))",
            "`hostlist`": "rasfp.hostlist(array_agg(host))",
        },
    )


def window_rows() -> None:
    store("windows", "SELECT * FROM rasfp.event_windows('log')")
    store("cnn", "SELECT rasfp.cnn_train(features, label) FROM windows WHERE label IS NOT NULL")
    each_row(
        "Windows of 60 events, and the default CNN",
        "windows",
        "features",
        {
            "`cnn_predict`": "rasfp.cnn_predict((TABLE cnn), features)",
            "`cnn_predict_horizons`": "rasfp.cnn_predict_horizons((TABLE cnn), features)",
            "The cast to `jsonb`": "features::jsonb",
        },
    )


def reading_rows() -> None:
    columns = READINGS.removeprefix("ARRAY[").removesuffix("]").split(", ")
    pairs = [f"corr({a}, {b})" for i, a in enumerate(columns) for b in columns[:i]]
    each_row(
        f"{len(columns)} sensors",
        "fleet",
        READINGS,
        {
            "`correlation_matrix`": f"rasfp.correlation_matrix({READINGS})",
            "`corr` on each pair": f"ARRAY[{', '.join(pairs)}]",
        },
    )


def rarer_workflows() -> None:
    sql(f"""SELECT rasfp.train_predictor('p', 'log', until => '{SPLIT}');
            SELECT rasfp.train_detector('d', 'fleet', until => '{TELEMETRY_SPLIT}');
            SELECT rasfp.train_detector('s', 'fleet', 'svm', until => '{TELEMETRY_SPLIT}');
            SELECT rasfp.import_model('f', rasfp.fit_filter('fleet', feature_ratio => 0.5))""")
    each_call(
        f"On {EVENTS:,} events, or {SNAPSHOTS:,} rows of 21 sensors",
        [
            "rasfp.backtest_curves('p', 'log')",
            "rasfp.backtest_incidents('p', 'log')",
            f"rasfp.sweep('log', '{SPLIT}', '{{{{60,240}}}}', '{{{{1 h}}}}')",
            "rasfp.anomalies('d', 'fleet')",
            "rasfp.server_health('d', 'fleet')",
            "rasfp.compare_detectors('fleet', ARRAY['d', 's'])",
            "rasfp.sensor_levels(rasfp.model('d'), 'fleet')",
            "rasfp.search_filter('fleet', classifier => 'logistic')",
        ],
    )


def small_calls() -> None:
    line = "'Jan  4 10:00:00 cn1 kernel: ' || message"
    store("raw", f"SELECT row_number() OVER () AS number, {line} AS line FROM log")
    store("network", "SELECT rasfp.detector_network(rasfp.model('d'))")
    store("scores", f"SELECT array_agg(random()) FROM generate_series(1, {FEATURES})")
    store("parts", f"SELECT array_agg('c' || n % 51) FROM generate_series(1, {FEATURES}) AS n")
    each_call(
        "Calls on models, and other small ones",
        [
            "rasfp.model('p')",
            "rasfp.model_info(rasfp.model('p'))",
            "rasfp.import_model('copy', rasfp.model('p'))",
            "rasfp.rollback_model('copy', 1)",
            "rasfp.drop_model('copy')",
            "rasfp.filter_sensors(rasfp.model('f'))",
            "rasfp.detector_sensors(rasfp.model('d'))",
            "rasfp.sensor_correlations(rasfp.model('d'))",
            "rasfp.correlation_dot(rasfp.model('d'))",
            "rasfp.detector_network(rasfp.model('d'))",
            "rasfp.bn_probabilities((TABLE network))",
            "rasfp.bn_blanket((TABLE network), 1)",
            "rasfp.bn_dot((TABLE network))",
            "rasfp.select_by_component((TABLE scores), (TABLE parts), 1000)",
            f"rasfp.expand_hostlist('cn[1-{HOSTS}]')",
            "rasfp.log_format('raw')",
        ],
        rounds=3,
    )


def archive_calls() -> None:
    sql("ALTER TABLE fleet SET LOGGED")
    each_call(
        f"Before {SNAPSHOTS:,} rows are archived",
        ["rasfp.add_retention_policy('fleet', '1 day')", "rasfp.retention_preview('fleet')"],
    )
    sql("CALL rasfp.run_retention()")
    each_call(
        "After",
        [
            "rasfp.pause_retention('fleet')",
            "rasfp.refresh_history('fleet')",
            "rasfp.retype_column('fleet', 'fan0', 'float8')",
            "rasfp.drop_column('fleet', 'fan1')",
            "rasfp.restore_rows('fleet')",
            "rasfp.remove_retention_policy('fleet')",
        ],
    )


if __name__ == "__main__":
    sql("SET client_min_messages = error")
    simulate_log("log", EVENTS)
    simulate_fleet("fleet", 8, SNAPSHOTS)
    for part in (
        event_rows,
        host_rows,
        window_rows,
        reading_rows,
        rarer_workflows,
        small_calls,
        archive_calls,
    ):
        part()
