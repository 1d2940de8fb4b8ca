# A cluster of your own Linux machines. Fill in the addresses and the login, then
# `ray up cluster-ssh.yaml` in this folder. docs/cluster.md says what the machines need.

cluster_name: tripletune
auth_mode: token

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [FIRST_WORKER_ADDRESS, SECOND_WORKER_ADDRESS]

auth:
  ssh_user: YOUR_LOGIN
  # Ray copies this key to the head, which starts the workers. Create a key only for this cluster.
  ssh_private_key: ~/.ssh/tripletune

# Ray reads everything that is mounted, so the paths are listed to leave out .venv and runs.
file_mounts:
  ~/tripletune/source/pyproject.toml: pyproject.toml
  ~/tripletune/source/README.md: README.md
  ~/tripletune/source/cluster: cluster
  ~/tripletune/source/search: search
  ~/tripletune/source/spaces: spaces
  ~/tripletune/source/trainables: trainables
  ~/tripletune/source/tripletune: tripletune
rsync_exclude: [__pycache__]
cluster_synced_files: [~/tripletune/versions.txt]  # What the head installed, for the workers.

# In place of python3, name any Python from 3.11 to 3.14, the same on every machine.
head_setup_commands:
  - bash ~/tripletune/source/cluster/install.sh head python3
worker_setup_commands:
  - bash ~/tripletune/source/cluster/install.sh worker python3

head_start_ray_commands:
  # On local machines, Ray's newer autoscaler wrongly treats the head as dead and starts only one
  # worker, so it is turned off.
  - >-
    . ~/tripletune/source/cluster/activate.sh; export RAY_enable_autoscaler_v2=0; ray stop;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - . ~/tripletune/source/cluster/activate.sh; ray stop; ray start --address=$RAY_HEAD_IP:6379
