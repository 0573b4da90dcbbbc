"""The anomaly detectors: accuracy beside scikit-learn's, blame, false alarms and speed.

PARTS picks among accuracy, incidents, alarms and speed. SETS picks the data for accuracy:
developed, held_back or both. Every figure is row by row, with no point adjustment.
"""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from harness import connection, race, real_data, report, sql, target
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM

PARTS = os.environ.get("PARTS", "accuracy incidents alarms speed").split()
SETS = os.environ.get("SETS", "developed held_back").split()
PEERS = os.environ.get("PEERS", "1") == "1"

# The method and its constants were chosen with the first of each pair in view, and not the second.
SMD = {
    "developed": ["1-2", "1-4", "1-8", "2-4", "3-2", "3-10"],
    "held_back": ["1-3", "1-5", "2-3", "2-5", "3-5"],
}
M100_NODES = [10, 104, 322, 355]  # node 949 is drained throughout training
CHILLED_WATER = "quanah/quanah_2019-03-21_chilled_water.csv.gz"
OVERHEAT = "quanah/quanah_2019-06-23_overheat_compute-6-2.csv.gz"
QUIET_DAYS = "quanah/quanah_2020-04-24_3days.csv.gz"
PEER_SAMPLE = 5000

Array: TypeAlias = NDArray[np.float64]


@dataclass
class Task:
    """Rows with ts, location and sensors. Those before the split are for training."""

    name: str
    frame: pd.DataFrame
    split: pd.Timestamp
    labels: pd.Series  # NaN where unknown
    culprits: list[tuple[int, int, set[str]]] = field(default_factory=list)


def read(name: str) -> pd.DataFrame | None:
    path = real_data(name)
    if path is None:
        return None
    frame = pd.read_csv(path).rename(columns={"timestamp": "ts", "node": "location"}).copy()
    if "ts" in frame:
        frame["ts"] = pd.to_datetime(frame["ts"], utc=True)
    return frame


def load(frame: pd.DataFrame, table: str = "telemetry") -> None:
    types = {"ts": "timestamptz", "location": "text"}
    columns = ", ".join(f'"{name}" {types.get(name, "float8")}' for name in frame.columns)
    sql(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns})")
    text = io.StringIO()
    frame.to_csv(text, index=False, header=False)
    with connection().cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
        copy.write(text.getvalue())


def smd_tasks(machines: list[str]) -> Iterator[Task]:
    for machine in machines:
        train, test = (read(f"smd/machine-{machine}_{part}.csv.gz") for part in ("train", "test"))
        listing = real_data(f"smd/culprits/machine-{machine}.txt")
        if train is None or test is None or listing is None:
            continue
        frame = pd.concat([train, test], ignore_index=True)
        labels = frame.pop("label")
        frame["ts"] = pd.date_range("2020-01-01", periods=len(frame), freq="min", tz="UTC")
        culprits = []
        for line in listing.read_text().split():
            span, metrics = line.split(":")
            start, end = map(int, span.split("-"))
            culprits.append((start, end, {f"m{metric}" for metric in metrics.split(",")}))
        yield Task(machine, frame.assign(location=""), frame["ts"][len(train)], labels, culprits)


def plant(rows: Array, spread: Array, kind: int, random: np.random.Generator) -> Array:
    """An offset, a collapse, added noise or a ramp."""
    return [
        rows + spread * random.uniform(1.5, 4) * random.choice([-1, 1]),
        rows * random.uniform(0, 0.5),
        rows + spread * random.normal(0, 1.5, rows.shape),
        rows + spread * np.linspace(0.5, 4, len(rows))[:, None],
    ][kind % 4]


