import os

import pytest

from parallel_nn.resources.cores import usable_cores
from tests.data.samples import written


@pytest.mark.parametrize(
    ("mask", "files", "cores"),
    [
        (range(8), {}, 4),
        ((0, 1, 4), {}, 2),
        (range(8), {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, 2),
        (range(8), {"cpu.max": "50000 100000"}, 1),
        (range(8), {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 3),
        (range(8), {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_four_cores_of_eight_threads_count_within_the_mask_and_the_quota(tmp_path, monkeypatch, mask, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(mask), raising=False)
    for cpu in range(8):
        written(
            tmp_path / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", f"{cpu % 4},{cpu % 4 + 4}\n"
        )
    written(tmp_path / "proc/self/cgroup", "3:cpu,cpuacct:/\n0::/job/step\n")
    for name, text in files.items():
        written(tmp_path / "sys/fs/cgroup" / name, text)
    assert usable_cores(tmp_path) == cores
