# A team server: the page with a worker on GPU 0, a second worker on GPU 1, and Postgres for the jobs.
# Set BLORA_USERS and POSTGRES_PASSWORD (letters and digits), here or in a file named .env.
x-studio: &studio
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # A worker saves its checkpoint first.
  volumes: ["data:/data"]
  depends_on:
    database: { condition: service_healthy }
  environment:
    BLORA_DATABASE_URL: postgresql://blora:${POSTGRES_PASSWORD:?choose one}@database/blora
    BLORA_USERS: ${BLORA_USERS:?give the accounts, as name:password,name:password}

services:
  studio:
    <<: *studio
    ports: ["7860:7860"]
    deploy:
      resources: { reservations: { devices: [{ driver: nvidia, device_ids: ["0"], capabilities: [gpu] }] } }

  worker:
    <<: *studio
    profiles: [second-gpu]
    command: [python, -m, blora_core, worker]
    healthcheck: { disable: true }
    deploy:
      resources: { reservations: { devices: [{ driver: nvidia, device_ids: ["1"], capabilities: [gpu] }] } }

  database:
    image: postgres:17
    restart: unless-stopped
    volumes: ["jobs:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: blora
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, blora]
      interval: 5s

volumes:
  data:
  jobs:
