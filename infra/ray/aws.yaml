# GPU spot nodes on AWS. Run `ray` from the repository's root; docs/clusters.md has the steps.
cluster_name: upreel
max_workers: 40
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
  # Ray's own security group lets in only SSH, and the cluster's own nodes.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it holds the driver, and is not a spot node
    node_config:
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: upreel-head}
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 120, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 16, GPU: 1}
    node_config:
      InstanceType: g6.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: upreel-worker}
      ImageId: *image
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
  cpu:  # for scanning and joining, once the GPU nodes' cores are taken
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: m7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: upreel-worker}
      ImageId: *image
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk

file_mounts:
  ~/upreel-dist: dist
  ~/upreel-constraints.txt: constraints.txt

setup_commands:
  - sudo apt-get update -qq && sudo apt-get install -y -qq python3-venv tmux
  - python3 -m venv ~/upreel
  - ~/upreel/bin/pip install -q --constraint ~/upreel-constraints.txt ~/upreel-dist/upreel-*.whl
  - grep -q upreel/bin ~/.profile || echo 'export PATH=~/upreel/bin:$PATH' >> ~/.profile
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
