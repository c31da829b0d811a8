import pytest

from sim.errors import InputError
from sim.files import write_text, writing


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
