# A cluster on AWS: `ray up cluster.yaml` in this folder, and `ray down cluster.yaml` when done.
# docs/cluster.md has the cost, the quotas that it needs, and what has been tested.
#
# Fetch your runs before a second `ray up`. It deletes the head and its disk if the head's
# node_config has changed, or if this laptop lacks the head's key. A colleague who shares the
# cluster never needs to run `ray up`.

cluster_name: tripletune
max_workers: 6
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # Otherwise `ray down` only stops the head, whose disk is billed.
  # Ray makes a security group that admits SSH, and all traffic between these machines.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}  # Of 4 cores. The other two are for Ray and the searches' drivers.
    # The on-demand price, including the disk and the IP address. A search uses these labels to show
    # its maximum cost.
    labels: {tripletune/dollars-an-hour: "0.214"}
    node_config: &machine
      InstanceType: m6i.xlarge
      # The newest Deep Learning Base image: Ubuntu 24.04, Python 3.12 and the NVIDIA driver.
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
      MetadataOptions: {HttpTokens: required}
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16}
    labels: {tripletune/dollars-an-hour: "0.702"}
    node_config:
      <<: *machine
      InstanceType: c6i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 48, GPU: 4}
    # Trials that need no GPU neither start these machines nor keep them running.
    labels: {tripletune/gpu-trials-only: "true", tripletune/dollars-an-hour: "4.623"}
    node_config:
      <<: *machine
      InstanceType: g6.12xlarge
      InstanceMarketOptions: {MarketType: spot}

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

initialization_commands:
  # A new machine may still be updating itself, and hold apt's locks.
  - >-
    for try in $(seq 30); do sudo apt-get update -qq &&
    sudo DEBIAN_FRONTEND=noninteractive apt-get install -qq python3.12-venv && exit 0;
    sleep 10; done; exit 1
setup_commands: []
head_setup_commands:
  - bash ~/tripletune/source/cluster/install.sh head /usr/bin/python3.12
  - &same_image ~/tripletune/venv/bin/python ~/tripletune/source/cluster/same_image.py
worker_setup_commands:
  - bash ~/tripletune/source/cluster/install.sh worker /usr/bin/python3.12

head_start_ray_commands:
  - *same_image  # `ray up --restart-only` skips the set-up.
  - >-
    . ~/tripletune/source/cluster/activate.sh; ray stop;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - . ~/tripletune/source/cluster/activate.sh; ray stop; ray start --address=$RAY_HEAD_IP:6379
