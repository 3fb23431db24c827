"""CI relies on `--fail-on-skip` to notice a test that has stopped running."""

import subprocess
import sys

import pytest

LACKS_A_PROGRAM = "require_programs('no-such-program')"


@pytest.mark.parametrize(
    ("skip", "may_lack", "status"),
    [
        (LACKS_A_PROGRAM, "root,no-such-program", 0),
        (LACKS_A_PROGRAM, "root,nomad", 1),
        ("pytest.skip('not today')", "root", 1),
        ("pytest.skip('needs root')", "", 1),
    ],
)
def test_only_an_allowed_lack_excuses_a_skip(tmp_path, request, skip, may_lack, status):
    imports = "import pytest\nfrom tests.needs import require_programs\n"
    (file := tmp_path / "test_it.py").write_text(f"{imports}def test_it(): {skip}\n")
    argv = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--rootdir", tmp_path, file]
    argv += ["--fail-on-skip", f"--may-lack={may_lack}"]

    done = subprocess.run(argv, cwd=request.config.rootpath, capture_output=True, text=True)

    assert (done.returncode, "1 skipped" in done.stdout) == (status, True), done.stdout
