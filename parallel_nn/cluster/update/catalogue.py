"""The update strategies, by their names in the setting `reduce`."""

from parallel_nn.cluster.update.on_master import StarUpdate, TreeUpdate
from parallel_nn.cluster.update.sharded import ShardedUpdate
from parallel_nn.cluster.update.strategy import UpdateStrategy

STRATEGIES: dict[str, type[UpdateStrategy]] = {"tree": TreeUpdate, "star": StarUpdate, "sharded": ShardedUpdate}
