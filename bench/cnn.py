"""The paper-size CNN against PyTorch and ONNX Runtime: the same answers, and the time taken.

The log is simulated. The peers get their inputs ready-made in memory; cnn_predict reads and
decodes its model, reads windows from a table and encodes them, all within its time. The batches go
through the function that predict calls, and their time leaves out only the loading of the model.
"""

import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from harness import race, report, seed, sql, target
from torch import nn

WIDTH = 300
BATCH = 256
TRAINING_BATCH = 128
TOLERANCE = 1e-4
NEVER_FAILED = 3660 * 86400
PAPER = {"preset": "paper", "width": WIDTH, "vocabulary": 192}


def make_windows() -> None:
    """Splits the simulator's categories, to fill the paper's 200 type 1 inputs."""
    sql(f"""CREATE UNLOGGED TABLE log AS
           SELECT * FROM rasfp.simulate_events(2500000, {seed()}) WITH ORDINALITY;
           CREATE TABLE failures AS SELECT ts FROM log WHERE severity = 'FATAL';
           CREATE INDEX ON failures (ts)""")
    sql(f"""CREATE TABLE windows AS
            SELECT id, features,
                   EXISTS (SELECT FROM failures WHERE ts > t AND ts <= t + '1 h') AS label
            FROM (SELECT ordinality / {WIDTH} AS id, max(ts) AS t,
                         rasfp.event_features(ts, location, component,
                                              category || (hashtext(location) & 15)) AS features
                  FROM log WHERE severity <> 'FATAL' GROUP BY 1) AS w
            ORDER BY id LIMIT {32 * BATCH}""")


def encode(features: dict[str, Any], pairs: list[str]) -> np.ndarray:
    since = features["since_failure"]
    summary = [features["events"], features["mean_gap"], NEVER_FAILED if since is None else since]
    summary += [features[level] for level in ("racks", "midplanes", "boards", "nodes")]
    counts = [features["pairs"].get(pair, 0) for pair in pairs]
    shares = np.array([*counts, features["events"] - sum(counts)]) / features["events"]
    times, places = (
        ([0] * WIDTH + features[key])[-WIDTH:]
        for key in ("time_differences", "spatial_differences")
    )
    return np.concatenate([np.log1p(summary), shares, np.log1p(times), places]).astype(np.float32)


def exported_network(weights: dict[str, torch.Tensor]) -> nn.ModuleDict:
    filters = len(weights["conv1.bias"])
    layers = nn.ModuleDict(
        {
            "conv1": nn.Conv1d(2, filters, 15, padding=7),
            "conv2": nn.Conv1d(filters, filters, 3, padding=1),
            **{f"dense{i}": nn.Linear(*weights[f"dense{i}.weight"].shape) for i in (1, 2, 3)},
        }
    )
    # PyTorch orders every tensor's dimensions the other way round.
    layers.load_state_dict(
        {
            name: weights[name].permute(*reversed(range(weights[name].dim())))
            for name in layers.state_dict()
        }
    )
    return layers


class Peer(nn.Module):  # type: ignore[misc,unused-ignore]
    """From scaled inputs to logits."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.layers = exported_network(weights)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        signal = inputs[:, -2 * WIDTH :].reshape(-1, 2, WIDTH)
        for name, pool in ("conv1", 15), ("conv2", 2):
            signal = nn.functional.max_pool1d(
                self.layers[name](signal).relu(), pool, ceil_mode=True
            )
        joined = torch.cat([inputs[:, : -2 * WIDTH], signal.transpose(1, 2).flatten(1)], 1)
        hidden = self.layers["dense2"](self.layers["dense1"](joined).relu()).relu()
        return self.layers["dense3"](hidden)


def onnx_session(peer: Peer, example: torch.Tensor) -> onnxruntime.InferenceSession:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(peer, (example,), graph, input_names=["inputs"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.getvalue(), options)


def compare(title: str, seconds: dict[str, float], windows: int) -> None:
    """The first time is rasfp's."""
    ours, *peers = seconds.values()
    report(title, seconds, windows, "windows")
    target("times the fastest peer", min(peers) / ours, at_least=2)


def check_answers(peer: Peer, inputs: torch.Tensor, line: dict[str, float]) -> float:
    """Exits if the probabilities differ. Returns the sum of the uncalibrated ones."""
    logits = peer(inputs).double()
    # Calibration can flatten the scores, which would hide a difference: undo it as well.
    ours = torch.tensor(
        sql("SELECT rasfp.cnn_predict(model, features) FROM models, windows ORDER BY id"),
        dtype=torch.float64,
    ).flatten()
    odds = logits[:, 0] - logits[:, 1]
    uncalibrated = ((ours.logit() - line["intercept"]) / line["slope"]).sigmoid()
    difference = max(
        (ours - (line["slope"] * odds + line["intercept"]).sigmoid()).abs().max(),
        (uncalibrated - odds.sigmoid()).abs().max(),
    )
    print(f"probabilities from {ours.min():.3f} to {ours.max():.3f}")
    print(f"largest difference from PyTorch: {difference:.1e}")
    if not difference <= TOLERANCE:
        sys.exit("cnn_predict and PyTorch disagree")
    return float(odds[:BATCH].sigmoid().sum())


