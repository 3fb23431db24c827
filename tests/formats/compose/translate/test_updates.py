from roost.model.record import HOUR, SECOND


def test_by_default_one_replica_is_replaced_at_a_time_and_a_failure_ends_the_update(compose):
    group = compose.group("")
    update = group.update
    assert (update.max_parallel, update.order, update.auto_revert) == (1, "stop-first", False)
    assert (update.min_healthy_time_ns, update.progress_deadline_ns) == (5 * SECOND, 0)
    assert (group.rollback, group.ephemeral_disk.sticky) == (None, True)


def test_an_update_and_its_rollback_have_their_own_settings(compose):
    stack = compose.web(
        "deploy: {replicas: 4, rollback_config: {parallelism: 0, monitor: 1s},"
        " update_config: {parallelism: 2, delay: 20s, order: start-first,"
        " failure_action: rollback}}"
    )
    [group] = stack.jobs[0].groups
    update, rollback = group.update, group.rollback
    assert (update.max_parallel, update.order, update.auto_revert) == (2, "start-first", True)
    assert (update.min_healthy_time_ns, rollback.min_healthy_time_ns) == (20 * SECOND, SECOND)
    assert (rollback.max_parallel >= 4, rollback.order) == (True, "stop-first")
    assert (group.why_no_overlap(on_every_node=False), stack.warnings) == ("", ())


def test_a_slow_start_and_a_long_watch_are_given_their_time(compose):
    group = compose.group("healthcheck: {start_period: 1h}, deploy: {update_config: {monitor: 1h}}")
    assert group.update.healthy_deadline_ns > 2 * HOUR


def test_to_continue_is_to_outlast_a_failure(compose):
    keys = "stop_grace_period: 2h, deploy: {update_config: {failure_action: continue}}"
    assert compose.group(keys).update.progress_deadline_ns > 0
    assert "does not go on past it" in compose.warning(keys)


def test_an_order_that_cannot_be_kept_is_named(compose):
    warning = compose.warning("volumes: [/data], deploy: {update_config: {order: start-first}}")
    assert warning.startswith("services.web.deploy.update_config")
    assert "one writer at a time" in warning


def test_a_job_has_no_update(compose):
    keys = "deploy: {mode: replicated-job, update_config: {parallelism: 2}}"
    assert compose.warning(keys).startswith("services.web.deploy.update_config: is ignored")
