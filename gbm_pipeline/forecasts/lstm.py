"""A small LSTM, pooled over all companies, that reads the target's last 13 quarters.

PyTorch and LightGBM each bring an OpenMP runtime. Both are held to one thread, so neither starts a pool to clash.
"""

import json
from typing import Any

import numpy as np

from gbm_pipeline.forecasts.examples import Examples, transformed

HIDDEN = 24
EPOCHS = 20
BATCH = 128
RATE = 0.01
# Revenue's changes are a tenth the size of the others'.
UNITS = {"revenue": 0.1}


def _network() -> Any:
    import torch

    torch.set_num_threads(1)
    return torch.nn.ModuleList([torch.nn.LSTM(2, HIDDEN, batch_first=True), torch.nn.Linear(HIDDEN, 1)])


def _changes(network: Any, sequences: np.ndarray) -> Any:
    import torch

    return network[1](network[0](torch.from_numpy(sequences))[0][:, -1])[:, 0]


def _sequences(examples: Examples) -> np.ndarray:
    """Oldest quarter first: its distance from the baseline, and whether it is known."""
    target = examples.target
    distance = transformed(target, examples.history[:, ::-1]) - transformed(target, examples.baseline)[:, None]
    squashed = np.arcsinh(np.nan_to_num(distance) / UNITS.get(target, 1))
    return np.stack([squashed, ~np.isnan(distance)], axis=2).astype(np.float32)


def fit(examples: Examples) -> str:
    """The weights as JSON, since PyTorch's own files are pickles."""
    import torch

    # PyTorch's own generator is shared by all threads, so it would make the weights depend on timing.
    network, rng = _network(), np.random.default_rng(0)
    initial = {name: rng.uniform(-1, 1, p.shape) / HIDDEN**0.5 for name, p in network.state_dict().items()}
    network.load_state_dict({name: torch.tensor(values) for name, values in initial.items()})
    sequences, weight = _sequences(examples), torch.tensor(examples.weight)
    label = torch.tensor(examples.label / UNITS.get(examples.target, 1))
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(len(sequences)), -(-len(sequences) // BATCH)):
            optimiser.zero_grad()
            (weight[rows] * (_changes(network, sequences[rows]) - label[rows]).abs()).mean().backward()
            optimiser.step()
        schedule.step()
    return json.dumps({name: values.tolist() for name, values in network.state_dict().items()})


def forecast(saved: str, examples: Examples) -> np.ndarray:
    import torch

    network, sequences, change = _network(), _sequences(examples), np.empty(len(examples.month))
    network.load_state_dict({name: torch.tensor(values) for name, values in json.loads(saved).items()})
    # Rounding depends on the batch, so a batch is always one month.
    with torch.no_grad():
        for month in np.unique(examples.month):
            change[examples.month == month] = _changes(network, sequences[examples.month == month]).numpy()
    return examples.level(change * UNITS.get(examples.target, 1))
