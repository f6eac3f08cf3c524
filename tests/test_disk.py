"""Writing a file whole: beside other writers, through links, after kills, and while it is being read."""

import os
import stat
import sys
from pathlib import Path

import pytest

from neuroevo import disk
from neuroevo.disk import replacing

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes, links and pipes")


def write(path, contents):
    with replacing(path) as file:
        file.write(contents)


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_overlapping_writers_each_leave_a_whole_file(tmp_path, python):
    path = tmp_path / "file"
    with replacing(path) as slow:
        slow.write(b"slow ")
        slow.flush()
        write(path, b"this process")
        assert path.read_bytes() == b"this process"
        python("-c", "from neuroevo.disk import replacing\nwith replacing('file') as file: file.write(b'another')")
        assert path.read_bytes() == b"another"
        slow.write(b"writer")
    assert contents_of(tmp_path) == {"file": b"slow writer"}


def test_kills_leave_the_old_file_and_no_growing_litter(tmp_path, python):
    write(tmp_path / "file", b"old")
    for _ in range(2):
        python("-c", "import os\nfrom neuroevo.disk import replacing\nwith replacing('file'): os._exit(0)")
        assert sorted(contents_of(tmp_path).values()) == [b"", b"old"]
    write(tmp_path / "other", b"new")
    assert contents_of(tmp_path) == {"file": b"old", "other": b"new"}


def test_another_machines_draft_is_removed_only_when_old(tmp_path):
    fresh, old = (tmp_path / f".neuroevo-elsewhere-99999999-{token}.partial" for token in "ab")
    fresh.touch()
    old.touch()
    os.utime(old, (0, 0))
    write(tmp_path / "file", b"")
    assert set(contents_of(tmp_path)) == {"file", fresh.name}


@posix_only
def test_links_and_modes_are_kept_and_new_files_follow_the_umask(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to("real")
    before = os.umask(0o027)
    try:
        write(link, b"first")
        assert stat.S_IMODE(real.stat().st_mode) == 0o640
        for mode in (0o600, 0o664):
            real.chmod(mode)
            write(link, b"second")
            assert (link.is_symlink(), real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (True, b"second", mode)
    finally:
        os.umask(before)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe", b"through")
        assert reader.read() == b"through"


@pytest.fixture
def held_open(tmp_path, monkeypatch):
    """A file that, as on Windows, cannot be replaced until its reader has had some seconds."""

    def hold(seconds):
        path, waits, replace = tmp_path / "results.csv", [], Path.replace
        path.write_bytes(b"old")

        def refusing(source, target):
            if target == path and sum(waits) < seconds:
                raise PermissionError(13, "Access is denied")
            return replace(source, target)

        monkeypatch.setattr(disk.time, "sleep", waits.append)
        monkeypatch.setattr(Path, "replace", refusing)
        return path

    return hold


def test_a_save_waits_for_a_brief_reader(tmp_path, held_open):
    write(held_open(1), b"new")
    assert contents_of(tmp_path) == {"results.csv": b"new"}


def test_a_reader_that_stays_costs_neither_the_old_file_nor_the_new(tmp_path, held_open):
    with pytest.raises(PermissionError, match="open in another program") as error:
        write(held_open(10), b"new")
    kept = Path(str(error.value).partition(" is in ")[2])
    assert contents_of(tmp_path) == {"results.csv": b"old", kept.name: b"new"}
