import json
import re

from tests.processes import run_cli
from tests.testbed.test_launchers import across


def test_doctor_measures_the_link_between_hosts(tmp_path, hosts):
    """TCP between namespaces can be as quick as a fabric, so the verdict is tested on made-up links instead."""
    checks = json.loads(run_cli("doctor", "--json", under=across(hosts), cwd=tmp_path).stdout)["checks"]
    (link,) = (check for check in checks if check["check"] == "link between nodes")
    figures = re.match(r"for plan: --latency ([\d.]+)us --bandwidth ([\d.]+)Gbit", link["found"])
    assert figures and min(map(float, figures.groups())) > 0, link
