# An S3 server, Prefect and Ray on one machine, upscaling s3://archive/in to s3://archive/out.
# Ports are published on loopback only, and each asks for the secret in UPREEL_SECRET.
name: upreel

x-keys: &keys
  AWS_ACCESS_KEY_ID: upreel
  AWS_SECRET_ACCESS_KEY: &secret ${UPREEL_SECRET:?set it, as to the output of openssl rand -hex 32}

x-upreel: &upreel
  build: ..
  image: upreel
  init: true
  restart: unless-stopped
  shm_size: 1gb
  environment:
    <<: *keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    RAY_AUTH_TOKEN: *secret
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: &login upreel:${UPREEL_SECRET:?}
    PREFECT_SERVER_API_AUTH_STRING: *login
    PREFECT_UI_API_URL: http://127.0.0.1:4200/api

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -volume.max=0 -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["objects:/data"]

  prefect:
    <<: *upreel
    command: prefect server start --host 0.0.0.0
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/upreel"]
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:4200/api/health
      interval: 5s
      start_period: 60s

  head:
    <<: *upreel
    command:
      - sh
      - -c
      - >-
        ray start --head --num-cpus=0 --include-dashboard=false &&
        exec upreel deploy s3://archive/in s3://archive/out --ray-address auto
        --cron '${UPREEL_CRON:-*/15 * * * *}'
    depends_on:
      prefect: {condition: service_healthy}
      s3: {condition: service_started}

  worker:
    <<: *upreel
    command: ray start --address=head:6379 --block
    depends_on: [head]

volumes:
  objects:
  prefect:
