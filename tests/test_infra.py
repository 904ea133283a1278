"""The files under `infra/`, against Ray's own schema and the promises that the docs make."""

import json
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

INFRA = Path(__file__).parent.parent / "infra"


@pytest.mark.parametrize("name", ["aws", "on-premises"])
def test_cluster_files_are_valid_and_keep_the_dashboard_private(name):
    config = prepare_config(yaml.safe_load((INFRA / f"ray/{name}.yaml").read_text()))
    validate_config(config)
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]


def test_compose_publishes_ports_only_on_loopback():
    services = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"].values()
    hosts = {port.split(":")[0] for service in services for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}


def test_the_policy_cannot_change_a_source():
    statements = json.loads((INFRA / "iam/storage.json").read_text())["Statement"]
    actions = {own["Action"] for own in statements if "SOURCE" in str(own["Resource"])}
    assert actions == {"s3:ListBucket", "s3:GetObject", "s3:RestoreObject"}
