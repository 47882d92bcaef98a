"""A trial that kills part of a job at a random moment, and resumes it on another number of ranks."""

import json
import random
import time
from contextlib import suppress

import psutil

from parallel_nn.storage.runs import read_run
from tests.processes import PROGRAM, Job, mpiexec, run_cli

TRAIN = ["train", "elman", "digits", "--validation", "0.1", "--dropout", "0.1", "--hidden", "32", "--out", "run.h5"]
TRAIN += ["--epochs", "120", "--patience", "120"]  # on a fast machine too, it must outlast the latest kill
TRAIN += ["--reduce", "sharded"]
VICTIMS = ("slave", "master", "launcher")


def unbroken(folder):
    return json.loads(run_cli(*TRAIN, "-n", "1", "--overwrite", "--json", cwd=folder).stdout)["weights_sha256"]


def killed_and_resumed(folder, seed):
    """The final digest, and the step of the checkpoint that the kill left, if it left one."""
    chance, path = random.Random(seed), folder / "run.h5"
    before, after = chance.choice([(2, 1), (2, 3), (3, 1), (3, 2), (4, 2)])
    victim = VICTIMS[seed % 3]
    with Job([*mpiexec(before), *PROGRAM, *TRAIN, "--checkpoint-every", "0.05"], folder) as job:
        early = seed % 10 == 9
        job.wait_for(lambda: len(job.ranks()) == before if early else path.exists())
        time.sleep(chance.uniform(0, 0.4))
        with suppress(psutil.NoSuchProcess, KeyError):
            rank = 0 if victim == "master" else chance.randrange(1, before)
            (job.process if victim == "launcher" else job.ranks()[rank]).kill()
        job.end(20)
    course = read_run(path).log if path.exists() else None
    assert not (course and course.finished), "the kill came too late"
    done = run_cli(*TRAIN, "-n", after, "--resume", "--json", cwd=folder)
    assert [entry.name for entry in folder.glob(".*")] == []
    return json.loads(done.stdout)["weights_sha256"], course.step if course else None
