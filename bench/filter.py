"""Ranking and KD-tree selection beside their peers, and the filter's accuracy on real telemetry.

With RASFP_FULL_SIZE=1, also that of every pairing of methods.
"""

import io
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import FULL_SIZE, connection, race, real_data, report, seed, sql, target
from scipy.spatial import cKDTree

SMD_TEST_START = pd.Timestamp("2025-02-01", tz="UTC")
FEATURE_METHODS = ("info_gain", "pearson", "random", "none")
INSTANCE_METHODS = ("joint", "kd_tree", "statistic", "random", "none")


def load(table: str, columns: str, frame: pd.DataFrame) -> None:
    sql(f"CREATE TABLE {table} ({columns})")
    text = io.StringIO()
    frame.to_csv(text, index=False, header=False)
    with connection().cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
        copy.write(text.getvalue())
    sql(f"VACUUM ANALYZE {table}")


def ranking_speed(rows: int = 50_000, sensors: int = 500) -> None:
    readings = [
        f"(random() * 10 + {i} * (1 + abnormal::int / 100.0))::real" for i in range(sensors)
    ]
    names = [f"s{i}" for i in range(sensors)]
    listed = ", ".join(
        f"{reading} AS {name}" for reading, name in zip(readings, names, strict=True)
    )
    sql(
        f"CREATE TABLE wide AS SELECT to_timestamp(60 * i) AS ts, abnormal, {listed} "
        f"FROM generate_series(1, {rows}) AS i, LATERAL (SELECT i % 20 = 0 AS abnormal) AS label"
    )
    sql(f"CREATE TABLE arrays AS SELECT abnormal, ARRAY[{', '.join(names)}] AS readings FROM wide")
    sql("VACUUM ANALYZE wide, arrays")
    correlations = ", ".join(f"corr({name}, abnormal::int)" for name in names)
    seconds = race(
        {
            "reading the arrays": lambda: sql(f"SELECT sum(readings[{sensors}]) FROM arrays"),
            "corr() on each column": lambda: sql(f"SELECT {correlations} FROM wide"),
            "pearson_rank": lambda: sql(
                "SELECT rasfp.pearson_rank(readings, abnormal) FROM arrays"
            ),
            "info_gain_rank": lambda: sql(
                "SELECT rasfp.info_gain_rank(readings, abnormal) FROM arrays"
            ),
            "rank_sensors, on the columns": lambda: sql("SELECT rasfp.rank_sensors('wide')"),
        },
        rounds=3,
    )
    report(f"Ranking {sensors} sensors on {rows:,} rows", seconds, rows)
    target(
        "corr() / pearson_rank",
        seconds["corr() on each column"] / seconds["pearson_rank"],
        at_least=5,
    )
    target(
        "info_gain_rank / the read",
        seconds["info_gain_rank"] / seconds["reading the arrays"],
        at_most=3,
    )
    sql("DROP TABLE wide, arrays")


def kd_speed(rows: int = 1_000_000, width: int = 16) -> None:
    points = np.random.default_rng(seed()).random((rows, width))
    sql(
        "CREATE TABLE points AS SELECT hashint8extended(i, 0) AS id, "
        f"ARRAY[{', '.join(['random()'] * width)}] AS readings "
        f"FROM generate_series(1, {rows}::bigint) AS i"
    )
    sql("VACUUM ANALYZE points")
    seconds = race(
        {
            "reading the rows": lambda: sql(f"SELECT max(id), sum(readings[{width}]) FROM points"),
            "SciPy cKDTree, the build alone": lambda: cKDTree(points, leafsize=16),
            "kd_select": lambda: sql(
                "SELECT cardinality(rasfp.kd_select(id, readings, 16, 0.1)) FROM points"
            ),
        }
    )
    report(f"A KD-tree on {rows:,} x {width}, ids in random order", seconds, rows)
    own = seconds["kd_select"] - seconds["reading the rows"]
    target(
        "SciPy / kd_select less the read",
        seconds["SciPy cKDTree, the build alone"] / own,
        at_least=2,
    )
    sql("DROP TABLE points")


