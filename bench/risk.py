"""Risk now, and one step of a monitor, on a large indexed table.

A call's cost follows the rows of the model's longest span, not the table. So the table has a long
stretch at the rate of 50 M rows in five years, then five days at ten times that rate.
"""

from datetime import UTC, datetime, timedelta
from functools import partial

from harness import FULL_SIZE, race, report, sql, target

ROWS_A_DAY = 27_400
DENSE_DAYS = 5
START = datetime(2020, 1, 1, tzinfo=UTC)
TRAINING_DAYS = 45
SPAN = timedelta(hours=84)


def add_rows(start: datetime, days: int, rows_a_day: int, seed: int) -> None:
    sql(
        "INSERT INTO log SELECT (e).ts, (e).location, (e).severity, (e).component, (e).category,"
        " (e).message FROM (SELECT rasfp.simulate_events(%s, %s, %s, %s) AS e) AS simulated",
        days * rows_a_day,
        seed,
        start,
        timedelta(days=days),
    )


def build(days: int) -> None:
    sql(
        "CREATE UNLOGGED TABLE log (ts timestamptz, location text, severity text, component text,"
        " category text, message text)"
    )
    add_rows(START, days, ROWS_A_DAY, 401)
    add_rows(START + timedelta(days=days), DENSE_DAYS, 10 * ROWS_A_DAY, 402)
    sql("CREATE INDEX ON log (ts)")
    sql("VACUUM ANALYZE log")
    for per in ["machine", "rack"]:
        sql(
            "SELECT rasfp.train_predictor(%s, 'log', 'blend', per => %s, until => %s)",
            per,
            per,
            START + timedelta(days=TRAINING_DAYS),
        )


def measure(as_of: datetime) -> None:
    since, until = as_of - SPAN, as_of + timedelta(minutes=1)
    [(rows,)] = sql("SELECT count(*) FROM log WHERE ts BETWEEN %s AND %s", since, as_of)
    read = (
        "SELECT count((ts, location, severity, component, category, message)) FROM log"
        " WHERE ts BETWEEN %s AND %s"
    )
    risk = "SELECT * FROM rasfp.risk(%s, 'log', %s)"
    step = "SELECT state FROM rasfp._predict_step(rasfp.model('machine'), 'log', {}, %s, %s)"
    sql("CREATE TABLE saved (state bytea)")
    sql("ALTER TABLE saved ALTER state SET STORAGE EXTERNAL")
    sql(
        f"INSERT INTO saved {step.format('NULL')} WHERE state IS NOT NULL", as_of - SPAN / 84, as_of
    )
    [(state_bytes,)] = sql("SELECT length(state) FROM saved")
    next_step = f"SELECT count(*) FROM ({step.format('(TABLE saved)')}) AS step"
    seconds = race(
        {
            "reading those rows": partial(sql, read, since, as_of),
            "risk, per machine": partial(sql, risk, "machine", as_of),
            "risk, per rack": partial(sql, risk, "rack", as_of),
            "a monitor's step of one minute": partial(sql, next_step, as_of, until),
        },
        rounds=5,
    )
    sql("DROP TABLE saved")
    report(f"{rows:,} rows in the last 84 h; a state of {state_bytes / 1e6:.1f} MB", seconds, rows)
    for name in ["risk, per machine", "risk, per rack"]:
        target(f"{name}, ms", 1000 * seconds[name], at_most=100)


def main() -> None:
    days = max(73, round(1776 * FULL_SIZE))
    sql("SET client_min_messages = warning")
    build(days)
    print(f"\nAn indexed table of {(days + 10 * DENSE_DAYS) * ROWS_A_DAY:,} simulated rows")
    measure(START + timedelta(days=days - 1))
    measure(START + timedelta(days=days + DENSE_DAYS, hours=-1))


main()
