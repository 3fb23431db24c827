from tests.formats.jobfile.reading import errors_in, job_with, read


def with_locals(*lines):
    return job_with("name = local.a", "locals { " + "\n".join(lines) + "\n}")


def test_a_long_chain_of_locals_may_come_in_any_order():
    chain = [f"n{n} = local.n{n + 1} + 1" for n in range(2000)]
    assert read(with_locals("a = local.n0", *chain, "n2000 = 0")).document["Name"] == "2000"


def test_a_local_may_pick_another_by_a_computed_name():
    text = with_locals("a = local.b", 'b = local[lower("C")]', "c = local.d", 'd = "found"')
    assert read(text).document["Name"] == "found"


def test_a_cycle_is_named_once():
    assert errors_in(with_locals("a = local.b", "b = local.c", "c = [local.b]")) == [
        "web.hcl:2: locals depend on each other in a cycle: local.b -> local.c -> local.b"
    ]


def test_what_uses_a_failed_local_adds_no_error():
    assert errors_in(with_locals("a = local.image", "image = local.versoin", "version = 1")) == [
        'web.hcl:2: no local "versoin"; did you mean "version"?'
    ]


def test_of_two_locals_of_one_name_the_last_counts_with_a_warning():
    file = read(job_with("name = local.a", "locals { a = 1 }\nlocals { a = 2 }"))
    assert file.document["Name"] == "2"
    assert [warning.line for warning in file.warnings] == [1]
