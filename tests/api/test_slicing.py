import asyncio
import json

import pytest

from roost.api.slicing import ROWS_PER_SLICE, encoded_list, paced


@pytest.mark.parametrize("count", [0, 1, ROWS_PER_SLICE, 2 * ROWS_PER_SLICE + 1])
def test_a_list_of_any_length_is_encoded_whole(count):
    encoded = asyncio.run(encoded_list(range(count), lambda n: {"N": n}))
    assert json.loads(bytes(encoded)) == [{"N": n} for n in range(count)]


def test_other_work_runs_between_slices_and_changes_none_of_them():
    rows = list(range(ROWS_PER_SLICE + 1))

    async def read():
        asyncio.get_running_loop().call_soon(rows.clear)
        return [(len(part), bool(rows)) async for part in paced(rows)]

    assert asyncio.run(read()) == [(ROWS_PER_SLICE, True), (1, False)]
