import re
from pathlib import Path

from roost.formats.hcl.functions import SPECIAL_FORMS, all_functions
from roost.formats.nomad import review_job
from tests.formats.jobfile.reading import job_with, read

PAGE = (Path(__file__).parents[3] / "docs/reference/job-file.md").read_text()


def test_the_page_lists_every_function_and_no_other():
    table = PAGE.partition("## Functions\n\n")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {*all_functions(), *SPECIAL_FORMS}


def test_the_pages_examples_work():
    job, variables = re.findall(r"```hcl\n(.*?)```", PAGE, re.DOTALL)
    groups = review_job(read(job).document).job.groups
    assert [(group.name, group.count) for group in groups] == [("docs", 1), ("shop", 3)]
    assert read(job_with("name = local.name", variables)).document["Name"] == "eu-small"


def test_the_example_of_dependencies_reads():
    page = (Path(__file__).parents[3] / "docs/reference/updates.md").read_text()
    (example,) = re.findall(r"```hcl\n(.*?)```", page, re.DOTALL)
    (group,) = read(f'job "shop" {{\n{example}}}').document["TaskGroups"]
    assert group["DependsOn"] == [
        {"Job": "migrate", "Condition": "completed"},
        {"Job": "db", "Condition": "healthy"},
    ]
