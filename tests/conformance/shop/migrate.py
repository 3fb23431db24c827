"""The shop's one-shot migration. It leaves a row each time that it runs."""

import os
from pathlib import Path

import psycopg2

with psycopg2.connect(os.environ["DATABASE_URL"]) as connection, connection.cursor() as cursor:
    cursor.execute("CREATE TABLE IF NOT EXISTS migrations (id serial, release text)")
    cursor.execute("ALTER TABLE orders ADD COLUMN IF NOT EXISTS release text")
    cursor.execute("INSERT INTO migrations (release) VALUES (%s)", [Path("/release").read_text()])
