"""Simulated tables, and the workflows on them, for the benchmarks that vary their shape or size."""

from harness import seed, sql

SPLIT = "2025-05-01Z"
TELEMETRY_DAYS = 6
TELEMETRY_SPLIT = "2025-01-04Z"

# Each stands in FROM, and reads the relation {t}. Later ones use the earlier ones' models.
EVENT_CALLS = {
    "check_events": "rasfp.check_events('{t}', per => '{per}')",
    "incidents": "rasfp.incidents('{t}', per => '{per}')",
    "reliability": "rasfp.reliability('{t}', '{per}', every => 'month')",
    "repeat_offenders": "rasfp.repeat_offenders('{t}')",
    "precursors": "rasfp.precursors('{t}', per => '{per}')",
    "whats_new": "rasfp.whats_new('{t}')",
    "event_windows": "rasfp.event_windows('{t}', per => '{per}')",
    "train_predictor": f"rasfp.train_predictor('p', '{{t}}', per => '{{per}}', until => '{SPLIT}')",
    "predict": "rasfp.predict('p', '{t}')",
    "backtest": "rasfp.backtest('p', '{t}')",
    "checkpoint_savings": "rasfp.checkpoint_savings('p', '{t}')",
}
TELEMETRY_CALLS = {
    "sensors": "rasfp.sensors('{t}')",
    "snapshots": "rasfp.snapshots('{t}')",
    "rank_sensors": "rasfp.rank_sensors('{t}')",
    "fit_filter": (
        f"rasfp.import_model('f', rasfp.fit_filter('{{t}}', until => '{TELEMETRY_SPLIT}'))"
    ),
    "apply_filter": "rasfp.apply_filter(rasfp.model('f'), '{t}')",
    "evaluate_filter": "rasfp.evaluate_filter(rasfp.model('f'), '{t}', 'logistic')",
    "train_detector": f"rasfp.train_detector('d', '{{t}}', until => '{TELEMETRY_SPLIT}')",
    "detect": "rasfp.detect('d', '{t}')",
    "anomaly_episodes": "rasfp.anomaly_episodes('d', '{t}')",
}


def counted(call: str, relation: str = "", per: str = "machine") -> str:
    return f"SELECT count(*) FROM {call.format(t=relation, per=per)}"


def store(name: str, query: str) -> None:
    sql(f"DROP TABLE IF EXISTS {name}; CREATE UNLOGGED TABLE {name} AS {query}")
    sql(f"VACUUM ANALYZE {name}")


def simulate_log(name: str, rows: int, arguments: str = "duration => '180 days'") -> None:
    """In the select list the simulator streams its rows; in FROM they would be stored twice."""
    store(
        name,
        "SELECT (e).ts, (e).location, (e).severity, (e).component, (e).category, (e).message FROM"
        f" (SELECT rasfp.simulate_events({rows}, {seed()}, {arguments}) AS e) AS s",
    )


def simulate_fleet(name: str, nodes: int, rows: int) -> None:
    """About so many rows of 21 sensors."""
    step = round(TELEMETRY_DAYS * 86400 * nodes / rows)
    store(
        name,
        f"SELECT * FROM rasfp.simulate_telemetry({nodes}, {seed()}, step => '{step} s',"
        f" duration => '{TELEMETRY_DAYS} days', faults => {max(4 * nodes, 12)})",
    )
