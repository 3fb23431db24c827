"""What a node trusts after its cluster's authority has been rotated."""

import ssl
from datetime import UTC, datetime

import pytest

from roost.model.credentials import pin_of
from roost.node.link.membership import Membership, after_rotation, trust_in
from roost.server import x509

OLD, NEW, OTHER = (
    x509.certificates_pem(x509.new_authority(name, datetime.now(UTC)).chain).decode()
    for name in ("old", "new", "other")
)
# As another program might have written it.
OLD_REWRAPPED = "# old\r\n" + OLD.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("pinned", "in_file", "trusted"),
    [
        (OLD, "", {NEW}),
        (NEW, OLD, {NEW}),
        ("", OLD_REWRAPPED, {NEW}),
        ("", OTHER + OLD, {NEW, OTHER}),
        (OTHER, OLD, {NEW, OTHER}),
        ("", OTHER, {OTHER}),
    ],
    ids=["pin", "both", "file", "bundle", "another pin", "a proxy's"],
)
def test_the_new_authority_takes_the_old_ones_place_and_no_other(
    tmp_path, pinned, in_file, trusted
):
    (file := tmp_path / "ca.pem").write_text(in_file)
    ca_file = file if in_file else None
    kept = after_rotation(Membership("credential", pinned), ca_file, NEW, (pin_of(OLD.encode()),))
    found = trust_in(ca_file, kept.authority, kept.retired).get_ca_certs(binary_form=True)
    assert set(map(ssl.DER_cert_to_PEM_cert, found)) == trusted


def test_a_node_that_trusts_the_machines_authorities_goes_on_doing_so():
    kept = after_rotation(Membership(), None, NEW, (pin_of(OLD.encode()),))
    assert trust_in(None, kept.authority, kept.retired) is None