def planted_tasks(lengths: list[int], pause: int) -> Iterator[Task]:
    """Simulated faults in the second half of SMD's training files, as means of five minutes."""
    random = np.random.default_rng(4)
    for machine in SMD["developed"]:
        if (minutes := read(f"smd/machine-{machine}_train.csv.gz")) is None:
            continue
        means = minutes.groupby(minutes.index // 5).mean()
        means = means.loc[:, means.std() > 0]
        rows, labels, half = means.to_numpy(copy=True), np.zeros(len(means)), len(means) // 2
        spread = rows[:half].std(axis=0)
        for kind, start in enumerate(range(half + 30, len(rows) - max(lengths), pause)):
            span = slice(start, start + random.choice(lengths))
            hit = random.choice(len(spread), random.choice([1, 2, 4, 8]), replace=False)
            rows[span, hit] = plant(rows[span, hit], spread[hit], kind, random)
            labels[span] = 1
        times = pd.date_range("2020-01-01", periods=len(rows), freq="5min", tz="UTC")
        frame = pd.DataFrame(rows, columns=means.columns).assign(ts=times, location="")
        yield Task(machine, frame, times[half], pd.Series(labels))


def m100_tasks() -> Iterator[Task]:
    for node in M100_NODES:
        frame, checks = (read(f"m100/{kind}_node{node}.csv.gz") for kind in ("ipmi", "nagios"))
        if frame is not None and checks is not None:
            drained = frame["ts"].map(checks.set_index("ts")["nagiosdrained"])
            split = pd.Timestamp("2022-09-15", tz="UTC")
            yield Task(str(node), frame.assign(location=""), split, drained)


def davide_tasks() -> Iterator[Task]:
    if (frame := read("davide/hpc.csv.gz")) is not None:
        labels = frame.pop("anomaly")
        yield Task("node", frame.assign(location=""), frame["ts"][3000], labels)


def quanah_tasks() -> Iterator[Task]:
    """The data's authors name the incidents. Which rows they cover is model-labelled."""
    if (frame := read(CHILLED_WATER)) is not None:
        lost = frame["ts"] >= pd.Timestamp("2019-03-21 15:40", tz="UTC")
        labels = lost.astype(float).where(frame["inlet_temp"].notna())
        yield Task("water", frame, pd.Timestamp("2019-03-21 15:00", tz="UTC"), labels)
    if (frame := read(OVERHEAT)) is not None:
        hot = (frame["location"] == "compute-6-2") & (frame["cpu2_temp"] > 90)
        yield Task("overheat", frame, pd.Timestamp("2019-06-24 06:00", tz="UTC"), hot.astype(float))


def mahalanobis(train: Array, test: Array) -> Any:
    precision = np.linalg.pinv(np.cov(train.T), hermitian=True)
    return ((test @ precision) * test).sum(axis=1)


def pca_residual(train: Array, test: Array) -> Any:
    pca = PCA(0.95).fit(train)
    return ((test - pca.inverse_transform(pca.transform(test))) ** 2).sum(axis=1)


def forest(train: Array, test: Array, seed: int = 0) -> Any:
    return -IsolationForest(random_state=seed).fit(train).score_samples(test)


def thinned(rows: Array) -> Array:
    return rows[:: -(-len(rows) // PEER_SAMPLE)]


PEER_METHODS: dict[str, Callable[[Array, Array], Any]] = {
    "forest": forest,
    "svm": lambda train, test: -OneClassSVM(nu=0.05).fit(thinned(train)).score_samples(test),
    "neighbour": lambda train, test: (
        NearestNeighbors(n_neighbors=1).fit(thinned(train)).kneighbors(test)[0][:, 0]
    ),
    "pca": pca_residual,
    "mahalanobis": mahalanobis,
}


def peer_precisions(
    task: Task, is_scored: pd.Series, methods: dict[str, Callable[[Array, Array], Any]]
) -> dict[str, float]:
    sensors = task.frame.drop(columns=["ts", "location"])
    train = sensors[task.frame["ts"] < task.split]
    scaled = ((sensors - train.mean()) / train.std().replace(0, 1)).fillna(0)
    rows = scaled.loc[train.index].to_numpy(), scaled[is_scored].to_numpy()
    return {
        name: average_precision_score(task.labels[is_scored] > 0, method(*rows))
        for name, method in methods.items()
    }


def blame(task: Task, scored: pd.DataFrame) -> dict[str, float]:
    """The share of an incident's k culprits among the first k sensors: a mean over incidents."""
    at_peak, in_each_row = [], []
    for start, end, culprits in task.culprits:
        rows = scored.iloc[start:end]
        k = len(culprits)
        shares = [len(culprits & set(sensors[:k])) / k for sensors in rows["sensors"]]
        at_peak.append(shares[rows["score"].argmax()])
        in_each_row.append(float(np.mean(shares)))
    return {"blame at peak": float(np.mean(at_peak)), "blame by row": float(np.mean(in_each_row))}


def figures(task: Task) -> dict[str, float]:
    load(task.frame)
    sql("SELECT rasfp.train_detector('d', 'telemetry', until => %s)", task.split)
    found = pd.DataFrame(
        sql("SELECT ts, location, score, anomalous, sensors "
            "FROM rasfp.detect('d', 'telemetry', since => %s)", task.split),
        columns=["ts", "location", "score", "anomalous", "sensors"],
    )  # fmt: skip
    found["ts"] = pd.to_datetime(found["ts"], utc=True)
    is_scored = (task.frame["ts"] >= task.split) & task.labels.notna()
    scored = task.frame.loc[is_scored, ["ts", "location"]].merge(found, how="left")
    abnormal = task.labels[is_scored].to_numpy() > 0
    result = {"chance": abnormal.mean(), "auto": average_precision_score(abnormal, scored["score"])}
    if PEERS:
        result |= peer_precisions(task, is_scored, PEER_METHODS)
    result["recall"] = scored["anomalous"][abnormal].mean()
    result["false alarms"] = scored["anomalous"][~abnormal].mean()
    return result | (blame(task, scored) if task.culprits else {})


def accuracy_table(title: str, tasks: Iterator[Task]) -> pd.DataFrame:
    table = pd.DataFrame({task.name: figures(task) for task in tasks}).T
    if not table.empty:
        shown = pd.concat([table, table.mean().to_frame("mean").T])
        print(f"\nAverage precision: {title}\n{shown.round(3).to_string()}")
    return table


def accuracy() -> None:
    smd = pd.concat(accuracy_table(f"smd, {name}", smd_tasks(SMD[name])) for name in SETS)
    if not smd.empty:
        target(f"mean over {len(smd)} machines", smd["auto"].mean(), at_least=0.45)
        target("blame at an incident's peak", smd["blame at peak"].mean(), at_least=0.75)
        target("blame over an incident's rows", smd["blame by row"].mean(), at_least=0.75)
    for fleet, kept_as, tasks in (
        ("davide", "developed", davide_tasks),
        ("quanah", "developed", quanah_tasks),
        ("planted, 20 to 150 minutes", "developed", partial(planted_tasks, [4, 8, 16, 30], 150)),
        ("planted, 4 to 36 hours", "developed", partial(planted_tasks, [48, 144, 432], 600)),
        ("m100", "held_back", m100_tasks),
    ):
        if kept_as not in SETS:
            continue
        means = accuracy_table(f"{fleet}, {kept_as}", tasks()).mean()
        if PEERS and len(means):
            target("auto / best peer", means["auto"] / means[[*PEER_METHODS]].max(), at_least=1.2)
    for task in davide_tasks() if PEERS and "developed" in SETS else ():
        forests: dict[str, Any] = {str(seed): partial(forest, seed=seed) for seed in range(10)}
        found = pd.Series(peer_precisions(task, task.frame["ts"] >= task.split, forests))
        print(f"\nThe forest on davide, 10 seeds: {found.agg(['min', 'mean', 'max']).to_dict()}")


def incidents() -> None:
    """With defaults, so that each detector is trained on its whole file, faults included."""
    for name, query in (
        (CHILLED_WATER, "SELECT location, started::text, ended::text, places, cause, sentence "
                        "FROM rasfp.anomaly_episodes('d', 'telemetry') LIMIT 5"),
        (OVERHEAT, "SELECT location, anomalous, round(peak_score::numeric, 2), sentence "
                   "FROM rasfp.server_health('d', 'telemetry') LIMIT 5"),
    ):  # fmt: skip
        if (frame := read(name)) is not None:
            load(frame)
            sql("SELECT rasfp.train_detector('d', 'telemetry')")
            print(f"\n{name}")
            for row in sql(query):
                print("  " + " | ".join(map(str, row)))


def alarm_shares(title: str, split: str) -> None:
    print(f"\nShare of later rows that are anomalous: {title}")
    for budget in (0.001, 0.01):
        sql("SELECT rasfp.train_detector('d', 'telemetry', until => %s::timestamptz, options => "
            "jsonb_build_object('false_alarms', %s))", split, budget)  # fmt: skip
        counts = dict(sql("SELECT cause, count(*) FROM rasfp.detect('d', 'telemetry', "
                          "since => %s::timestamptz) GROUP BY 1", split))  # fmt: skip
        total = sum(counts.values())
        causes = ", ".join(f"{cause} {n / total:.4f}" for cause, n in counts.items() if cause)
        print(f"  budget {budget}: {1 - counts[None] / total:.4f} ({causes})")


def alarms() -> None:
    for nodes in (1, 16):
        sql("DROP TABLE IF EXISTS telemetry")
        sql(f"""CREATE TABLE telemetry AS SELECT * FROM rasfp.simulate_telemetry(
                    nodes => {nodes}, seed => 77, duration => '21 days', faults => 0)""")
        alarm_shares(f"{nodes} simulated, healthy", "2025-01-08 00:00+00")
    if (frame := read(QUIET_DAYS)) is not None:
        load(frame)
        alarm_shares("Quanah, three days with no known incident", "2020-04-26 06:00+00")
        load(frame.drop(columns=["cpu_usage", "memory_usage"]))
        alarm_shares("the same, with the hardware's sensors alone", "2020-04-26 06:00+00")


def detect_speed(title: str, nodes: int, days: int, step: str) -> None:
    """Simulated nodes have 21 sensors; noisy sums of those make up the 38."""
    sensors = [name for (name,) in sql(
        "SELECT unnest(proargnames[10:30]) FROM pg_proc WHERE proname = 'simulate_telemetry'"
    )]  # fmt: skip
    extra = [f"({sensors[i]} + {sensors[i + 1]} + random())::real AS sum{i}" for i in range(17)]
    sql("DROP TABLE IF EXISTS telemetry")
    sql(f"""CREATE TABLE telemetry AS SELECT ts, location, {", ".join(sensors + extra)}
            FROM rasfp.simulate_telemetry({nodes}, 5, duration => '{days} days',
                                          step => '{step}')""")
    sql("VACUUM telemetry")
    rows = sql("SELECT count(*) FROM telemetry")[0][0]
    queries = {
        "train_detector": "SELECT rasfp.train_detector('d', 'telemetry')",
        "reading the rows": "SELECT count(sum16) FROM telemetry",
        "detect": "SELECT max(score), max(sensors[1]) FROM rasfp.detect('d', 'telemetry')",
        "anomaly_episodes": "SELECT count(*) FROM rasfp.anomaly_episodes('d', 'telemetry')",
    }
    seconds = race({name: partial(sql, query) for name, query in queries.items()}, rounds=2)
    report(f"38 simulated sensors, {title}", seconds, rows)
    target("detect, rows/s", rows / seconds["detect"], at_least=300_000)


def svm_speed(title: str, readings: Array, nu: float) -> None:
    times = pd.date_range("2020-01-01", periods=len(readings), freq="s", tz="UTC")
    load(pd.DataFrame({"ts": times, "reading": readings}))
    scaled = ((readings - readings.mean()) / readings.std())[:, None]
    verdicts: dict[str, Any] = {}

    def peer() -> None:
        verdicts["peer"] = OneClassSVM(nu=nu, gamma=1).fit(scaled).predict(scaled) < 0

    def ours() -> None:
        sql("SELECT rasfp.train_detector('s', 'telemetry', 'svm', "
            "options => jsonb_build_object('nu', %s))", nu)  # fmt: skip
        verdicts["ours"] = sql("SELECT array_agg(anomalous) FROM rasfp.detect('s', 'telemetry')")

    seconds = race({"scikit-learn": peer, "train_detector and detect": ours}, rounds=1)
    report(f"One-class SVM, {title}, nu {nu}", seconds, len(readings), "readings")
    target("speed-up", seconds["scikit-learn"] / seconds["train_detector and detect"], at_least=10)
    theirs, found = verdicts["peer"], np.array(verdicts["ours"][0][0])
    print(f"  rejected: scikit-learn {theirs.mean():.4f}, rasfp {found.mean():.4f}")
    reversed_fit = OneClassSVM(nu=nu, gamma=1).fit(scaled[::-1]).predict(scaled) < 0
    print(f"  scikit-learn on reversed rows agrees: {100 * np.mean(theirs == reversed_fit):.2f}%")
    target("same verdicts, %", 100 * np.mean(theirs == found), at_least=99)
    converged = OneClassSVM(nu=nu, gamma=1, tol=1e-5).fit(scaled).predict(scaled) < 0
    print(f"  with tol 1e-5, scikit-learn rejects {converged.mean():.4f}")
    target("same verdicts as that, %", 100 * np.mean(converged == found), at_least=99)


def speed() -> None:
    detect_speed("one node, each minute", 1, 200, "1 min")
    detect_speed("400 nodes, each 5 minutes", 400, 3, "5 min")
    random = np.random.default_rng(9)
    busy = random.random(50_000) < 0.3
    svm_speed("one mode", random.normal(60, 4, 50_000), 0.05)
    svm_speed("two modes", np.where(busy, 72, 41) + random.gamma(4, 1, 50_000), 0.05)
    svm_speed("one mode", random.normal(60, 4, 50_000), 0.01)


if __name__ == "__main__":
    sql("SET timezone = 'UTC'")
    for part in (accuracy, incidents, alarms, speed):
        if part.__name__ in PARTS:
            part()
