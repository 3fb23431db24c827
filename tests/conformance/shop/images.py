"""Images that behave as the official ones do, of the programs from `make real-programs`."""

import functools
import os
import re
import sys
from pathlib import Path

from tests.images import (
    PATH,
    BuiltImage,
    busybox_layer,
    files_layer,
    folder,
    libraries_of,
    program,
    programs_layer,
    symlink,
)

PREFIX = Path(sys.prefix, "real-programs").resolve()
PROGRAMS = [str(PREFIX / "bin" / each) for each in ("postgres", "nginx", "redis-server", "python")]
SOURCES = Path(__file__).parent
# Much of Python, which every node would have to unpack.
_UNUSED = re.compile(r"\.pyc$|/(pip|ensurepip|setuptools|idlelib|lib2to3)/|sqlite|tkinter")

RUN_AS = """#!/bin/sh
user=$1; shift
exec /usr/local/bin/setpriv --reuid "$user" --regid "$user" --clear-groups "$@"
"""

# This build has other default paths than the official one.
NGINX = """#!/bin/sh
exec /usr/local/sbin/nginx -p /var/cache/nginx -c /etc/nginx/nginx.conf -e stderr "$@"
"""

NGINX_CONF = """
user nginx;
pid nginx.pid;
error_log /dev/stderr notice;
events {}
http {
    access_log /dev/stdout;
    include /etc/nginx/conf.d/*.conf;
}
"""


@functools.cache
def _installed(*patterns):
    """A layer with these files of PREFIX, and the libraries that they load, in /usr/local."""
    found = [path for pattern in patterns for path in PREFIX.glob(pattern) if path.is_file()]
    found = [path for path in found if not _UNUSED.search(str(path.relative_to(PREFIX)))]
    loaded = libraries_of(*(path for path in found if path.suffix in ("", ".so")))
    files = {}
    for path in {*found, *(Path(os.path.normpath(each)) for each in loaded)}:
        place = "usr/local" / path.relative_to(PREFIX) if path.is_relative_to(PREFIX) else path
        files[place] = program(path.read_bytes())
    return files_layer(files)


def _image(user, installed, files, env=(), **config):
    own = {
        "etc/passwd": f"root:x:0:0::/root:/bin/sh\n{user}:x:999:999::/:/bin/sh\n",
        "etc/group": f"root:x:0:\n{user}:x:999:\n",
        "usr/local/bin/run-as": program(RUN_AS),
        PREFIX: symlink("/usr/local"),  # Where the programs look for their data.
        "tmp": folder(0o1777),
    }
    layers = [busybox_layer(), programs_layer("setpriv"), _installed(*installed)]
    return BuiltImage([*layers, files_layer(own | files)], {"Env": [PATH, *env]} | config)


def _source(name):
    return program((SOURCES / name).read_bytes())


def postgres():
    programs = [f"bin/{each}" for each in ("postgres", "initdb", "pg_ctl", "psql", "pg_isready")]
    programs.append("bin/pg_dump")
    modules = ["lib/plpgsql.so", "lib/dict_snowball.so", "share/extension/plpgsql*"]
    data = ["share/*.sql", "share/*.sample", "share/*.bki", "share/*.txt", "share/timezonesets/*"]
    return _image(
        "postgres",
        [*programs, *modules, *data, "share/tsearch_data/*", "share/zoneinfo/UTC"],
        {"usr/local/bin/docker-entrypoint.sh": _source("postgres-entrypoint.sh")},
        env=["PGDATA=/var/lib/postgresql/data"],
        Entrypoint=["docker-entrypoint.sh"],
        Cmd=["postgres"],
        Volumes={"/var/lib/postgresql/data": {}},
        ExposedPorts={"5432/tcp": {}},
        StopSignal="SIGINT",
    )


def redis():
    return _image(
        "redis",
        ["bin/redis-server", "bin/redis-cli"],
        {
            "usr/local/bin/docker-entrypoint.sh": _source("redis-entrypoint.sh"),
            "data": folder(owner=999),
        },
        Entrypoint=["docker-entrypoint.sh"],
        Cmd=["redis-server"],
        WorkingDir="/data",
        Volumes={"/data": {}},
        ExposedPorts={"6379/tcp": {}},
    )


def nginx():
    return _image(
        "nginx",
        ["sbin/nginx"],
        {
            "usr/bin/start-nginx": program(NGINX),
            "etc/nginx/nginx.conf": NGINX_CONF,
            "var/cache/nginx/var/tmp/nginx": folder(),
        },
        Cmd=["start-nginx", "-g", "daemon off;"],
        ExposedPorts={"80/tcp": {}},
        StopSignal="SIGQUIT",
    )


def shop(release):
    """One image for the web role and the migration, with the web role's health check."""
    return _image(
        "shop",
        ["bin/python", "lib/python3.11/**/*"],
        {
            "app/app.py": _source("app.py"),
            "app/migrate.py": _source("migrate.py"),
            "release": release,
        },
        Cmd=["python", "-m", "gunicorn", "--bind=:8000", "--threads=4", "--preload", "app:app"],
        Healthcheck={"Test": ["CMD", "wget", "-qO-", "127.0.0.1:8000/health"]},
        WorkingDir="/app",
        User="shop",
        ExposedPorts={"8000/tcp": {}},
    )
