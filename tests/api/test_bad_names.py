"""A name that is not UTF-8 is refused, and never taken for another."""

import pytest

from tests.api.calls import ask


@pytest.mark.parametrize(
    "path", ["/v1/job/caf%E9", "/v1/jobs?namespace=caf%E9", "/v1/service/web?choose=1|%ED%A0%80"]
)
def test_a_url_that_is_not_utf_8_is_refused(one_node, path):
    answer = ask(one_node, "GET", path)
    assert (answer.status, "is not UTF-8 text" in answer.text) == (400, True)


def test_a_name_in_utf_8_is_looked_up(one_node):
    answer = ask(one_node, "GET", "/v1/job/caf%C3%A9")
    assert (answer.status, "café" in answer.text) == (404, True)
