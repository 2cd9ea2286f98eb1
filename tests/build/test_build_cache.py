import os
import stat

import pytest

from opforge_gen.build import BuildError
from opforge_gen.build.cache import Cache, key_of
from opforge_gen.build.module import KernelModule
from opforge_gen.build.translate import Declarations


def test_entries_are_private(tmp_path):
    cache = Cache(tmp_path / "cache")
    cache.put(key_of("a"), b"data")
    assert cache.get(key_of("a")) == b"data"
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o700, 0o600}


def test_a_cache_that_others_can_write_is_refused(tmp_path):
    Cache(tmp_path).folder.chmod(0o777)
    with pytest.raises(BuildError, match="other users could change"):
        Cache(tmp_path)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"at", b"ot")]
)
def test_a_damaged_entry_is_missing(tmp_path, damage):
    cache = Cache(tmp_path)
    cache.put(key_of("a"), b"data")
    (entry,) = cache.folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get(key_of("a")) is None


def test_a_cache_that_cannot_be_made_is_empty(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file/cache")
    cache.put(key_of("a"), b"data")
    cache.trim()
    assert cache.get(key_of("a")) is None


def test_the_least_recently_used_entries_go_first(tmp_path):
    cache = Cache(tmp_path, max_bytes=2500)
    (cache.folder / "notes.txt").write_bytes(bytes(5000))
    for time in range(4):
        cache.put(key_of(time), bytes(1000))
        os.utime(cache.folder / key_of(time), (time, time))
    cache.get(key_of(0))
    cache.trim()
    assert set(os.listdir(cache.folder)) == {key_of(0), key_of(3), "notes.txt"}


def test_the_environment_places_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OPFORGE_CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert Cache.default().folder.parent == tmp_path / ".cache/opforge"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert Cache.default().folder.parent == tmp_path / "xdg/opforge"
    monkeypatch.setenv("OPFORGE_CACHE_DIR", str(tmp_path / "chosen"))
    assert Cache.default().folder.parent == tmp_path / "chosen"


def test_a_digest_ignores_positions_and_nothing_else():
    def digest(text):
        return KernelModule("op", text).digest

    assert digest("    # a.yaml:1\nx = 1\n") == digest("    # b.yaml:25\nx = 1\n")
    assert digest("# cython: cdivision=True\n") != digest("# cython: cdivision=False\n")
    assert digest("#pragma GCC unroll 2\n") != digest("#pragma GCC unroll 4\n")


def test_cimports_are_followed_in_every_spelling(tmp_path):
    files = {
        "maths/__init__": "from .exp cimport exp\n",
        "maths/exp": "from ..abi cimport (\n    A,\n    B,\n)\nfrom . cimport bits as b\n",
        "maths/bits": "cimport libc.math, root.cycle\n",
        "cycle": "from root.maths cimport (\n    bits,\n    log,\n)\n",
        "maths/log": "",
        "abi": "",
        "unused": "",
    }
    (tmp_path / "root/maths").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / f"root/{name}.pxd").write_text(text)
    used = Declarations(tmp_path / "root").used_by("from root.maths cimport exp\n")
    assert [name.removeprefix("root.") for name, _ in used] == [
        *("abi", "cycle", "maths", "maths.bits", "maths.exp", "maths.log")
    ]
