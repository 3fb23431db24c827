# A stack as people write one, for test_real_stack.py.
services:
  proxy:
    image: REGISTRY/nginx:1
    restart: unless-stopped
    ports: ["8080:80"]
    configs:
      - { source: site, target: /etc/nginx/conf.d/default.conf }
    depends_on:
      web: { condition: service_healthy }
    deploy:
      replicas: 2
      update_config: { monitor: 1s }

  web:
    image: REGISTRY/shop:${RELEASE}
    environment:
      DATABASE_URL: postgres://shop:${PASSWORD}@db/shop
      REDIS_URL: redis://cache
    networks: [default, back]
    healthcheck: { interval: 1s, start_interval: 1s, start_period: 60s }
    depends_on:
      migrate: { condition: service_completed_successfully }
      cache: { condition: service_healthy }
    deploy:
      replicas: 2
      update_config: { order: start-first, monitor: 1s, failure_action: rollback }

  migrate:
    image: REGISTRY/shop:${RELEASE}
    command: python migrate.py
    restart: "no"
    environment:
      DATABASE_URL: postgres://shop:${PASSWORD}@db/shop
    networks: [back]
    depends_on:
      db: { condition: service_healthy }

  db:
    image: REGISTRY/postgres:18
    command: postgres -c max_connections=${CONNECTIONS}
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD_FILE: /run/secrets/password
    secrets: [password]
    configs:
      - { source: schema, target: /docker-entrypoint-initdb.d/init.sql }
    volumes: ["${DISK}/postgres:/var/lib/postgresql/data"]
    networks: [back]
    healthcheck: { test: pg_isready -h 127.0.0.1 -U shop, interval: 1s, retries: 3 }

  cache:
    image: REGISTRY/redis:8
    command: --appendonly yes --maxclients ${CONNECTIONS}
    restart: unless-stopped
    volumes: ["cache:/data"]
    networks: [back]
    healthcheck: { test: redis-cli ping, interval: 1s, retries: 10 }

networks:
  back: { internal: true }
volumes:
  cache:
configs:
  site: { file: nginx.conf }
  schema: { file: init.sql }
secrets:
  password: { environment: PASSWORD }
