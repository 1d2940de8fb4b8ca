"""A real Ray of several nodes on this machine's loopback, started under the product's own guard."""

import json
import os
import socket
import sys
from contextlib import contextmanager, suppress

import psutil

from search.engine.ray.local import environment, guarded
from tests.helpers import ROOT

# A killed node is missed after about 5 seconds, where Ray's defaults take 15.
_SETTINGS = {"health_check_period_ms": 1000}
_HEAD_ID = "f" * 51 + "00000"  # The one that Ray's stand-in for a cloud expects.


class Cluster:
    """`env` lets a command use it, through `address` or the dashboard's `url`."""

    def __init__(self, scratch, inherited):
        from ray.cluster_utils import Cluster

        self.home, self._ray = scratch, Cluster()
        self.env = {name: os.environ[name] for name in os.environ if name.startswith("RAY_")}
        self._inherited = inherited | {
            "PYTHONPATH": str(ROOT),
            "TRIPLETUNE_PYTHON": sys.executable,
        }

    def start_head(self, cpus, dashboard, workers):
        port, options, variables = free_port(), {}, {}
        self.address = f"127.0.0.1:{port}"
        if workers:
            options["autoscaling_config"] = self._autoscaling(cpus, workers)
            variables = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
            variables |= {"RAY_enable_autoscaler_v2": "1", "RAY_CLOUD_INSTANCE_ID": _HEAD_ID}
            variables |= {"RAY_OVERRIDE_NODE_ID_FOR_TESTING": _HEAD_ID}
        with environment(variables):
            self.head = self.add(
                cpus,
                gcs_server_port=port,
                include_dashboard=dashboard,
                dashboard_port=free_port(),
                no_monitor=not workers,
                _system_config=_SETTINGS | {"enable_autoscaler_v2": bool(workers)},
                **options,
            )
        self.url = f"http://{self.head.webui_url}"

    def add(self, cpus, gpus=0, **options):
        with environment(self._inherited):
            return self._ray.add_node(
                num_cpus=cpus,
                num_gpus=gpus,
                include_log_monitor=False,
                dashboard_agent_listen_port=0,
                **options,
            )

    def kill(self, node):
        """As when a machine vanishes: its raylet and all its workers at once."""
        for process in family_of(raylet(node)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._ray.remove_node(node, allow_graceful=False)

    def remove(self, node):
        """Stop a node, which tells the head at once, unless it has been killed."""
        if node.any_processes_alive():
            self._ray.remove_node(node, allow_graceful=True)

    def nodes(self):
        return [node for node in self._ray.global_state.node_table() if node["Alive"]]

    def waiting(self):
        """The resources of each request that no node has taken."""
        groups = self._ray.global_state.placement_group_table().values()
        return [group["bundles"][0] for group in groups if group["state"] == "PENDING"]

    def shutdown(self):
        started = [
            info.process.pid
            for node in self._ray.list_all_nodes()
            for infos in node.all_processes.values()
            for info in infos
        ]
        for process in [process for pid in started for process in family_of(pid)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._ray.shutdown()

    def _autoscaling(self, cpus, workers):
        """Ray's own autoscaler, which starts local nodes in place of renting machines."""
        kinds = {name: kind | {"node_config": {}} for name, kind in workers.items()}
        kinds["ray.head.default"] = {
            "resources": {"CPU": cpus},
            "node_config": {},
            "max_workers": 0,
        }
        # Not by its own type, whose file of defaults is missing from Ray's wheel.
        module = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
        provider = {"type": "external", "module": module}
        provider |= {"gcs_address": self.address, "head_node_id": _HEAD_ID}
        provider |= {"launch_multiple": True, "disable_node_updaters": True}
        provider |= {"use_node_id_as_ip": True, "disable_launch_config_check": True}
        config = {
            "cluster_name": "test",
            "provider": provider,
            "auth": {},
            "available_node_types": kinds,
            "head_node_type": "ray.head.default",
            "max_workers": sum(kind["max_workers"] for kind in kinds.values()),
            "idle_timeout_minutes": 0.05,
            "upscaling_speed": 10,
        }
        commands = ("initialization", "setup", "head_setup", "worker_setup")
        config |= {
            f"{stage}_commands": [] for stage in (*commands, "head_start_ray", "worker_start_ray")
        }
        config |= {"file_mounts": {}, "cluster_synced_files": [], "docker": {}}
        path = self.home / "autoscaling.json"
        path.write_text(json.dumps(config))
        return str(path)


@contextmanager
def cluster(cpus, dashboard=False, workers=None):
    """`workers` are node types, as a cluster file has them, for an autoscaler."""
    with guarded() as (scratch, inherited):
        started = Cluster(scratch, inherited)
        try:
            started.start_head(cpus, dashboard, workers)
            yield started
        finally:
            started.shutdown()


def raylet(node):
    return node.all_processes["raylet"][0].process.pid


def family_of(pid):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
