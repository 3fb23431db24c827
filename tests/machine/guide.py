"""The numbered steps of the guide "Set up a cluster"."""

import re
from pathlib import Path

from tests.docs.guide_text import blocks_in, saving

REPOSITORY = Path(__file__).parents[2]

_PAGE = (REPOSITORY / "docs/guides/set-up-a-cluster.md").read_text()
STEPS = {
    int(number): blocks_in(text)
    for number, text in re.findall(r"^## (\d+)\. (.*?)(?=^## )", _PAGE, re.MULTILINE | re.DOTALL)
}


def scripts(step):
    """What to type for each of its blocks that is not output."""
    typed = (text if language == "sh" else saving(text) for language, text in STEPS[step])
    return list(filter(None, typed))
