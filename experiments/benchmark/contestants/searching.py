"""One grid search as a whole command, on two processes: GridSearchCV|PyTorch DATA.npz EPOCHS GRID_AS_JSON"""

import itertools
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

FOLDS, BATCH = 2, 32
FIXED = {"optimizer": "adam", "readout": "last", "precision": "float32", "batch": BATCH}
"""The network that both peers can train."""


def with_grid_search(x: np.ndarray, y: np.ndarray, epochs: int, grid: dict[str, list[float]]) -> float:
    from sklearn.model_selection import GridSearchCV, StratifiedKFold

    from parallel_nn import ElmanClassifier

    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    return (
        GridSearchCV(ElmanClassifier(**FIXED, epochs=epochs, n_ranks=1), grid, cv=folds, n_jobs=2).fit(x, y).best_score_
    )


def with_torch(x: np.ndarray, y: np.ndarray, epochs: int, grid: dict[str, list[float]]) -> float:
    import torch  # before the fork, so that it is imported once

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    trials = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    fold = np.random.default_rng(0).permutation(len(y)) % FOLDS
    fit = partial(_torch_accuracy, ((x - x.mean()) / x.std()).astype(np.float32), y, epochs)
    tasks = [(trial, fold != k, fold == k) for trial in trials for k in range(FOLDS)]
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        scores = np.reshape(list(pool.map(fit, *zip(*tasks, strict=True))), (-1, FOLDS)).mean(axis=1)
    fit(trials[scores.argmax()], fold >= 0, fold == 0)
    return scores.max()


def _torch_accuracy(
    x: np.ndarray, y: np.ndarray, epochs: int, trial: dict[str, float], trained: np.ndarray, scored: np.ndarray
) -> float:
    import torch

    inputs, targets = torch.from_numpy(x[trained]), torch.from_numpy(y[trained])
    rnn, out = (
        torch.nn.RNN(x.shape[2], trial["hidden"], batch_first=True),
        torch.nn.Linear(trial["hidden"], y.max() + 1),
    )
    weights = [*rnn.parameters(), *out.parameters()]
    optimiser = torch.optim.AdamW(weights, trial["learning_rate"], weight_decay=trial["weight_decay"], fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(out(rnn(inputs[batch])[1][0]), targets[batch]).backward()
            optimiser.step()
    with torch.inference_mode():
        return float((out(rnn(torch.from_numpy(x[scored]))[1][0]).argmax(1).numpy() == y[scored]).mean())


if __name__ == "__main__":
    search, arrays = {"GridSearchCV": with_grid_search, "PyTorch": with_torch}[sys.argv[1]], np.load(sys.argv[2])
    print(json.dumps({"validation_score": search(arrays["x"], arrays["y"], int(sys.argv[3]), json.loads(sys.argv[4]))}))
