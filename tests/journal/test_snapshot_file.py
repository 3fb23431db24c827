import pytest
from msgspec import msgpack

from roost.journal.snapshot_file import BadSnapshot, Decoder, Reader, read, written
from tests.journal.make_fixtures import FOLDER, PASSPHRASE

FRAMES = [b"first", b"second" * 10]
FILE = b"".join(written(FRAMES))
REAL = list(read([(FOLDER / "plain.snap").read_bytes()], Reader()))


def frames_of(data, passphrase=None):
    return list(read([data], Reader(passphrase)))


def test_it_is_read_however_its_bytes_arrive():
    assert list(read([bytes([byte]) for byte in FILE], Reader())) == FRAMES


def test_a_cut_at_any_byte_is_called_a_cut():
    for size in range(1, len(FILE)):
        with pytest.raises(BadSnapshot, match=f"is cut off after {size} bytes"):
            frames_of(FILE[:size])


def test_any_flipped_bit_past_the_header_is_called_damage():
    for bit in range(12 * 8, len(FILE) * 8):
        with pytest.raises(BadSnapshot, match="is damaged"):
            frames_of((int.from_bytes(FILE, "little") ^ 1 << bit).to_bytes(len(FILE), "little"))


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"job {}", "is not one that Roost wrote"),
        (b"\x1f\x8b\x08" + FILE, "Nomad's cannot be restored"),
        (FILE[:9] + b"\x02" + FILE[10:], "has format 2, and this release reads up to 1"),
        (FILE[:11] + b"\x07" + FILE[12:], "its header cannot be read"),
        (FILE + b"\n", "more after its end"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_snapshot_of_this_format_is_named(data, complaint):
    with pytest.raises(BadSnapshot, match=complaint):
        frames_of(data)


def test_a_wrong_passphrase_is_told_from_damage():
    data = (FOLDER / "encrypted.snap").read_bytes()
    assert b"allocations" not in data
    with pytest.raises(BadSnapshot, match="needs its passphrase"):
        frames_of(data)
    with pytest.raises(BadSnapshot, match="another passphrase"):
        frames_of(data, b"wrong")
    with pytest.raises(BadSnapshot, match="is damaged"):
        frames_of(data[:30] + bytes([data[30] ^ 1]) + data[31:], PASSPHRASE)


@pytest.mark.parametrize(
    ("frames", "complaint"),
    [
        ([], "does not hold the records"),
        (REAL[:-1], "does not hold the records"),
        ([*REAL, REAL[-1]], "does not hold the records"),
        (REAL[1:], "manifest cannot be read"),
        ([REAL[0], msgpack.encode({"format": 3})], "records of format 3"),
    ],
)
def test_whole_frames_must_add_up_to_a_state(frames, complaint):
    def decode():
        decoder = Decoder()
        for frame in frames:
            decoder.decode(frame)
        decoder.finish()

    with pytest.raises(BadSnapshot, match=complaint):
        decode()
