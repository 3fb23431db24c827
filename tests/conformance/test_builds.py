"""A deploy builds with a real buildah, and the image reaches nodes through the cluster."""

import gzip
import hashlib
import re
from contextlib import closing

import pytest

from tests.api.calls import ask
from tests.builder import builder_environment
from tests.conformance import jobs
from tests.conformance.cluster import ApiError, wait
from tests.conformance.container_lab import IMAGE, NEEDS_CONTAINERS
from tests.conformance.trio import Trio
from tests.etcd import PROGRAM as ETCD

DOCKERFILE = f"""
FROM {IMAGE} AS app
ARG GREETING
RUN --mount=type=secret,id=word wc -c < /run/secrets/word > /length; echo $GREETING > /greeting
COPY . /app
HEALTHCHECK --interval=1s CMD test -e /app/page
CMD ["sleep", "1d"]
FROM app AS other
RUN false
"""
SITE = """
services:
  web:
    image: site
    build: {context: ., target: app, args: {GREETING: hello}, secrets: [word]}
    init: true
    deploy: {update_config: {monitor: 1s}}
  worker: {image: site, init: true, deploy: {update_config: {monitor: 1s}}}
secrets: {word: {environment: WORD}}
"""


@pytest.fixture
def lab(container_lab):
    container_lab.env |= builder_environment(container_lab.root / "builder") | {"WORD": "sesame"}
    return container_lab


def write(lab, stack, **files):
    for name, text in files.items():
        (lab.project(stack) / name.replace("dot_", ".")).write_text(text)


@NEEDS_CONTAINERS
@pytest.mark.needs("buildah")
def test_only_what_changed_is_sent_and_restarted_and_a_rollback_needs_no_builder(lab):
    write(lab, "site", Dockerfile=DOCKERFILE, page="one", notes="", dot_dockerignore="notes")
    assert "Sent 4 new layers of web" in lab.deploy("site", SITE)
    script = "cat /greeting /length; ls /app/page /app/notes /run/secrets/word 2>&-; true"
    assert lab.inside("site_worker", script).split() == ["hello", "6", "/app/page"]
    first = jobs.ids(lab.running("site_web"))

    write(lab, "site", notes="ignored")
    assert "Sent" not in lab.deploy("site", SITE)
    assert jobs.ids(lab.running("site_web")) == first

    write(lab, "site", page="two")
    assert "Sent 1 new layer of web" in lab.deploy("site", SITE)
    assert lab.inside("site_web", "cat /app/page") == "two"

    write(lab, "site", Dockerfile=DOCKERFILE.replace("CMD [", "RUN echo oh no; false\nCMD ["))
    said = lab.deploy("site", SITE, exits=(1,))
    assert re.search(
        r"compose.yaml:5: services.web.build: buildah failed at .*RUN echo oh no", said
    )
    assert "\n  oh no\n" in said
    assert len(lab.get("/v1/stack/site")["Revisions"]) == 2

    lab.env["ROOST_BUILDER"] = "none"
    lab.roost("stack", "rollback", "site")
    assert lab.inside("site_web", "cat /app/page") == "one"


@NEEDS_CONTAINERS
@pytest.mark.needs("buildah")
def test_an_image_that_a_registry_has_is_pulled_unless_a_build_is_asked_for(lab):
    write(lab, "both", Dockerfile=f"FROM {IMAGE}\nRUN echo built > /release")
    text = """services: {web: {image: IMAGE, build: ., command: sleep 1d, init: true,
        deploy: {update_config: {monitor: 1s}}}}"""
    assert "is pulled; --build builds it instead" in lab.deploy("both", text)
    assert lab.inside("both_web", "cat /release") == "1"
    lab.deploy("both", text, "--build")
    assert lab.inside("both_web", "cat /release") == "built"


def upload(cluster, content, query="", digest=""):
    digest = digest or f"sha256:{hashlib.sha256(content).hexdigest()}"
    return digest, ask(cluster, "PUT", f"/v1/images/blob/{digest}{query}", gzip.compress(content))


def test_a_blob_must_have_its_digest_and_belongs_to_one_namespace(cluster):
    cluster.put("/v1/namespace/other", {"Name": "other"})
    digest, _ = upload(cluster, b"layer")
    assert "do not have the digest" in upload(cluster, b"other", "?namespace=other", digest)[1].text
    assert upload(cluster, b"x", digest="sha256:..")[1].status == 400
    with pytest.raises(ApiError, match="not stored"):
        cluster.put("/v1/images?namespace=other", {"Digests": [digest]})
    cluster.put("/v1/images", {"Digests": [digest]})
    assert ask(cluster, "GET", f"/v1/image/{digest}/blob/{digest}?offset=2").text == "yer"
    assert ask(cluster, "GET", f"/v1/image/{digest}?namespace=other").status == 404
    assert ask(cluster, "GET", f"/internal/blob/default/{digest}").status == 403


@pytest.mark.needs(ETCD)
def test_an_image_outlives_the_server_that_took_it(tmp_path):
    with closing(Trio(tmp_path, "roost")) as trio:
        digest, _ = upload(trio, b"layer" * 2**21)
        trio.put("/v1/images", {"Digests": [digest]})
        copies = f"*/data/images/default/{digest[7:]}"
        wait(lambda: len(list(tmp_path.glob(copies))) == 3, "each server's copy")
        assert {each.stat().st_size for each in tmp_path.glob(copies)} == {5 * 2**21}
