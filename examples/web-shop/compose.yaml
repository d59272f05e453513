services:
  shop:
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.13-slim}
    ports: ["8080:8000"]
    depends_on:
      db: {condition: service_healthy}
      cache: {condition: service_healthy}
    environment: &login
      DB_USER: shop
      DB_PASSWORD: shop
      DB_NAME: shop

  db:
    image: ${MARIADB_IMAGE:-mariadb:11}
    # Spelled out, so that any image with Debian's mariadb-server will do as well.
    entrypoint: [sh, -c]
    command:
      - >
        mariadb-install-db --no-defaults --user=mysql --datadir=/tmp/db --skip-test-db >/dev/null &&
        exec mariadbd --no-defaults --user=mysql --datadir=/tmp/db --socket=/tmp/db/socket --init-file=/schema.sql
    volumes: ["./schema.sql:/schema.sql:ro"]
    environment: *login
    expose: [3306]
    healthcheck:
      test: mariadb --host=127.0.0.1 --user=shop --password=shop --execute='SELECT 1' shop
      interval: 2s
      retries: 30

  cache:
    image: ${REDIS_IMAGE:-redis:8}
    command: redis-server --protected-mode no --save ""
    expose: [6379]
    healthcheck:
      test: redis-cli ping
      interval: 2s
