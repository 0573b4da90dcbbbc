"""bn_learn beside bnlearn, on rows simulated from reference networks and from a wide one.

SAMPLES sets how many samples of ALARM are timed, and SEED the first one's seed, which is otherwise
fresh. RSCRIPT names an R with bnlearn other than the one beside this Python.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
from harness import connection, race, real_data, report, seed, sql, target

ROWS = 20_000
SAMPLES = int(os.environ.get("SAMPLES", "3"))
SEED = seed()
RSCRIPT = os.environ.get("RSCRIPT", str(Path(sys.executable).with_name("Rscript")))
BNLEARN_SCORES = {"k2": "k2", "bdeu": "bde", "bic": "bic"}

Edges = set[tuple[int, int]]


@dataclass
class Network:
    """Each node's table has an axis for each of its parents, then one for its own level."""

    parents: list[list[int]]
    tables: list[np.ndarray]

    def edges(self) -> Edges:
        """As positions, from 1."""
        return {(p + 1, child + 1) for child, parents in enumerate(self.parents) for p in parents}

    def sample(self, count: int, seed: int) -> np.ndarray:
        random = np.random.default_rng(seed)
        rows = np.zeros((count, len(self.parents)), dtype=int)
        for node in TopologicalSorter(dict(enumerate(self.parents))).static_order():
            chances = self.tables[node][tuple(rows[:, p] for p in self.parents[node])]
            rows[:, node] = (random.random((count, 1)) > chances.cumsum(-1)[..., :-1]).sum(-1)
        return rows


def read_bif(path: Path) -> Network:
    text = path.read_text()
    found = re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{ (.*?) \};", text)
    levels = {name: listed.split(", ") for name, listed in found}
    names = list(levels)
    network = Network([[] for _ in names], [np.empty(0) for _ in names])
    for head, body in re.findall(r"probability \( (.*?) \) \{(.*?)\}", text, re.DOTALL):
        child, *parents = re.split(r" \| |, ", head)
        table = np.zeros([len(levels[name]) for name in [*parents, child]])
        for given, chances in re.findall(r"(?:table|\((.*?)\)) (.*?);", body):
            pairs = zip(parents, given.split(", "), strict=False)
            table[tuple(levels[p].index(level) for p, level in pairs)] = chances.split(", ")
        network.parents[names.index(child)] = [names.index(p) for p in parents]
        network.tables[names.index(child)] = table
    return network


def random_network(nodes: int, seed: int) -> Network:
    """Four levels a node, and up to three parents."""
    random = np.random.default_rng(seed)
    order = random.permutation(nodes)
    network = Network([[] for _ in order], [np.empty(0) for _ in order])
    for rank, node in enumerate(order):
        count = min(rank, random.integers(4))
        network.parents[node] = random.choice(order[:rank], count, replace=False).tolist()
        network.tables[node] = random.dirichlet([0.5] * 4, [4] * count)
    return network


def load(rows: np.ndarray, missing: float = 0) -> None:
    """Into the table "sample". A share of the levels may be left NULL, at random."""
    cells = np.where(np.random.default_rng(SEED).random(rows.shape) < missing, None, rows)
    sql("DROP TABLE IF EXISTS sample; CREATE TABLE sample (levels integer[])")
    with connection().cursor().copy("COPY sample FROM STDIN") as copy:
        for row in cells.tolist():
            copy.write_row([row])
    sql("VACUUM ANALYZE sample")


def learn(**options: object) -> bytes:
    return bytes(sql("SELECT rasfp.bn_learn(levels, %s) FROM sample", json.dumps(options))[0][0])


def score_of(model: bytes) -> float:
    return float(sql("SELECT rasfp.bn_score(%s)", model)[0][0])


def edges_of(model: bytes) -> Edges:
    return set(sql("SELECT * FROM rasfp.bn_edges(%s)", model))


def graph_score(edges: Edges, score: str) -> float:
    return score_of(learn(score=score, required=sorted(edges), search=False, max_parents=12))


def r_graph(edges: Edges) -> str:
    """R's expression for that network over the data frame "rows"."""
    arcs = ", ".join(f"'V{parent}', 'V{child}'" for parent, child in edges)
    return f"`arcs<-`(empty.graph(names(rows)), value = matrix(c({arcs}), ncol = 2, byrow = TRUE))"


