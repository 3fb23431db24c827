# A page that counts its visits in Redis. README.md says how to build the images and deploy it.
name: visits

services:
  web:
    image: ${REGISTRY:?name the registry that has the images}/visits/web:${RELEASE:-1}
    ports:
      - "8080:8000"
    environment:
      REDIS_HOST: redis
    secrets: [password]
    read_only: true
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:8000/up
      interval: 1s
    deploy:
      replicas: 3
      placement:
        preferences:
          - spread: node.id
      update_config:
        order: start-first
        monitor: 1s
        failure_action: rollback

  redis:
    image: ${REGISTRY}/visits/redis:7
    command: sh -c 'exec redis-server /etc/redis.conf --requirepass "$$(cat /run/secrets/password)"'
    configs:
      - source: redis
        target: /etc/redis.conf
    secrets: [password]
    volumes:
      - data:/data
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /run/secrets/password) redis-cli ping | grep -q PONG
      interval: 1s
    deploy:
      resources:
        limits:
          memory: 128M

volumes:
  data:

configs:
  redis:
    content: |
      dir /data
      appendonly yes
      appendfsync always

secrets:
  password:
    environment: REDIS_PASSWORD
