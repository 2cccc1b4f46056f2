import pytest

from seaspot.connectors.storage.atomic import (
    remove_staging_directories,
    stage_path,
    write_atomically,
    write_bytes_atomically,
)


def test_write_atomically_keeps_old_content_until_success(tmp_path):
    write_bytes_atomically(path := tmp_path / "new" / "file.txt", b"old")
    with pytest.raises(RuntimeError), write_atomically(path) as file:
        file.write("partial")
        raise RuntimeError
    with write_atomically(path) as file:
        file.write("é\n")
        file.flush()
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), list(path.parent.iterdir())) == ("é\n".encode(), [path])


def test_stage_path_publishes_directory_with_longest_name(tmp_path):
    with stage_path(path := tmp_path / ("x" * 255)) as staged_path:
        staged_path.mkdir()
        (staged_path / "file").touch()
    assert (path / "file").exists()


def test_remove_staging_directories_removes_only_those_of_the_name(tmp_path):
    for name in (".a.csv-0123abcd.partial", ".b.csv-0123abcd.partial"):
        (tmp_path / name).mkdir()
    remove_staging_directories(tmp_path, "a.csv")
    assert [path.name for path in tmp_path.iterdir()] == [".b.csv-0123abcd.partial"]
