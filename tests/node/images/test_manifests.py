import json

import pytest

from roost.node.images import ImageError
from roost.node.images.image import read_config
from roost.node.images.manifests import read_listing
from tests.images import MEDIA_TYPES

BLOB = {"digest": "sha256:" + "0" * 64}
CONFIG = BLOB | {"mediaType": MEDIA_TYPES["oci"]["config"]}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "manifest is not valid"),
        ({"schemaVersion": 1, "fsLayers": []}, "schema 1"),
        ({"config": BLOB | {"mediaType": "a/chart"}, "layers": []}, "not a container image"),
        ({"config": CONFIG | {"size": 1 << 30}, "layers": []}, "larger than"),
        ({"config": CONFIG, "layers": [{"digest": "sha256:../../format"}]}, "not valid"),
        ({"config": CONFIG, "layers": [BLOB | {"urls": ["x"]}]}, "outside its registry"),
        ({"config": CONFIG, "layers": [BLOB | {"mediaType": "tar+encrypted"}]}, "encrypted"),
        ({"manifests": [{"digest": "latest"}]}, "index is not valid"),
    ],
)
def test_a_manifest_that_cannot_be_run_is_refused(document, cause):
    with pytest.raises(ImageError, match=cause):
        read_listing(json.dumps(document).encode())


def test_a_configuration_may_have_nulls_and_bare_commands():
    config = read_config({"Cmd": "true", "Env": None, "Volumes": {"/data": {}}, "Labels": None})
    assert (config.cmd, config.env, config.volumes) == (("true",), (), ("/data",))
