def test_each_condition_becomes_a_dependency_on_a_job_that_is_registered_earlier(compose):
    jobs = compose.jobs("""
        services:
          app:
            image: app
            depends_on:
              cache: {condition: service_started}
              db: {condition: service_healthy}
              extra: {condition: service_started, required: false}
              migrate: {condition: service_completed_successfully}
          cache: {image: app}
          db: {image: app}
          extra: {image: app, profiles: [rare]}
          migrate: {image: app, depends_on: [db]}
    """)
    assert list(jobs) == ["cache", "db", "migrate", "app"]
    assert [(d.job, d.condition, d.required) for d in jobs["app"].groups[0].depends_on] == [
        ("shop_cache", "started", True),
        ("shop_db", "healthy", True),
        ("shop_extra", "started", False),
        ("shop_migrate", "completed", True),
    ]


def test_services_linked_by_volumes_follow_the_one_that_is_constrained(compose):
    jobs = compose.jobs("""
        services:
          a: {image: app, volumes: ["one:/1"]}
          b: {image: app, volumes: ["two:/2"], deploy: {placement: {constraints: [node.id==n]}}}
          c: {image: app, volumes: ["one:/1", "two:/2"]}
        volumes: {one: {}, two: {}}
    """)
    assert list(jobs) == ["b", "c", "a"]


def test_restart_is_named_where_it_is_written_and_not_where_a_link_implies_it(compose):
    stack = compose.stack("""
        services:
          a: {image: app, links: [db]}
          b: {image: app, depends_on: {db: {condition: service_started, restart: true}}}
          db: {image: app}
    """)
    assert [each.path for each in stack.warnings] == [
        ("services", "b", "depends_on", "db", "restart")
    ]
