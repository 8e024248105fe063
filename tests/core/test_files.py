import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic, exclusive, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_in_each_encoding(tmp_path, encoding):
    text = "taxon;µm\nHippophaë rhamnoides;25\n"
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError), atomic(tmp_path / "a") as partial:
        partial.write_text("half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_in_use_is_refused_until_it_is_free(tmp_path):
    with exclusive(tmp_path), pytest.raises(UserError, match="Another process"), exclusive(tmp_path):
        pass
    with exclusive(tmp_path):
        pass
