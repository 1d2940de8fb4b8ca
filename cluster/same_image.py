"""Run on an AWS head node, to give its workers the image that the head was started from.

The cluster file names the newest image by a Systems Manager parameter. The user's credentials can
look that parameter up, but the role that Ray gives the head cannot.
"""

import json
from pathlib import Path
from typing import Any

import boto3


def use_heads_image(config: dict[str, Any]) -> None:
    wanted = {
        "tag:ray-cluster-name": config["cluster_name"],
        "tag:ray-node-type": "head",
        "instance-state-name": "running",
    }
    ec2 = boto3.resource("ec2", region_name=config["provider"]["region"])
    (head,) = ec2.instances.filter(
        Filters=[{"Name": name, "Values": [value]} for name, value in wanted.items()]
    )
    kinds = config["available_node_types"]
    named = kinds[config["head_node_type"]]["node_config"]["ImageId"]
    for name, kind in kinds.items():
        if name != config["head_node_type"] and kind["node_config"]["ImageId"] == named:
            kind["node_config"]["ImageId"] = head.image_id


def main() -> None:
    path = Path.home() / "ray_bootstrap_config.yaml"  # Ray writes it as JSON.
    config = json.loads(path.read_bytes())
    use_heads_image(config)
    path.write_text(json.dumps(config))


if __name__ == "__main__":
    main()
