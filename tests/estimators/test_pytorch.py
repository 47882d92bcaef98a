"""Weights to and from torch.nn give the same answers."""

import numpy as np
import pytest

import parallel_nn
from parallel_nn import ElmanClassifier, ElmanRegressor, InputError

torch = pytest.importorskip("torch")
nn = torch.nn

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, (40, 7, 5)).astype(np.float32)
LABELS = np.array(["s2", "s10", "s1"])
QUICK = {"epochs": 3, "n_ranks": 1}


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("cell", [{}, {"activation": "relu"}, {"cell": "gru"}, {"cell": "lstm"}])
def test_to_torch_and_back(cell, both):
    model = ElmanClassifier(hidden=(9, 9), bidirectional=both, **cell, **QUICK).fit(X, LABELS[np.arange(40) % 3])
    rnn, linear = network = model.to_torch()
    assert type(rnn) in (nn.RNN, nn.GRU, nn.LSTM) and type(linear) is nn.Linear
    close(model.predict_proba(X), network(torch.tensor(X)).softmax(-1))
    close(model.states(X), rnn(torch.tensor(X))[0])
    back = parallel_nn.from_torch(rnn, linear, classes=model.classes_)
    np.testing.assert_allclose(back.predict_proba(X), model.predict_proba(X), atol=1e-5)
    assert np.array_equal(back.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("x", "shape", "keywords"),
    [(X, (40, 2), {"feed": "columns"}), (X, (40, 7, 2), {}), (X, (40, 2), {"feed": "whole"}), (X[:, 0], (40, 2), {})],
)
def test_real_targets_come_in_their_own_units(x, shape, keywords):
    model = ElmanRegressor(hidden=6, **keywords, **QUICK).fit(x, RNG.normal(50, 4, shape))
    close(model.predict(x), model.to_torch()(torch.tensor(x)))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("options", [{"bias": False}, {"num_layers": 2, "bidirectional": True}])
def test_from_torch(kind, options, tmp_path):
    torch.manual_seed(0)
    rnn = kind(5, 11, **options)
    linear = nn.Linear(11 * (1 + rnn.bidirectional), 3, bias=rnn.bias)
    states, last = rnn(torch.tensor(X).transpose(0, 1))
    last = (last[0] if kind is nn.LSTM else last)[-1 - rnn.bidirectional :]
    out, each = linear(torch.hstack(list(last))), linear(states).transpose(0, 1)
    parallel_nn.from_torch(rnn, linear).save(tmp_path / "run.h5")
    close(parallel_nn.load(tmp_path / "run.h5").predict_proba(X), out.softmax(-1))
    close(parallel_nn.from_torch(rnn, linear, task="regress").predict(X), out)
    close(parallel_nn.from_torch(rnn, linear, task="regress-steps").predict(X), each)
    close(parallel_nn.from_torch(rnn, linear, task="classify-steps").predict_proba(X), each.softmax(-1))


def test_one_logit_is_two_classes_and_the_network_learns_on():
    rnn, linear = nn.GRU(5, 8, batch_first=True), nn.Linear(8, 1)
    model = parallel_nn.from_torch(rnn, linear, classes=["no", "yes"], warm_start=True, epochs=40, n_ranks=1)
    close(model.predict_proba(X)[:, 1:], linear(rnn(torch.tensor(X))[1][0]).sigmoid())
    y = np.where(X[:, -1, 0] > 3, "yes", "no")
    assert model.set_params(learning_rate=0.03).fit(X, y).score(X, y) > 0.9
    assert parallel_nn.from_torch(rnn, linear, classes=["no", "yes"], n_ranks=1).partial_fit(X, y).figures_["steps"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ensemble": 2}, "ensembles"),
        ({"frame": 2}, "`causal`"),
        ({"activation": "logistic"}, "logistic"),
        ({"hidden": (4, 5)}, "different sizes"),
    ],
)
def test_what_torch_lacks_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        ElmanClassifier(**keywords, **QUICK).fit(X, np.arange(40) % 2).to_torch()


def test_modules_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="takes 7 features"):
        parallel_nn.from_torch(nn.GRU(5, 8), nn.Linear(7, 2))
    with pytest.raises(InputError, match="proj_size"):
        parallel_nn.from_torch(nn.LSTM(5, 8, proj_size=4), nn.Linear(4, 2))
    with pytest.raises(InputError, match="not GRUCell"):
        parallel_nn.from_torch(nn.GRUCell(5, 8), nn.Linear(8, 2))
