#!/bin/sh
visits=$(REDISCLI_AUTH=$(cat /run/secrets/password) redis-cli -e -h "$REDIS_HOST" incr visits) || {
  printf 'Status: 503 Service Unavailable\r\nContent-Type: text/plain\r\n\r\nRedis is away.\n'
  exit
}
printf 'Content-Type: text/plain\r\n\r\n'
echo "Visit $visits, served by release $RELEASE on $(hostname)."
