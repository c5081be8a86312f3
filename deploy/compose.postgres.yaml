# Postgres, one `serve` and two workers. From the repository's root, after `cordbot setup`:
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose --env-file .env --file deploy/compose.postgres.yaml up --detach --build
name: cordbot

x-cord: &cord
  extends:
    file: compose.yaml
    service: serve
  environment:
    CORD_DATABASE_URL: postgresql://cord:${POSTGRES_PASSWORD:?Add POSTGRES_PASSWORD to .env}@postgres/cord
  depends_on:
    postgres:
      condition: service_healthy

services:
  serve: *cord

  worker:
    <<: *cord
    command: [worker]
    ports: !reset []
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    # Each Cord process holds about 8 connections.
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: cord
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cord]
      interval: 5s
      retries: 20
    restart: unless-stopped
    logging:
      driver: local

volumes:
  data:
  postgres:
