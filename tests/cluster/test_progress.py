from parallel_nn.cluster.events import Progress
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.training import train
from parallel_nn.settings.linear import LinearSettings


def test_progress_gives_every_epoch_once_however_short_it_is():
    data, events = from_arrays([[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1], "classify"), []
    run = train("linear", LinearSettings(rule="perceptron", epochs=40), data, listener=events.append, review=False)
    assert len(run.log.history) > 10
    assert [epoch for event in events if isinstance(event, Progress) for epoch in event.ended] == run.log.history
