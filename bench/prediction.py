"""Failure prediction: F1 by incident on real and simulated logs, and the speed of each call."""

import subprocess
from functools import partial

from harness import race, real_data, report, sql, target

# The F1 that each task must reach: 0.05 below the best of the usual methods on it.
FLOORS = {
    "lanl_nodes": 0.091,
    "lanl_switches": 0.602,
    "lanl_file_system": 0.403,
    "mira_coolant": 0.056,
    "mira_power": 0.293,
}
SPLIT = "2025-05-01 00:00Z"


def real_tasks() -> None:
    if not (real_data("lanl/events.csv.gz") and real_data("mira/fatal_events.csv.gz")):
        return
    subprocess.run(["psql", "-Xq", "-vON_ERROR_STOP=1", "-f", "bench/real_tasks.sql"], check=True)
    print("\nReal logs: F1 by incident, horizon 2 h")
    for task, method, incidents, alarms, f1, low, high in sql(
        "SELECT task, method || coalesce(': ' || chosen, ''), incidents, alarms, f1, f1_low,"
        " f1_high FROM scores ORDER BY number, is_baseline, method"
    ):
        interval = "" if low is None else f" ({low:.2f} to {high:.2f})"
        print(
            f"  {task:<18}{method:<22}{incidents:5} incidents{alarms:7} alarms  {f1:.3f}{interval}"
        )
    scores = dict(sql("SELECT task, f1 FROM scores WHERE NOT is_baseline"))
    for task, floor in FLOORS.items():
        target(task, scores[task], at_least=floor)
    target("mean", sum(scores.values()) / len(scores), at_least=0.4)


def simulate(rows: int, seed: int, warned: float = 0.7) -> None:
    sql("DROP TABLE IF EXISTS log")
    sql(
        "CREATE TABLE log AS SELECT (event).*"
        " FROM (SELECT rasfp.simulate_events(%s, %s, warned => %s) AS event) AS simulated",
        rows,
        seed,
        warned,
    )
    sql("VACUUM ANALYZE log")


def train(per: str = "machine") -> None:
    sql("SELECT rasfp.train_predictor('m', 'log', per => %s, until => %s)", per, SPLIT)


def planted_precursors() -> None:
    print("\nSimulated logs: F1 as a share of that from alarming at each planted precursor")
    for rows, seed in [(100_000, 101), (200_000, 102), (1_000_000, 103)]:
        simulate(rows, seed)
        train()
        [(f1,)] = sql("SELECT f1 FROM rasfp.backtest('m', 'log') WHERE NOT is_baseline")
        # Every such alarm is true. It catches its own incident and any other within the hour.
        [(recall,)] = sql(
            "SELECT avg(EXISTS (SELECT FROM log WHERE planted = 'precursor'"
            "   AND ts >= started - interval '1 h' AND ts < started - interval '1 min')::integer)"
            " FROM rasfp.incidents('log', since => %s)",
            SPLIT,
        )
        knowing = float(2 * recall / (1 + recall))
        target(f"{rows:,} rows, {f1:.3f} of {knowing:.3f}", f1 / knowing, at_least=0.9)

    claims = 0
    for seed in range(201, 206):
        simulate(100_000, seed, warned=0)
        train()
        claims += sql("SELECT beats_baselines FROM rasfp.backtest('m', 'log') LIMIT 1")[0][0]
    target("of 5 logs with no precursors, those where it claims to win", claims, at_most=0)


def speed() -> None:
    for rows, per in [(200_000, "machine"), (5_000_000, "machine"), (5_000_000, "rack")]:
        simulate(rows, 301)
        read = "SELECT count((ts, location, severity, component, category, message)) FROM log"
        seconds = race({"train_predictor, on two thirds": partial(train, per)}, rounds=1) | race(
            {
                "reading the rows": partial(sql, read),
                "incidents": partial(sql, "SELECT count(*) FROM rasfp.incidents('log')"),
                "predict": partial(sql, "SELECT count(*) FROM rasfp.predict('m', 'log')"),
                "backtest, on one third": partial(sql, "SELECT rasfp.backtest('m', 'log')"),
            },
            rounds=2,
        )
        report(f"{rows:,} simulated rows over 180 days, per {per}", seconds, rows)
        target("predict, millions of rows a second", rows / seconds["predict"] / 1e6, at_least=1)


def many_moments() -> None:
    """Where scopes are mostly silent, the clock gives many predictions for each event."""
    simulate(100_000, 302)
    for per in ["rack", "node"]:
        sql("SELECT rasfp.train_predictor('m', 'log', 'blend', per => %s, until => %s)", per, SPLIT)
        predict = partial(sql, "SELECT count(*) FROM rasfp.predict('m', 'log')")
        [(moments,)] = predict()
        seconds = race({"predict": predict}, rounds=1)
        report(f"{moments:,} moments from 100,000 rows, per {per}", seconds, moments, "moments")


sql("SET client_min_messages = warning")
real_tasks()
planted_precursors()
speed()
many_moments()
