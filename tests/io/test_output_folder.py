import pytest

from yolo3 import Yolo3Error
from yolo3.io.output_folder import OutputFolder


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*"))


def test_only_our_unchanged_files_are_removed(tmp_path):
    OutputFolder.replace_all(tmp_path, "job", {"sub/old.txt": b"1", "edited.txt": b"2"})
    (tmp_path / "edited.txt").write_text("3")
    (tmp_path / "notes.txt").write_text("mine")
    OutputFolder.replace_all(tmp_path, "job", {"new.txt": b"4"})
    assert names(tmp_path) == ["edited.txt", "new.txt", "notes.txt"]


def test_a_clash_stops_before_anything_changes(tmp_path):
    OutputFolder.replace_all(tmp_path, "job", {"ours.txt": b"1"})
    (tmp_path / "theirs.txt").write_text("mine")
    with pytest.raises(Yolo3Error, match=r"theirs\.txt: would be overwritten"):
        OutputFolder.replace_all(tmp_path, "job", {"theirs.txt": b"2"})
    assert names(tmp_path) == ["ours.txt", "theirs.txt"]
    assert (tmp_path / "theirs.txt").read_text() == "mine"


def test_a_growing_file_appears_only_when_finished(tmp_path):
    folder = OutputFolder(tmp_path, "job")
    with pytest.raises(KeyboardInterrupt), folder.growing("all.txt") as append:
        append(b"half")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == [".yolo3-job"]


def test_a_version_1_ledger_still_vouches_for_its_files(tmp_path):
    (tmp_path / "old.txt").write_text("1")
    (tmp_path / ".yolo3-job").write_text('{"version": 1}\n["old.txt", 1, 2212294583]\n["cut')
    OutputFolder.replace_all(tmp_path, "job", {"new.txt": b"2"})
    assert names(tmp_path) == ["new.txt"]