def bnlearn(rows: np.ndarray, script: str) -> list[float]:
    """Runs R with the data frame "rows", and returns what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows.csv"), rows, fmt="%d", delimiter=",")
        Path(folder, "run.R").write_text(f"""
            library(bnlearn)
            options(digits = 15)
            set.seed({SEED})
            rows <- read.csv("rows.csv", header = FALSE, colClasses = "factor")
            {script}""")
        output = subprocess.check_output([RSCRIPT, "run.R"], cwd=folder, text=True)
    return [float(word) for word in output.split()]


def hill_climb(rows: np.ndarray, arguments: str) -> list[float]:
    """bnlearn's seconds, with the rows in memory, and its BIC score."""
    script = f"""
        seconds <- system.time(found <- hc(rows, score = "bic", {arguments}))[["elapsed"]]
        cat(seconds, score(found, rows, type = "bic"))"""
    return bnlearn(rows, script)


def compare(found: Edges, truth: Edges) -> str:
    """Ignores directions, many of which no data can tell."""
    links, true_links = ({frozenset(edge) for edge in edges} for edges in (found, truth))
    return f"{len(links & true_links)} of {len(truth)} links, {len(links - true_links)} false"


def check_reference(name: str, network: Network) -> None:
    rows, truth = network.sample(ROWS, SEED), network.edges()
    load(rows)
    print(f"\n{name}: {len(network.parents)} nodes, {ROWS:,} simulated rows")
    ours, script = [], ""
    for score, peer_name in BNLEARN_SCORES.items():
        model, true_score = learn(score=score), graph_score(truth, score)
        for value, edges in (score_of(model), edges_of(model)), (true_score, truth):
            ours.append(value)
            script += f'cat(score({r_graph(edges)}, rows, type = "{peer_name}"), "")\n'
        print(
            f"  {score:<5}{compare(edges_of(model), truth):<30}"
            f"{score_of(model) - true_score:+9.1f} on the true graph's score"
        )
    error = max(abs(a / b - 1) for a, b in zip(ours, bnlearn(rows, script), strict=True))
    print(f"  scores within {error:.0e} of bnlearn's")
    assert error < 1e-9, "the scores differ from bnlearn's"
    load(rows, missing=0.05)
    print(f"  bic  {compare(edges_of(learn(score='bic')), truth)}, with 5% of the levels NULL")


def time_alarm(network: Network) -> None:
    print(f"\nalarm, {ROWS:,} simulated rows, BIC: seconds, and score less the true graph's")
    ratios, reached, truth = [], 0, network.edges()
    for sample in range(1, SAMPLES + 1):
        rows = network.sample(ROWS, SEED + sample)
        load(rows)
        true_score = graph_score(truth, "bic")
        seconds = race({"ours": partial(learn, score="bic")})["ours"]
        results = {
            "bn_learn": [seconds, score_of(learn(score="bic"))],
            "hc": hill_climb(rows, ""),
            "hc, 20 restarts": hill_climb(rows, "restart = 20, perturb = 20"),
        }
        print(*(f"  {k}: {t:.3f} s {s - true_score:+7.1f}" for k, (t, s) in results.items()))
        ratios.append(results["hc, 20 restarts"][0] / seconds)
        reached += results["bn_learn"][1] >= true_score - 1e-6
    target("samples on which it reaches the true graph's score", reached, at_least=SAMPLES)
    target("speed over hc with 20 restarts, on the worst sample", min(ratios), at_least=10)


def time_simulated(nodes: int, count: int, with_peer: bool) -> None:
    network = random_network(nodes, SEED)
    rows = network.sample(count, SEED)
    load(rows)
    model = learn(score="bic")
    sql("DROP TABLE IF EXISTS model")
    sql("CREATE TABLE model AS SELECT %s::bytea AS model", model)
    contenders: dict[str, Callable[[], object]] = {
        "reading the arrays": partial(sql, "SELECT sum(levels[1]) FROM sample"),
        "bn_learn, BIC": partial(learn, score="bic"),
    }
    for call in "rasfp.bn_surprise", "rasfp.bn_node_surprises", "rasfp.bn_expected":
        contenders[call.removeprefix("rasfp.")] = partial(
            sql, f"SELECT count({call}(model, levels)) FROM model, sample"
        )
    title = f"{nodes} nodes, {count:,} simulated rows: {compare(edges_of(model), network.edges())}"
    seconds = race(contenders, rounds=1)
    if with_peer:
        seconds["bnlearn hc, no restarts"] = hill_climb(rows, "")[0]
    load(rows, missing=0.05)
    seconds |= race({"bn_learn, BIC, 5% of the levels NULL": partial(learn, score="bic")}, rounds=1)
    report(title, seconds, count)


def main() -> None:
    sql("SET client_min_messages = warning")
    for name in "asia", "child", "alarm", "hepar2":
        if path := real_data(f"networks/{name}.bif"):
            check_reference(name, read_bif(path))
            if name == "alarm":
                time_alarm(read_bif(path))
    time_simulated(72, 50_000, with_peer=True)
    time_simulated(500, ROWS, with_peer=False)


if __name__ == "__main__":
    main()
