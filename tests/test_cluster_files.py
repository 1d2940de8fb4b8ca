"""The cluster files against Ray's schema, and cluster.yaml against moto, a stand-in for AWS."""

import json
import shutil
import subprocess
import sys
import tomllib

import boto3
import pytest
import yaml
from packaging.requirements import Requirement
from ray.autoscaler._private.aws import config as bootstrap
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler._private.util import hash_launch_conf, prepare_config, validate_config

from search.engine.nodes import Node, highest_price, worker_nodes
from search.errors import RunError
from search.remote.tunnel import find_head
from tests.helpers import ROOT
from trainables.errors import InputError

FILES = ("cluster.yaml", "cluster-ssh.yaml")


def prepared(name):
    config = prepare_config(yaml.safe_load((ROOT / name).read_text()))
    validate_config(config)
    return config


@pytest.mark.parametrize("name", FILES)
def test_it_passes_rays_schema_and_replaces_rays_open_defaults(name):
    config = prepared(name)
    commands = " ".join(each for key in config if key.endswith("commands") for each in config[key])
    assert "--dashboard-host=127.0.0.1" in commands
    assert "0.0.0.0" not in commands
    assert "ray-wheels" not in commands
    assert config["auth_mode"] == "token"
    assert config["provider"].keys() <= {  # The schema lets any misspelling through here.
        *("type", "region", "cache_stopped_nodes", "availability_zone", "head_ip", "worker_ips")
    }


@pytest.mark.parametrize("name", FILES)
def test_it_mounts_all_that_the_package_is_built_from(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", project["project"]["readme"], "cluster"}
    needed |= {*wheel["packages"], *wheel["force-include"]}
    assert prepared(name)["file_mounts"] == {f"~/tripletune/source/{each}": each for each in needed}


def test_the_clusters_versions_are_ones_that_the_project_accepts():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    accepted = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    lines = (ROOT / "cluster" / "constraints.txt").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert pinned.keys() == {"ray", "torch", "torchvision"}
    assert all(version in accepted[name] for name, version in pinned.items())


def test_a_search_reads_what_can_be_launched():
    assert worker_nodes(prepared("cluster.yaml")) == {Node(16): 4, Node(48, 4, True): 2}
    assert worker_nodes(prepared("cluster-ssh.yaml")) == {Node(0): 2}


def test_the_highest_price_is_the_one_that_the_manual_gives():
    config = prepared("cluster.yaml")
    assert f"at most ${highest_price(config):.2f} an" in (ROOT / "docs" / "cluster.md").read_text()
    assert highest_price(config | {"max_workers": 0}) == 0.214
    del config["available_node_types"]["cpu"]["labels"]
    assert (highest_price(config), highest_price(prepared("cluster-ssh.yaml"))) == (None, None)


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """Every AWS call of this process goes to moto, on loopback."""
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "HOME": str(tmp_path),
        "no_proxy": "127.0.0.1",
    }
    for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_IAM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    ec2 = boto3.resource("ec2", region_name="us-west-2")
    assert ec2.meta.client.meta.endpoint_url == variables["AWS_ENDPOINT_URL"]
    yield ec2
    server.stop()


