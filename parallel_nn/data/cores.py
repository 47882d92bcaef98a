"""Moved to `resources.cores`."""

from parallel_nn.resources.cores import usable_cores as usable_cores
