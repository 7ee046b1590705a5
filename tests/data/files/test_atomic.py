import errno
import os
import stat
import subprocess
import sys

import pytest

from lmos.data.files import replacing
from lmos.errors import InputError


@pytest.fixture
def old(saved):
    return saved("old", "model.lmos")


def test_the_new_file_appears_only_at_the_end(old):
    old.chmod(0o600)
    with replacing(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o600
    assert list(old.parent.iterdir()) == [old]


def test_ctrl_c_leaves_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_full_disk_leaves_the_old_file(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"model\.lmos: No space left"), replacing(old) as file:
        file.write(b"new")
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_kill_leaves_the_old_file(old):
    code = (
        "import os, sys\nfrom lmos.data.files import replacing\n"
        "with replacing(sys.argv[1]) as file: file.write(b'ne'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, old]).returncode == 9
    assert old.read_text() == "old"


def test_a_link_is_followed(old):
    link = old.with_name("latest.lmos")
    link.symlink_to(old)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert old.read_text() == "new"


@pytest.mark.parametrize("name", ["gone/out.csv", "."])
def test_a_place_that_takes_no_file(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"), replacing(tmp_path / name):
        pass