def load_smd(folder: Path) -> None:
    """The files have no times: each training file is made to end where its test file starts."""
    minute = pd.Timedelta("1min")
    frames, culprits = [], []
    for path in sorted(folder.glob("*_test.csv.gz")):
        machine = path.name.removesuffix("_test.csv.gz")
        training = pd.read_csv(folder / f"{machine}_train.csv.gz")
        frame = pd.concat([training, pd.read_csv(path)], ignore_index=True)
        frame["label"] = frame["label"].astype("Int64")
        frame.insert(0, "ts", SMD_TEST_START + (frame.index - len(training)) * minute)
        frame.insert(1, "location", machine)
        frames.append(frame)
        for line in (folder / "culprits" / f"{machine}.txt").read_text().split():
            rows, metrics = line.split(":")
            start = SMD_TEST_START + int(rows.split("-")[0]) * minute
            culprits += [(start, machine, f"m{metric}") for metric in metrics.split(",")]
    sensors = ", ".join(f"m{i} real" for i in range(1, 39))
    load("smd", f"ts timestamptz, location text, {sensors}, abnormal boolean", pd.concat(frames))
    load("smd_culprits", "ts timestamptz, location text, sensor text", pd.DataFrame(culprits))
    sql(f"CREATE VIEW smd_test AS SELECT * FROM smd WHERE ts >= '{SMD_TEST_START}'")


def load_m100(folder: Path) -> None:
    """Nodes differ in their sensors, so the table is long. Abnormal means drained."""
    frames = []
    for path in sorted(folder.glob("ipmi_*.csv.gz")):
        node = path.name.removeprefix("ipmi_").removesuffix(".csv.gz")
        drains = pd.read_csv(folder / f"nagios_{node}.csv.gz")[["timestamp", "nagiosdrained"]]
        frame = pd.read_csv(path).melt("timestamp").merge(drains, how="left")
        frame["nagiosdrained"] = frame["nagiosdrained"].clip(upper=1).astype("Int64")
        frames.append(frame.assign(location=node))
    columns = "ts timestamptz, sensor text, value real, abnormal boolean, location text"
    load("m100", columns, pd.concat(frames))


def blind_selection() -> None:
    """Fitted on the training files, which have no labels, and judged on all of the test files."""
    print("\nThe default filter on smd, blind to the labels")
    for instances in INSTANCE_METHODS[:-1]:
        rows = sql(
            "SELECT classifier, space_savings, diagnosis_accuracy, f_measure, raw_f_measure "
            "FROM rasfp.evaluate_filter(rasfp.fit_filter('smd', instances => %s, until => %s), "
            "'smd_test', culprits => 'smd_culprits')",
            instances,
            SMD_TEST_START,
        )
        figures = ", ".join(f"{row[0]} {row[3]:.3f} (raw {row[4]:.3f})" for row in rows)
        print(f"  {instances:<10} saves {rows[0][1]:.1%}, diagnosis {rows[0][2]:.3f}; F: {figures}")
        if instances == "joint":
            default = rows
    target("cells saved, %", 100 * default[0][1], at_least=85.6)
    target("diagnosis accuracy", default[0][2], at_least=0.75)
    for classifier, _, _, filtered, raw in default:
        target(f"F-measure of {classifier}, filtered / raw", filtered / raw, at_least=1)


def grid(telemetry: str, culprits: str | None) -> None:
    """Fitted and trained on the first half of the time, and judged on the second."""
    [(split,)] = sql(f"SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY ts) FROM {telemetry}")
    print(f"\nEvery pairing on {telemetry}, at ratios of 0.5 for features and 0.28 for instances\n")
    print(
        "| Features | Instances | Saved | Diagnosis | F, SVM | F, logistic | F, MLP "
        "| Analysis time |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for features, instances in product(FEATURE_METHODS, INSTANCE_METHODS):
        rows = sql(
            "SELECT space_savings, diagnosis_accuracy, f_measure, analysis_time "
            "FROM rasfp.evaluate_filter(rasfp.fit_filter(%s, %s, %s, 0.5, 0.28, until => %s), %s, "
            "split => %s, culprits => %s)",
            *(telemetry, features, instances, split, telemetry, split, culprits),
        )
        f_measures = " | ".join(f"{row[2]:.3f}" for row in rows)
        seconds = sum(row[3].total_seconds() for row in rows)
        print(
            f"| {features} | {instances} | {rows[0][0]:.1%} | {rows[0][1]:.3f} | {f_measures} "
            f"| {seconds:.2f} s |"
        )


def speed() -> None:
    ranking_speed()
    kd_speed()


def accuracy() -> None:
    if smd := real_data("smd"):
        load_smd(smd)
        blind_selection()
        if FULL_SIZE:
            grid("smd_test", "smd_culprits")
    if FULL_SIZE and (m100 := real_data("m100")):
        load_m100(m100)
        grid("m100", None)


if __name__ == "__main__":
    speed()
    accuracy()
