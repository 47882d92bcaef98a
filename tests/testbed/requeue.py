"""One cycle of launch/train.slurm: train, be warned of the time limit, requeue, resume and finish."""

import json

from parallel_nn.storage.runs import read_run
from tests.processes import ROOT, run, run_cli, wait_until


def training(epochs):
    return ["elman", "digits", "--hidden", 8, "--batch", 256, "--lanes", 16, "--epochs", epochs, "--out", "run.h5"]


def unbroken(folder, epochs=200):
    done = run_cli("train", *training(epochs), "--overwrite", "--json", "-n", 1, cwd=folder)
    return json.loads(done.stdout)["weights_sha256"]


def cycle(folder, slurm, ranks, epochs=200, minutes=None):
    """The final weights' digest. The warning is sent by hand, unless the job has a time limit of so many minutes."""

    def control(*words):
        return run(words, env=slurm, cwd=folder, status=None).stdout

    def log():
        return (folder / "log").read_text() if (folder / "log").exists() else ""

    def is_pending():
        return "JobState=PENDING" in control("scontrol", "show", "job", job)

    options = ["--parsable", "-n", ranks, "-o", "log", *(["--time", minutes] if minutes else [])]
    job = control("sbatch", *options, ROOT / "launch/train.slurm", *training(epochs)).strip()
    wait_until(lambda: "epoch" in log(), 180, log)
    if not minutes:
        control("scancel", "--signal=USR1", job)
    wait_until(is_pending, 60 * (minutes or 1), log)
    # Slurm holds a requeued job for two minutes. The second run is left to finish.
    control("scontrol", "update", f"job={job}", "StartTime=now+3", "TimeLimit=60")
    wait_until(lambda: "weights sha256" in log(), 180 * (minutes or 1), log)
    assert "Resuming after step" in log()
    return read_run(folder / "run.h5").weights_sha256
