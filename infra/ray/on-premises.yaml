# Machines that you already have, on a private network, each with upreel installed on its PATH.
cluster_name: upreel

provider:
  type: local
  head_ip: 10.0.0.1
  worker_ips: [10.0.0.2, 10.0.0.3]

auth:
  ssh_user: upreel
  ssh_private_key: ~/.ssh/upreel

# Ray's default commands begin with `ray stop`, which would end anyone else's Ray there too.
head_start_ray_commands:
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
