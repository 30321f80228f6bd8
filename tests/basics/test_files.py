import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from swamr.errors import SwamrError
from swamr.files import locked, read_text, safe_name, staged, write_atomic


def test_text_loses_its_byte_order_mark_and_keeps_its_line_ends(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\n".encode())
    assert read_text(tmp_path / "a") == "é\r\n"


@pytest.mark.parametrize(
    ("data", "message"), [(b"a\ncaf\xe9", "a:2: .*save it as UTF-8"), (b"x" * 11, "limit"), (None, "No such file")]
)
def test_an_unreadable_file_is_explained(tmp_path, data, message):
    if data:
        (tmp_path / "a").write_bytes(data)
    with pytest.raises(SwamrError, match=message):
        read_text(tmp_path / "a", limit=10)


def test_a_write_keeps_the_mode_and_goes_through_a_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomic(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o600)


def test_an_abandoned_write_leaves_the_old_content_and_no_temporary_file(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(path, b"new"):
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_lock_excludes_until_it_is_left(tmp_path):
    with locked(tmp_path / "lock"), pytest.raises(BlockingIOError), locked(tmp_path / "lock", wait=False):
        pass
    with locked(tmp_path / "lock", wait=False) as descriptor:
        assert descriptor > 2


@given(st.text() | st.text("./-aA") | st.text("./-a").map("{}.lock".format))
@example("..")
@example("a.lock")
def test_any_id_makes_one_harmless_component(text):
    name = safe_name(text)
    assert re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII)
    assert ".." not in name and not name.endswith((".", ".lock"))


def test_plain_ids_keep_their_names_and_others_stay_distinct():
    assert [safe_name(text) for text in ("T-001", "2.10")] == ["T-001", "2.10"]
    assert len({safe_name(text) for text in ("a/b", "a b", "a-b", "任务", "工作")}) == 5
