#!/bin/sh
# Behaves as the official image is documented to: an empty folder is set up once, by a temporary
# server that has no TCP port, and a folder that is not empty is taken as it is.
set -eu

if [ "$(id -u)" = 0 ]; then
  mkdir -p "$PGDATA"
  chown -R postgres: "$PGDATA"
  chmod 700 "$PGDATA"
  POSTGRES_PASSWORD=$(cat "$POSTGRES_PASSWORD_FILE") exec run-as postgres "$0" "$@"
fi

if [ ! -s "$PGDATA/PG_VERSION" ]; then
  echo "$POSTGRES_PASSWORD" | initdb --username "$POSTGRES_USER" --pwfile /dev/fd/0 --no-sync
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  export PGUSER="$POSTGRES_USER"
  pg_ctl --wait --options "-c listen_addresses=''" start
  psql --dbname postgres --command "CREATE DATABASE $POSTGRES_USER"
  for script in /docker-entrypoint-initdb.d/*.sql; do
    [ ! -e "$script" ] || psql --set ON_ERROR_STOP=1 --file "$script"
  done
  pg_ctl --wait --mode fast stop
fi
exec "$@"
