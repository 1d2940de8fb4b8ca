"""Simulate machines with namespaces, on an isolated network. It needs root, sshd, rsync and `ip`.

Each machine has its own network, process table, host name, home folder, /tmp and /dev/shm. The rest
of the file system is the host's, and with it the installed packages.
"""

import os
import shlex
import shutil
import site
import subprocess
import sys
import time
import venv
from pathlib import Path

import psutil

_INSIDE = "TRIPLETUNE_RIG"
_UNSHARE = [
    "unshare",
    "--net",
    "--pid",
    "--mount",
    "--uts",
    "--fork",
    "--mount-proc",
    "--kill-child",
]
HOME = "/tmp/home"


def sh(script, **options):
    return subprocess.run(["bash", "-ec", script], check=True, text=True, **options)


def enter(module):
    """Run this module again as the laptop, which has only a bridge, and its own /tmp and home."""
    if os.environ.get(_INSIDE):
        return
    if os.geteuid() or not all(map(shutil.which, ("sshd", "ssh", "rsync", "ip", "unshare"))):
        sys.exit("This needs root, and openssh-server, openssh-client, rsync and iproute2.")
    command = shlex.join([sys.executable, "-m", module, *sys.argv[1:]])
    script = f"""
        disk=$(mktemp -d -p /var/tmp); trap 'rm -rf $disk' EXIT
        mount --bind $disk /tmp; mkdir {HOME}
        sed 's|^root:.*|root:*:0:0::{HOME}:/bin/bash|' /etc/passwd >/tmp/passwd
        mount --bind /tmp/passwd /etc/passwd  # ssh looks there for the home folder.
        ip link set lo up; ip link add lan type bridge
        ip address add 10.77.0.1/24 dev lan; ip link set lan up
        HOME={HOME} {_INSIDE}=1 RAY_USAGE_STATS_ENABLED=0 {command}
    """
    if Path.cwd().is_relative_to("/tmp") or Path(sys.prefix).is_relative_to("/tmp"):
        sys.exit("The rig hides /tmp. Run it from a checkout elsewhere.")
    sys.exit(subprocess.run([*_UNSHARE, "bash", "-ec", script]).returncode)


def make_key(path):
    path.parent.mkdir(mode=0o700, exist_ok=True)
    sh(f"ssh-keygen -q -t ed25519 -N '' -f {path}")


class Machine:
    """Runs sshd, and admits root with `key`. `disk` is its /tmp, as the laptop sees it.

    A `shared` folder of the laptop's /tmp is at the same path on it, as a network disk would be.
    """

    def __init__(self, number, key, shared=None):
        self.address, self.disk = (
            f"10.77.0.{number}",
            Path(f"/tmp/machine-{number}-{time.time_ns()}"),
        )
        self.home = self.disk / "home"
        self._furnish(key)
        own = shared and self.disk / shared.name
        boot = f"""
            {f"mkdir {own}; mount --bind {shared} {own}" if shared else ""}
            mount --rbind {self.disk} /tmp; mount -t tmpfs -o size=12g shm /dev/shm
            mount --bind /tmp/hosts /etc/hosts
            mount -t tmpfs run /run; mkdir /run/sshd; mount -t tmpfs hidden /var/tmp
            hostname machine-{number}; touch /tmp/booted
            until ip link show eth0 >/dev/null 2>&1; do sleep 0.1; done
            ip link set lo up; ip address add {self.address}/24 dev eth0; ip link set eth0 up
            ip route add default via 10.77.0.1  # Ray finds its own address by the default route.
            {shutil.which("sshd")} -D -f /tmp/sshd_config -E /tmp/sshd.log & wait
        """
        self._process = subprocess.Popen([*_UNSHARE, "bash", "-ec", boot], start_new_session=True)
        while not (self.disk / "booted").exists():
            time.sleep(0.1)
        self._cable = f"to{self._process.pid}"
        sh(
            f"ip link add {self._cable} type veth peer name eth0 netns {self._process.pid}; "
            f"ip link set {self._cable} master lan up; ip neighbour flush dev lan"
        )

    def vanish(self):
        """Disconnect the machine before killing it, so that no peer sees a connection close."""
        sh(f"ip link delete {self._cable}")
        self._process.kill()
        self._process.wait()

    def listening(self):
        """Return the machine's listening TCP sockets, as address:port."""
        listed = sh(f"nsenter -t {self._process.pid} -n ss -Htln", capture_output=True).stdout
        return [line.split()[3] for line in listed.splitlines()]

    def received(self):
        """Return the number of bytes that the machine has received."""
        return psutil.net_io_counters(pernic=True)[self._cable].bytes_sent

    def _furnish(self, key):
        (self.home / ".ssh").mkdir(parents=True)
        shutil.copy(f"{key}.pub", self.home / ".ssh" / "authorized_keys")
        make_key(self.disk / "host_key")
        number = self.address.rpartition(".")[2]
        texts = {
            "hosts": f"127.0.0.1 localhost\n{self.address} machine-{number}\n",
            "sshd_config": "HostKey /tmp/host_key\nPidFile none\nUsePAM no\nStrictModes no\n",
            # With no network, pip takes the host's packages for installed, and builds with them.
            "home/.bashrc": "export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0\n"
            f'export PATH="{Path(sys._base_executable).parent}:$PATH"\n',
        }
        for name, text in texts.items():
            (self.disk / name).write_text(text)
        # The environment that the install script would make, with the host's packages in view.
        environment = self.home / "tripletune" / "venv"
        venv.create(environment, symlinks=True)
        (packages,) = environment.glob("lib/*/site-packages")
        (packages / "host.pth").write_text(f"{site.getsitepackages()[0]}\n")
        ray = Path(sys.executable).with_name("ray").read_text().partition("\n")[2]
        (environment / "bin" / "ray").write_text(f"#!{HOME}/tripletune/venv/bin/python\n{ray}")
        (environment / "bin" / "ray").chmod(0o755)