@pytest.mark.usefixtures("real_ray")
def test_rays_aws_provider_makes_the_expected_machines_and_rules(aws, tmp_path, monkeypatch):
    with pytest.raises(RunError, match="have no head of that cluster"):
        find_head(str(ROOT / "cluster.yaml"))
    assert not [*aws.key_pairs.all()]

    config = prepared("cluster.yaml")
    monkeypatch.setattr(bootstrap.time, "sleep", lambda seconds: None)  # For IAM to settle.
    kinds = config["available_node_types"]
    stated = {name: dict(kind["resources"]) for name, kind in kinds.items()}
    bare = config | {
        "available_node_types": {name: kinds[name] | {"resources": {}} for name in kinds}
    }
    detected = AWSNodeProvider.fillout_available_node_types_resources(bare)["available_node_types"]
    for name in ("cpu", "gpu"):
        assert stated[name].items() <= detected[name]["resources"].items()

    config = AWSNodeProvider.bootstrap_config(config)
    provider = AWSNodeProvider(config["provider"], config["cluster_name"])
    requests = []
    provider.ec2_fail_fast.meta.client.meta.events.register(
        "before-parameter-build.ec2.RunInstances", lambda params, **_: requests.append(dict(params))
    )

    def launch(name, kind, count, **changes):
        settings = config["available_node_types"][name]["node_config"] | changes
        tags = {"ray-node-type": kind, "ray-node-status": "up-to-date"}
        made = [provider.create_node(settings, tags, 1) for _ in range(count)]
        return [aws.Instance(*each) for each in made]

    # moto does not look up `resolve:ssm:`, so the head gets one of its images in its place.
    image = next(iter(aws.images.all())).id
    assert kinds["head"]["node_config"]["ImageId"].startswith("resolve:ssm:/aws/service/")
    (head,) = launch("head", "head", 1, ImageId=image, **config["head_node"])
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    for _ in range(2):  # As `ray up` does.
        subprocess.run([sys.executable, ROOT / "cluster" / "same_image.py"], check=True)
    config = json.loads((tmp_path / "ray_bootstrap_config.yaml").read_text())
    workers = [*launch("cpu", "worker", 4), *launch("gpu", "worker", 2)]

    types = [each.instance_type for each in (head, *workers)]
    assert types == ["m6i.xlarge", *["c6i.4xlarge"] * 4, *["g6.12xlarge"] * 2]
    assert [each.instance_lifecycle for each in (head, *workers)] == [None, *["spot"] * 6]
    assert {each.image_id for each in workers} == {image}
    assert [bool(each.iam_instance_profile) for each in (head, *workers)] == [True] + [False] * 6
    assert all(each["MetadataOptions"] == {"HttpTokens": "required"} for each in requests)
    assert all(volume.size == 150 and volume.encrypted for volume in head.volumes.all())

    (group,) = {each["GroupId"] for machine in (head, *workers) for each in machine.security_groups}
    rules = {
        (rule["IpProtocol"], rule.get("FromPort") if rule["IpProtocol"] == "tcp" else None, source)
        for rule in aws.SecurityGroup(group).ip_permissions
        for key, field in (
            ("IpRanges", "CidrIp"),
            ("Ipv6Ranges", "CidrIpv6"),
            ("UserIdGroupPairs", "GroupId"),
        )
        for source in (each[field] for each in rule.get(key, ()))
    }
    assert rules == {("tcp", 22, "0.0.0.0/0"), ("-1", None, group)}

    assert_a_colleague_connects(aws, head, tmp_path, monkeypatch)

    provider.terminate_nodes(provider.non_terminated_nodes({}))
    assert {each.state["Name"] for each in aws.instances.all()} == {"terminated"}


def assert_a_colleague_connects(aws, head, home, monkeypatch):
    def launch_hash():
        """`ray up` deletes a head that was started under another."""
        config = AWSNodeProvider.bootstrap_config(prepared("cluster.yaml"))
        machine = config["head_node"] | config["available_node_types"]["head"]["node_config"]
        return hash_launch_conf(machine, config["auth"])

    started_under, key = launch_hash(), home / "colleague" / ".ssh" / f"{head.key_name}.pem"
    monkeypatch.setenv("HOME", str(home / "colleague"))
    with pytest.raises(InputError, match=rf"Copy ~/.ssh/{key.name} and .* would delete the head"):
        find_head(str(ROOT / "cluster.yaml"))
    assert (len([*aws.key_pairs.all()]), (home / "colleague").exists()) == (1, False)

    shutil.copytree(home / ".ssh", key.parent)
    auth = {"ssh_user": "ubuntu", "ssh_private_key": str(key)}
    assert find_head(str(ROOT / "cluster.yaml")) == (head.public_ip_address, auth)
    assert launch_hash() == started_under
    key.unlink()
    assert launch_hash() != started_under
