import json

from tests.processes import run_cli
from tests.testbed.test_launchers import across


def test_doctor_measures_the_link_between_hosts_and_knows_tcp(tmp_path, hosts):
    checks = json.loads(run_cli("doctor", "--json", under=across(hosts), cwd=tmp_path).stdout)["checks"]
    (link,) = (check for check in checks if check["check"] == "link between nodes")
    assert "--latency" in link["found"] and "plain TCP" in link["found"], link