def time_scoring(
    title: str, peer: Peer, batches: list[torch.Tensor], query: str, setup: str | None = None
) -> None:
    """The time of the query "setup" is taken off rasfp's."""
    session = onnx_session(peer, batches[0])
    feeds = [{"inputs": batch.numpy()} for batch in batches]
    seconds = race(
        {
            "rasfp": lambda: sql(query),
            "ONNX Runtime": lambda: [session.run(None, feed) for feed in feeds],
            "PyTorch": lambda: [peer(batch) for batch in batches],
        },
        rounds=2,
    )
    if setup is not None:
        seconds["rasfp"] -= race({"setup": lambda: sql(setup)})["setup"]
    compare(title, seconds, sum(map(len, batches)))


def load_batches(raw: torch.Tensor) -> None:
    """No SQL function takes a ready-made batch, so the tests' probe passes one to the network."""
    probe = Path(os.environ["PGHOST"]).parent / "network_probe.so"
    subprocess.run(
        [
            "make",
            "--silent",
            "-f",
            "Makefile",
            "-f",
            "test/probe/probe.mk",
            f"PROBE={probe}",
            probe,
        ],
        check=True,
    )
    sql(f"""CREATE FUNCTION batch(bytea, bytea) RETURNS float8
            LANGUAGE c AS '{probe}', 'probe_batch';
            CREATE TABLE batches (id serial, inputs bytea);
            ALTER TABLE batches ALTER inputs SET STORAGE external""")
    for rows in raw.split(BATCH):
        sql("INSERT INTO batches (inputs) VALUES (%s)", rows.numpy().tobytes())


def time_training(peer: Peer, inputs: torch.Tensor) -> None:
    """Two passes over all windows, from fresh weights."""
    epochs = 2
    labels = torch.tensor(sql("SELECT (NOT label)::int FROM windows ORDER BY id")).flatten()
    options = json.dumps(PAPER | {"epochs": epochs, "holdout": 0})

    def train_peer() -> None:
        for layer in peer.layers.values():
            layer.reset_parameters()
        adam = torch.optim.Adam(peer.parameters(), fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(inputs)).split(TRAINING_BATCH):
                adam.zero_grad()
                nn.functional.cross_entropy(peer(inputs[rows]), labels[rows]).backward()
                adam.step()

    query = "SELECT length(rasfp.cnn_train(features, label, %s::jsonb)) FROM windows"
    seconds = race({"cnn_train": lambda: sql(query, options), "PyTorch, fused Adam": train_peer}, 1)
    compare(f"Training, batches of {TRAINING_BATCH}", seconds, epochs * len(inputs))


def main() -> None:
    torch.set_num_threads(1)
    make_windows()
    sql(
        """CREATE TABLE models AS
           SELECT rasfp.cnn_train(features, label, %s::jsonb) AS model FROM windows""",
        json.dumps(PAPER),
    )
    info = sql("SELECT rasfp.model_info(model) FROM models")[0][0]
    weights = {
        name: torch.tensor(values).reshape(shape)
        for name, shape, values in sql("SELECT w.* FROM models, rasfp.cnn_weights(model) AS w")
    }
    windows = sql("SELECT features::jsonb FROM windows ORDER BY id")
    raw = torch.from_numpy(np.stack([encode(features, info["pairs"]) for (features,) in windows]))
    clamped = raw.clamp(weights["input.low"], weights["input.high"])
    inputs = (clamped - weights["input.centre"]) * weights["input.scale"]
    peer = Peer(weights)
    print(f"{info['parameters']:,} parameters, {raw.shape[1] - 2 * WIDTH} type 1 inputs")

    with torch.no_grad():
        first_batch = check_answers(peer, inputs, info["calibration"][0])
        query = "SELECT sum(rasfp.cnn_predict(model, features)) FROM models, windows"
        time_scoring("One window a call", peer, list(inputs.split(1)), query)

        load_batches(raw)
        ours = sql("SELECT batch(model, inputs) FROM models, batches WHERE id = 1")[0][0]
        if not abs(ours - first_batch) <= TOLERANCE * BATCH:
            sys.exit("a batch and PyTorch disagree")
        query = "SELECT sum(batch(model, inputs)) FROM models, batches"
        setup = "SELECT batch(model, '') FROM models"
        time_scoring(
            f"The network alone, batches of {BATCH}", peer, list(inputs.split(BATCH)), query, setup
        )
    time_training(peer, inputs)


if __name__ == "__main__":
    main()
