import pytest

ROLLBACK = "update_config: {failure_action: rollback}"
NEVER = "restart_policy: {condition: none}"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("restart: always", "report"),
        ("deploy: {replicas: 2}", "restart"),
        ("deploy: {restart_policy: {condition: on-failure}}", "restart"),
        ("deploy: {mode: replicated-job}", "report"),
        ("restart: no, deploy: {replicas: 1}", "report"),
        (f"deploy: {{{NEVER}, {ROLLBACK}}}", "ignore"),
        (f"deploy: {{{NEVER}, {ROLLBACK}}}, ports: [80]", "report"),
    ],
)
def test_only_a_server_with_deploy_is_restarted_when_unhealthy(compose, keys, expected):
    assert compose.task(keys).on_unhealthy == expected


def test_what_is_awaited_to_complete_is_not_rolled_back_for_its_check(compose):
    waiter = " app: {image: app, depends_on: {web: {condition: service_completed_successfully}}}"
    assert compose.task(f"deploy: {{{ROLLBACK}}}", waiter).on_unhealthy == "ignore"
