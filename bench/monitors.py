"""Monitors on simulated data: a backlog, a minute's run as the table grows, and a large fleet."""

from functools import partial

from harness import figure, race, report, sql, table, target

TRAINED = "2025-02-01 00:00Z"
LIVE = "2025-06-29 00:00Z"
NODES = 10_000


def seconds(query: str) -> float:
    return race({query: partial(sql, query)}, rounds=1)[query]


def minute_run(monitor: str, table_name: str, source: str, start: str, minute: int) -> float:
    """Adds a minute's rows, and times the run that scores them."""
    sql(
        f"INSERT INTO {table_name} SELECT * FROM {source}"
        " WHERE ts - %s::timestamptz >= %s * interval '1 min'"
        "   AND ts - %s::timestamptz < %s * interval '1 min'",
        start,
        minute,
        start,
        minute + 1,
    )
    return seconds(f"CALL rasfp.run_monitors('{monitor}')")


def event_log() -> None:
    sql("CREATE TABLE log AS SELECT (e).* FROM (SELECT rasfp.simulate_events(2000000) AS e) AS s")
    sql("CREATE INDEX ON log (ts)")
    sql(
        f"SELECT rasfp.train_predictor('p', 'log', 'boosting', per => 'rack', until => '{TRAINED}')"
    )

    # Both tables hold the model's longest span, so the two monitors have the same state.
    runs = {}
    for name, since in (("small", "2025-06-24"), ("large", "2025-01-01")):
        sql(f"CREATE TABLE {name} AS SELECT * FROM log WHERE ts >= '{since}' AND ts < '{LIVE}'")
        sql(f"CREATE INDEX ON {name} (ts)")
        sql(f"VACUUM ANALYZE {name}")
        sql(f"SELECT rasfp.add_monitor('{name}', 'p', '{name}', '2025-06-28 23:00Z', delay => '0')")
        sql(f"CALL rasfp.run_monitors('{name}')")
        times = sorted(minute_run(name, name, "log", LIVE, minute) for minute in range(21))
        runs[name] = (sql(f"SELECT count(*) FROM {name}")[0][0], times[10])
    table(
        "A predictor's run on a minute of a simulated log (median of 21)",
        ["Rows in the table", "ms"],
        ([f"{rows:,}", figure(1000 * taken)] for rows, taken in runs.values()),
    )
    target("large table / small table", runs["large"][1] / runs["small"][1], at_most=1.5)

    since = "2025-06-01 00:00Z"
    sql(f"SELECT rasfp.add_monitor('backlog', 'p', 'log', '{since}', retrain_every => '60 days')")
    report(
        "A month's backlog, in 48 racks",
        {
            "predict": seconds(f"SELECT count(*) FROM rasfp.predict('p', 'log', '{since}')"),
            "run_monitors": seconds("CALL rasfp.run_monitors('backlog')"),
            "alert_outcomes": seconds("SELECT count(*) FROM rasfp.alert_outcomes('backlog')"),
            "alert_accuracy": seconds("SELECT * FROM rasfp.alert_accuracy('backlog')"),
            "run_retraining": seconds("CALL rasfp.run_retraining('backlog')"),
        },
        sql("SELECT rows FROM rasfp.monitors WHERE name = 'backlog'")[0][0],
    )


def fleet() -> None:
    start = "2025-01-01 00:40Z"
    sql(f"""CREATE TABLE readings AS SELECT ts, location, inlet_temp, cpu0_temp, cpu1_temp, fan0
            FROM rasfp.simulate_telemetry({NODES}, duration => '48 min', faults => 0)""")
    sql(f"CREATE TABLE sensors AS SELECT * FROM readings WHERE ts < '{start}'")
    sql("CREATE INDEX ON sensors (ts)")
    sql("SELECT rasfp.train_detector('d', 'sensors')")
    sql("SELECT rasfp.add_monitor('fleet', 'd', 'sensors', delay => '0')")
    quiet = [minute_run("fleet", "sensors", "readings", start, minute) for minute in range(4)]
    sql("UPDATE readings SET cpu0_temp = cpu0_temp + 60"
        f" WHERE ts >= '{start}' AND right(location, 1) < '3'")  # fmt: skip
    hot = [minute_run("fleet", "sensors", "readings", start, minute) for minute in range(4, 8)]
    alerts = sql("SELECT count(*) FROM rasfp.alerts WHERE monitor = 'fleet'")[0][0]

    taken = {"a minute's run": min(quiet[2:]), f"the slowest with {alerts:,} alerts": max(hot)}
    for name, query in {
        "monitor_scores, one minute": "SELECT count(*) FROM rasfp.monitor_scores("
        f"'fleet', '{start}', timestamptz '{start}' + '1 min')",
        "drain_list": "SELECT * FROM rasfp.drain_list('fleet')",
        "status": "SELECT * FROM rasfp.status",
        "acknowledge_alert": "SELECT rasfp.acknowledge_alert(id)"
        " FROM (SELECT id FROM rasfp.alerts LIMIT 1) AS a",
        "add_silence, end_silence": "SELECT rasfp.end_silence(id)"
        " FROM rasfp.add_silence('fleet', '', 'infinity') AS id",
        "pause_monitor": "SELECT rasfp.pause_monitor('fleet')",
        "remove_monitor": "SELECT rasfp.remove_monitor('fleet')",
    }.items():
        taken[name] = seconds(query)
    table(
        f"A detector on {NODES:,} simulated nodes of 4 sensors",
        ["Work", "ms"],
        ([name, figure(1000 * value)] for name, value in taken.items()),
    )


if __name__ == "__main__":
    event_log()
    fleet()
