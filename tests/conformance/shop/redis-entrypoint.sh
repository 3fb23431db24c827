#!/bin/sh
# As in the official image, flags alone mean the server, and root hands /data to its user.
set -eu

case $1 in -*) set -- redis-server "$@" ;; esac
if [ "$(id -u)" = 0 ]; then
  chown -R redis: .
  exec run-as redis "$@" --protected-mode no
fi
exec "$@"
