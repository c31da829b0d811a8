import os
from pathlib import Path

import pytest

from sim.errors import InputError
from sim.io.files import together, write_text, writing


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a", "earlier")
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / "a") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "earlier")]


def test_writing_keeps_a_link_and_the_permissions(tmp_path):
    (tmp_path / "private").touch(mode=0o600)
    (tmp_path / "link").symlink_to("private")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "private").read_text() == "new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="not a regular file"):
        write_text(tmp_path, "text")


def test_files_that_belong_together_wait_for_the_last_and_others_do_not(tmp_path):
    first, second, other = (tmp_path / name for name in ("first", "second", "other"))
    with together(first, None, second):
        write_text(first, "1")
        write_text(other, "3")
        assert (first.exists(), other.exists()) == (False, True)
        write_text(second, "2")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {first: "1", second: "2", other: "3"}


def test_ctrl_c_between_the_moves_does_not_part_them(tmp_path, monkeypatch):
    def move_and_stop(draft, target):
        os.rename(draft, target)  # noqa: PTH104
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", move_and_stop)
    with pytest.raises(KeyboardInterrupt), together(*(paths := [tmp_path / "a", tmp_path / "b"])):
        for path in paths:
            write_text(path, "new")
    assert sorted(tmp_path.iterdir()) == paths


def test_the_draft_of_a_private_file_is_private(tmp_path):
    (tmp_path / "private").touch(mode=0o600)
    with writing(tmp_path / "private"), writing(tmp_path / "new", secret=True):
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3


def test_a_secret_does_not_replace_one_that_came_meanwhile(tmp_path):
    seed, tasks = tmp_path / "seed", tmp_path / "tasks"
    with pytest.raises(InputError, match="seed: cannot be written: File exists"), together(seed, tasks):
        with writing(seed, secret=True):
            seed.write_text("another's")
        write_text(tasks, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["another's"]


def test_the_longest_name_is_written_and_a_longer_one_is_a_message(tmp_path):
    write_text(tmp_path / ("a" * 255), "text")
    with pytest.raises(InputError, match="name too long"):
        write_text(tmp_path / ("a" * 256), "text")
