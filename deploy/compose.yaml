# One machine, on SQLite. From the repository's root, after `cordbot setup`:
#   docker compose --file deploy/compose.yaml up --detach --build
name: cordbot

services:
  serve:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: ../.env
    # These win over .env, whose values are for the host.
    environment:
      CORD_DATABASE_URL: sqlite:////data/cord.db
      CORD_HOST: 0.0.0.0
      CORD_PORT: "3000"
      TMPDIR: /var/tmp # Downloads wait there, and /tmp is memory.
    volumes:
      - data:/data
      - /var/tmp
      - ./config:/config:ro # cord.toml, if you have one
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # It rotates its files.

volumes:
  data:
