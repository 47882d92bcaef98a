"""Kill part of a job at a random moment, and resume it: python -m experiments.robustness.run [TRIALS]"""

import sys
import tempfile
from pathlib import Path

from tests.cluster import kills

trials, same, from_checkpoints = int(sys.argv[1]) if sys.argv[1:] else 100, 0, 0
with tempfile.TemporaryDirectory() as folder:
    expected = kills.unbroken(Path(folder))
for seed in range(trials):
    with tempfile.TemporaryDirectory() as folder:
        digest, step = kills.killed_and_resumed(Path(folder), seed)  # an unreadable run file raises
    same += digest == expected
    from_checkpoints += step is not None
print(f"{same} of {trials} trials gave the unbroken run's weights; {from_checkpoints} resumed from a checkpoint.")
sys.exit(same != trials)
