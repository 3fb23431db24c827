"""The shop's web app. It runs inside its image, and keeps each order in PostgreSQL and in Redis."""

import os
from contextlib import closing
from pathlib import Path

import psycopg2
from flask import Flask
from redis import Redis

RELEASE = Path("/release").read_text()
if RELEASE == "broken":
    raise SystemExit("this release cannot start")

app = Flask(__name__)


def column(statement, *values):
    connection = psycopg2.connect(os.environ["DATABASE_URL"], connect_timeout=2)
    with closing(connection), connection, connection.cursor() as cursor:
        cursor.execute(statement, values)
        return [value for (value,) in cursor]


def cache():
    return Redis.from_url(os.environ["REDIS_URL"], socket_timeout=2, socket_connect_timeout=2)


@app.get("/health")
def health():
    return "ok"


@app.post("/orders/<int:number>")
def order(number):
    column("INSERT INTO orders (number, release) VALUES (%s, %s) RETURNING 1", number, RELEASE)
    cache().sadd("orders", number)
    return RELEASE


@app.get("/")
def everything():
    return {
        "products": column("SELECT name FROM products ORDER BY name"),
        "migrations": column("SELECT release FROM migrations ORDER BY id"),
        "orders": column("SELECT number FROM orders"),
        "cached": [int(each) for each in cache().smembers("orders")],
    }
