# A team server: the page with Ray's head, and a node that has all of this machine's GPUs.
# Set BLORA_USERS and RAY_AUTH_TOKEN (long and random), here or in a file named .env.
x-node: &node
  build: { context: ., args: { EXTRA: "ray>=2.60" } }
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # Workers save their checkpoints first.
  shm_size: 256m
  volumes: ["data:/data"]
  environment:
    BLORA_USERS: ${BLORA_USERS:?give the accounts, as name:password,name:password}
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose one}
    RAY_USAGE_STATS_ENABLED: "0"
    PYTHONPATH: /app

services:
  studio:
    <<: *node
    command:
      - sh
      - -c
      - >-
        ray start --head --include-dashboard=false --num-gpus=0 --object-store-memory=100000000
        && exec python app.py --ray auto
    ports: ["7860:7860"] # Never Ray's: whoever reaches those can run code.

  gpus:
    <<: *node
    command: [ray, start, --address=studio:6379, --object-store-memory=100000000, --block]
    healthcheck: { disable: true }
    deploy:
      resources: { reservations: { devices: [{ driver: nvidia, count: all, capabilities: [gpu] }] } }

volumes:
  data:
