"""Times a one-line change from a project's folder to its site, and what routing costs a request.

Three nodes and a server are hosts on one bridge. Needs root, buildah, Traefik, Pebble and wrk.

usage: tests/isolated python -m bench.sites [CASE...]
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

from tests.conformance.cluster import wait
from tests.conformance.container_lab import IMAGE, REGISTRY
from tests.conformance.routed_lab import RoutedLab

# The files and megabytes below the changed layer: those of busybox, a slim image, and a full one.
IMAGES = {"tiny": (1, 1), "slim": (6_000, 150), "full": (35_000, 1000)}
ROUNDS = 5
DOCKERFILE = f"""
FROM {IMAGE}
COPY base /base
COPY index.html /www/
CMD ["httpd", "-f", "-p", "8000", "-h", "/www"]
"""
SERVICE = "init: true, deploy: {update_config: {monitor: 1s}}, labels: [roost.route=%s]"


def one_line_change(lab: RoutedLab, name: str) -> str:
    folder, (files, megabytes) = lab.project(name), IMAGES[name]
    for number in range(files):
        (home := folder / "base" / str(number // 20)).mkdir(parents=True, exist_ok=True)
        (home / str(number)).write_bytes(os.urandom(megabytes * 10**6 // files))
    build = ["buildah", "build", "--quiet", "--layers", "--format=docker"]
    (folder / "Dockerfile").write_text(DOCKERFILE.partition("COPY index")[0])
    subprocess.run([*build, f"--tag={name}", folder], env=lab.env, check=True, capture_output=True)
    (folder / ".dockerignore").write_text("base\n")
    (folder / "Dockerfile").write_text(f"FROM {name}\n{DOCKERFILE.rpartition('/base')[2]}")
    host = f"{name}.example.com"
    compose = f"services: {{web: {{build: ., {SERVICE % f'{host} -> 8000'}}}}}"

    def deploy_s(page: str) -> float:
        (folder / "index.html").write_text(page)
        began_s = time.monotonic()
        with ThreadPoolExecutor() as pool:
            deployed = pool.submit(lab.deploy, name, compose, timeout=600)
            wait(lambda: lab.fetch("a", f"https://{host}")[2] == page, "the new page", 600)
            served_s = time.monotonic()
            deployed.result()
        return served_s - began_s

    def builder_s(page: str) -> float:
        (folder / "index.html").write_text(page)
        began_s = time.monotonic()
        subprocess.run([*build, folder], env=lab.env, check=True, capture_output=True)
        return time.monotonic() - began_s

    first_s = deploy_s("first")
    own_s = median(builder_s(f"built {each}") for each in range(ROUNDS))
    changes_s = [deploy_s(f"deployed {each}") for each in range(ROUNDS)]
    lab.roost("stack", "remove", name)
    return (
        f"{name}: first deploy {first_s:.1f} s; the builder alone {own_s:.2f} s; a change is served"
        f" {median(changes_s) - own_s:.2f} s after that, at worst {max(changes_s) - own_s:.2f} s"
    )


def routing(lab: RoutedLab) -> str:
    """Both proxies are on one host and call one replica, a Traefik that answers /ping."""
    service = f"image: {REGISTRY}/traefik:3, command: [--ping], {SERVICE % 'ping.test -> 8080'}"
    lab.deploy("ping", f"services: {{web: {{{service}}}}}")
    written = (lab.nodes["a"].home / "data/router/routes/routes.yml").read_text()
    [url] = re.findall(r"http://[\d.]+:8080", written)
    http = {
        "routers": {"ping": {"rule": "Host(`ping.test`)", "service": "ping", "tls": {}}},
        "services": {"ping": {"loadBalancer": {"servers": [{"url": url}]}}},
    }
    (file := lab.root / "by-hand.yml").write_text(json.dumps({"http": http}))
    flags = ["--entrypoints.websecure.address=:8443", f"--providers.file.filename={file}"]
    flags += ["--global.checkNewVersion=false"]

    def per_second(port: int) -> float:
        target = f"https://{lab.hosts.addresses['a']}:{port}/ping"
        argv = ["wrk", "-t1", "-c32", "-d4s", "-H", "Host: ping.test", target]
        said = subprocess.check_output(argv, text=True)
        assert "Non-2xx" not in said, said
        return float(re.findall(r"Requests/sec: +(\S+)", said)[0])

    with subprocess.Popen([*lab.hosts.enter("a"), "traefik", *flags], env=lab.env) as by_hand:
        try:
            time.sleep(3)
            pairs = [(per_second(443), per_second(8443)) for _ in range(ROUNDS)]
        finally:
            by_hand.kill()
    ours, theirs = map(median, zip(*pairs, strict=True))
    return f"routing: {ours:,.0f} requests a second, by hand {theirs:,.0f} ({ours / theirs:.0%})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ["routing", *IMAGES]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {', '.join(cases)}")
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="sites-") as root,
        closing(RoutedLab(Path(root))) as lab,
    ):
        lab.enable(timeout=100)
        for case in asked.cases or cases:
            print(routing(lab) if case == "routing" else one_line_change(lab, case), flush=True)
