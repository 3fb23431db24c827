from roost.model.problem import InvalidJob, Problem, did_you_mean, quoted


def test_a_problem_shows_as_much_of_its_place_as_is_known():
    problems = [Problem("no", file="a.hcl", line=3), Problem("no", file="a.json"), Problem("no")]
    assert str(InvalidJob(problems)) == "a.hcl:3: no\na.json: no\nno"


def test_only_a_close_spelling_is_offered():
    assert did_you_mean("kill_timout", ["kill_signal", "kill_timeout"]) == (
        '; did you mean "kill_timeout"?'
    )
    assert did_you_mean("cpu", ["CPU", "Cores"]) == '; did you mean "CPU"?'
    assert did_you_mean("colour", ["kill_signal", "kill_timeout"]) == ""


def test_quoted_text_is_short_and_cannot_steer_a_terminal():
    assert quoted("Zürich\x1b[2J\n") == '"Zürich\\x1b[2J\\n"'
    assert quoted("x" * 10_000) == '"' + "x" * 80 + '..."'
