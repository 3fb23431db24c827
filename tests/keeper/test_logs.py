import os

import pytest

from roost.keeper.logs import RotatingLog


def write(folder, *pieces):
    log = RotatingLog(folder / "t.stdout", max_files=2, max_file_bytes=4)
    for piece in pieces:
        log.write(piece)
    log.close()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_only_the_newest_files_are_kept_and_none_is_too_large(tmp_path):
    write(tmp_path, b"abc", b"defghij")
    assert contents(tmp_path) == {"t.stdout.1": b"efgh", "t.stdout.2": b"ij"}
    assert {each.name for each in tmp_path.glob(".*")} == {".times-t-out-1", ".times-t-out-2"}


def test_the_next_run_continues_the_newest_file(tmp_path):
    write(tmp_path, b"abcde")
    write(tmp_path, b"fghi")
    assert contents(tmp_path) == {"t.stdout.1": b"efgh", "t.stdout.2": b"i"}


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_in_the_log_folder_is_not_written_through(tmp_path, link):
    (tmp_path / "private").touch()
    link(tmp_path / "private", tmp_path / "t.stdout.0")
    write(tmp_path, b"abc")
    assert contents(tmp_path) == {"private": b"", "t.stdout.0": b"", "t.stdout.1": b"abc"}


def test_output_that_cannot_be_written_is_dropped_and_logging_recovers(tmp_path):
    log = RotatingLog(tmp_path / "logs" / "t.stdout", 2, 4)
    log.write(b"lost")
    (tmp_path / "logs").mkdir()
    log.write(b"kept")
    assert contents(tmp_path / "logs") == {"t.stdout.0": b"kept"}


@pytest.mark.parametrize("piece_bytes", [1, 7, 64, 1000, 10_000])
def test_no_line_is_cut_however_it_arrives_and_whenever_the_keeper_restarts(tmp_path, piece_bytes):
    text = b"".join(b"x" * (number * 7 % 60) + b"\n" for number in range(200))
    for part in text[:2500], text[2500:]:
        log = RotatingLog(tmp_path / "t.stdout", max_files=10, max_file_bytes=1024)
        for at in range(0, len(part), piece_bytes):
            log.write(part[at : at + piece_bytes])
        log.close()
    files = [content for _, content in sorted(contents(tmp_path).items())]
    assert b"".join(files) == text
    assert all(each.endswith(b"\n") and 900 < len(each) <= 1024 for each in files[:-1])


def test_an_unfinished_line_is_written_at_once(tmp_path):
    write(tmp_path, b"ab\ncd")
    assert contents(tmp_path) == {"t.stdout.0": b"ab\n", "t.stdout.1": b"cd"}
