"""What the benchmarks share: the server, the clock and the report."""

import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import psycopg

SAMPLING_SECONDS = 0.005

# The share of their rows that the cases too long for every run take: none, unless asked.
FULL_SIZE = float(os.environ.get("RASFP_FULL_SIZE") or 0)


@cache
def seed() -> int:
    """Fresh for each run, so that nothing is tuned to it. SEED repeats a run."""
    chosen = int(os.environ.get("SEED", secrets.randbelow(10**6)))
    print(f"SEED={chosen}")
    return chosen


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


def time_and_memory(query: str) -> tuple[float, float]:
    """A statement's seconds in a new session, and the most private memory that it held, in MB."""
    done, peak_kb = threading.Event(), 0

    def watch(status: Path) -> None:
        nonlocal peak_kb
        while not done.wait(SAMPLING_SECONDS):
            peak_kb = max(peak_kb, int(status.read_text().split("RssAnon:")[1].split()[0]))

    with psycopg.connect(autocommit=True) as session:
        session.execute("LOAD 'rasfp'")
        watcher = threading.Thread(
            target=watch, args=[Path(f"/proc/{session.info.backend_pid}/status")]
        )
        watcher.start()
        started = time.perf_counter()
        try:
            session.execute(query)
            seconds = time.perf_counter() - started
        finally:
            done.set()
            watcher.join()
    return seconds, peak_kb / 1024


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Prints Markdown, as docs/benchmarks.md has it, a row as soon as it is known."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def figure(value: float) -> str:
    """To two digits, or whole."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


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
