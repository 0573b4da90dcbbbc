"""What the benchmarks share: the server, the clock and the report."""

import os
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import psycopg


@cache
def connection() -> psycopg.Connection[tuple[Any, ...]]:
    """The session on the throw-away server, whose database has the extension."""
    return psycopg.connect(autocommit=True, prepare_threshold=None)


def sql(query: str, *parameters: object) -> list[tuple[Any, ...]]:
    """Runs a statement, with a parameter for each %s, and returns its rows if it has any."""
    cursor = connection().execute(query, parameters or None)
    return cursor.fetchall() if cursor.description else []


def real_data(name: str) -> Path | None:
    """A file under RASFP_DATA. When it is absent, says so and returns None."""
    folder = os.environ.get("RASFP_DATA")
    if folder and (path := Path(folder, name)).exists():
        return path
    print(f"skipped: RASFP_DATA has no {name}")
    return None


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each one's best time, in seconds. They take turns, so that drift affects all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, run in contenders.items():
            started = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


def report(title: str, seconds: Mapping[str, float], items: int, unit: str = "rows") -> None:
    """Prints each time, and the rate at which it got through the items."""
    print(f"\n{title}")
    for name, taken in seconds.items():
        print(f"  {name:<44}{taken:9.3f} s{items / taken:16,.0f} {unit}/s")


def target(
    what: str, measured: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Prints a figure beside its target. A miss is no error: times depend on the machine."""
    if at_least is not None:
        wanted, is_met = f"at least {at_least:,}", measured >= at_least
    elif at_most is not None:
        wanted, is_met = f"at most {at_most:,}", measured <= at_most
    else:
        raise ValueError("a target needs at_least or at_most")
    print(f"  {what}: {measured:,.2f} (target: {wanted}; {'met' if is_met else 'MISSED'})")
