"""The blocks of a page of the manual, and the shell that does what they say."""

import re


def blocks_in(text):
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def saving(block):
    """The command that saves a block whose first line is `# NAME.EXT`. For any other, nothing."""
    named = re.match(r"# ([\w./-]+\.\w+)\n", block)
    return f"install -D -m 644 /dev/stdin {named[1]} <<'_END_'\n{block}_END_\n" if named else ""
