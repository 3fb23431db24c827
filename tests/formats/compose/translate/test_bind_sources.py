import pytest


@pytest.mark.parametrize(
    ("files", "bind", "expected"),
    [
        (["init"], "../init:/x", "file"),
        (["html/index.html"], "../html:/x", "folder"),
        (["data/.gitkeep"], "../data:/x:ro", "new"),
        ([], "../data:/x", None),
        ([], "../data:/x:ro", None),
        ([], "/usr:/x", None),
        ([], "/etc/passwd:/x", "file"),
    ],
)
def test_a_bind_expects_on_the_node_what_lies_beside_the_project(compose, files, bind, expected):
    for file in map(compose.folder.joinpath, files):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    compose.folder /= "deploy"
    compose.folder.mkdir()
    assert compose.task(f"volumes: ['{bind}']").bind_sources.get("/x") == expected


def test_a_reader_may_start_before_the_service_that_writes_its_folder(compose):
    writer = " writer: {image: app, volumes: ['../logs:/logs']}"
    stack = compose.web("volumes: ['../logs/app:/x:ro']", writer)
    assert [job.groups[0].tasks[0].bind_sources for job in stack.jobs] == [{"/x": "new"}, {}]
