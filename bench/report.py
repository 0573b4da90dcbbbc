"""The time and size of a report, beside its parts, and of dashboards' queries."""

from functools import partial

from harness import race, report, sql, target

ROWS = 1_000_000
DAY = "'2025-06-01Z', '2025-06-02Z'"
REPORT = "SELECT length(rasfp.report('events', 'nodes', 'machine', 'nodes'))"


def load() -> None:
    sql(f"CREATE TABLE events AS SELECT * FROM rasfp.simulate_events({ROWS})")
    sql(
        "CREATE TABLE nodes AS SELECT * FROM rasfp.simulate_telemetry(100, start => '2025-05-25Z',"
        " duration => '8 days', step => '10 min', faults => 20, healthy => '7 days')"
    )
    for table in ("events", "nodes"):
        sql(f"CREATE INDEX ON {table} (ts)")
        sql(f"VACUUM ANALYZE {table}")
    sql("SELECT rasfp.train_predictor('machine', 'events', 'logistic', until => '2025-05-01Z')")
    sql("SELECT rasfp.train_detector('nodes', 'nodes', until => '2025-06-01Z')")
    sql("SELECT rasfp.add_monitor('nodes', 'nodes', 'nodes')")
    sql("CALL rasfp.run_monitors()")


def reports() -> None:
    queries = {
        "check_events, which is one pass": "SELECT count(*) FROM rasfp.check_events('events')",
        "report on the events": "SELECT length(rasfp.report('events'))",
        "backtest": "SELECT count(*) FROM rasfp.backtest('machine', 'events')",
        "anomaly_episodes": "SELECT count(*) FROM rasfp.anomaly_episodes('nodes', 'nodes')",
        "report on everything": REPORT,
    }
    seconds = race({name: partial(sql, query) for name, query in queries.items()}, rounds=2)
    report("Simulated: 1 M events on 49,152 nodes, and 100 nodes' sensors", seconds, ROWS, "events")
    target("the page, in kB", sql(REPORT)[0][0] / 1000, at_most=400)


def dashboards() -> None:
    calls = {
        "event_series": f"rasfp.event_series('events', {DAY}, '10m', by => 'rack')",
        "incident_annotations": f"rasfp.incident_annotations('events', {DAY})",
        "sensor_series": f"rasfp.sensor_series('nodes', 'cpu0_temp', {DAY}, '10m')",
        "score_series": f"rasfp.score_series('nodes', {DAY}, '10m')",
        "alert_annotations": f"rasfp.alert_annotations('nodes', {DAY})",
        "retention_series": "rasfp.retention_series",
        "sources": "rasfp.sources",
    }
    seconds = race({name: partial(sql, f"SELECT * FROM {call}") for name, call in calls.items()})
    report("A dashboard's queries over one day of that", seconds, 1, "queries")
    target("the slowest, in ms", 1000 * max(seconds.values()), at_most=100)


sql("SET client_min_messages = warning")
load()
reports()
dashboards()
