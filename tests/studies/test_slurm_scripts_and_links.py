import pytest

from parallel_nn.cost_model.hardware import Wire
from parallel_nn.settings.study import PlanSettings
from parallel_nn.studies.measure import network
from tests.processes import ROOT, run


@pytest.mark.parametrize(
    ("status", "restarts", "is_requeued"), [(75, "", True), (75, "19", True), (75, "20", False), (1, "", False)]
)
def test_a_stopped_job_is_requeued_only_so_often(tmp_path, status, restarts, is_requeued):
    for name, text in {"srun": f"exit {status}", "scontrol": 'echo "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": str(tmp_path), "SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": restarts}
    done = run(["/bin/sh", ROOT / "launch/train.slurm"], env=environment, status=status)
    assert done.stdout == "requeue 7\n" * is_requeued
    assert ("Not requeued" in done.stderr) == (restarts == "20")


@pytest.mark.parametrize(("latency", "rate", "is_tcp"), [(4e-6, 1.2e10, False), (3e-5, 1e10, True), (4e-6, 1e9, True)])
def test_doctor_says_when_a_link_looks_like_tcp_and_gives_it_in_the_words_of_plan(latency, rate, is_tcp):
    finding = network.judged(Wire.described(latency, rate))
    assert ("plain TCP" in finding.found) == is_tcp and finding.cure is None
    words = finding.found.partition(". ")[0].split()
    assert PlanSettings(latency=words[-3], bandwidth=words[-1]).network() == pytest.approx((latency, rate))
