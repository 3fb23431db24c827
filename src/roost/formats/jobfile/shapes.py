"""Checks on the shape of the blocks that belong to the language, and not to a job."""

from collections.abc import Collection

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.syntax import Attribute, Block
from roost.formats.jobfile.report import Report
from roost.model.problem import quoted


def check_labels(block: Block, count: int, report: Report) -> bool:
    """Whether the block has `count` labels, which is 0 or 1."""
    if len(block.labels) != count:
        wanted = f'one label, as in {block.name} "name" {{' if count else "no label"
        report.error(HclError(f"{a_block(block.name)} takes {wanted}", block.at))
    return len(block.labels) == count


def attributes_of(block: Block, report: Report) -> list[Attribute]:
    """The body of a block that holds only names and values."""
    check_labels(block, 0, report)
    for item in block.body:
        if isinstance(item, Block):
            message = (
                f'{a_block(block.name)} holds no blocks; is "=" missing after {quoted(item.name)}?'
            )
            report.error(HclError(message, item.at))
    return [item for item in block.body if isinstance(item, Attribute)]


def fixed_body(
    block: Block, settings: Collection[str], inner: str | None, report: Report
) -> tuple[dict[str, Attribute], list[Block]]:
    """The block's `settings` that are given, and its blocks named `inner`."""
    given, blocks = {}, []
    for item in block.body:
        if isinstance(item, Attribute) and item.name in settings:
            given[item.name] = item
        elif isinstance(item, Block) and item.name == inner:
            blocks.append(item)
        else:
            choices = (*settings, inner) if inner else settings
            report.error(misplaced(item, a_block(block.name), choices))
    return given, blocks


def misplaced(item: Attribute | Block, place: str, choices: Collection[str]) -> HclError:
    """The error for an item that is not among the `choices`, or is one but in the wrong form."""
    name, is_block = item.name, isinstance(item, Block)
    if name not in choices:
        message = f"no {'block' if is_block else 'setting'} {quoted(name)} in {place}"
        return HclError(message, item.at, name=name, choices=choices)
    if is_block:
        return HclError(f"{quoted(name)} is a setting, not a block; write {name} = ...", item.at)
    return HclError(f'{quoted(name)} is a block; write {name} {{ ... }} without "="', item.at)


def a_block(name: str) -> str:
    """As in "a task block" or "an update block"."""
    article = "an" if name.startswith(tuple("aeiou")) and name != "ui" else "a"
    return f"{article} {name} block"
