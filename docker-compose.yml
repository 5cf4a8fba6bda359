# A Postgres for the board, for those who prefer a container to the private server. See handbook/postgres.md.
name: workboard

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300, -c, idle_in_transaction_session_timeout=60s]
    environment:
      POSTGRES_USER: workboard
      POSTGRES_DB: workboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the board}
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      # From version 18 the image keeps its data in a folder per version under this one.
      - data:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that the image runs while it first sets up listens on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=workboard, --dbname=workboard]
      interval: 2s
      timeout: 5s
      retries: 30

volumes:
  data:
