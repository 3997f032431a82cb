import io
import re
import stat
import struct
import tracemalloc
import zipfile

import pytest

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gate.bundles import pack, revision_id, unpack

FILES = {"perdure.yaml": b"app: a\n" * 9, "pkg/__init__.py": b"", "données/日本.txt": b"\x00\xff"}


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return data.getvalue()


def refusal(data):
    with pytest.raises(Refusal) as refused:
        unpack(data)
    return refused.value


def test_files_come_back_as_they_were_packed():
    assert unpack(pack(FILES)) == FILES


def test_the_archive_depends_on_neither_order_nor_time():
    assert pack(FILES) == pack(dict(reversed(FILES.items())))
    members = zipfile.ZipFile(io.BytesIO(pack(FILES))).infolist()
    assert {member.date_time for member in members} == {(1980, 1, 1, 0, 0, 0)}


def test_a_revision_id_follows_names_and_contents_but_not_their_order():
    assert re.fullmatch("[0-9a-f]{16}", revision_id(FILES))
    assert revision_id(FILES) == revision_id(dict(reversed(FILES.items())))
    alike = [{"ab": b"c"}, {"a": b"bc"}, {"ab": b"d"}, {"a": b"", "b": b"c"}, {"abc": b""}]
    assert len(set(map(revision_id, alike))) == len(alike)


def test_another_programs_folder_entries_are_passed_over():
    assert unpack(zipped(("a/", b""), ("a/b", b"x"))) == {"a/b": b"x"}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["/abs"], "not a plain path"),
        (["../up"], "not a plain path"),
        (["a/../../up"], "not a plain path"),
        (["./a"], "not a plain path"),
        (["a//b"], "not a plain path"),
        (["..\\up"], "backslash"),
        (["a\x1b[2J"], "control character"),
        (["x" * 256], "too long"),
        (["a", "b", "a"], "twice"),
        (["a/b/c", "a.txt", "a"], "also a file"),
    ],
)
def test_a_name_that_is_unsafe_to_write_is_refused(names, cause):
    assert cause in refusal(zipped(*((name, b"") for name in names))).detail


def test_packing_refuses_what_unpacking_would():
    with pytest.raises(Refusal, match="not UTF-8"):
        pack({"caf\udce9": b""})


def test_a_link_is_refused():
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "link or a device" in refusal(zipped((link, b"target"))).detail


def test_a_method_that_inflates_without_bound_is_refused():
    assert "deflate" in refusal(zipped(("a", b"x"), method=zipfile.ZIP_BZIP2)).detail


def test_too_many_files_or_bytes_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "BUNDLE_FILES", 2)
    monkeypatch.setattr(limits, "BUNDLE_BYTES", 1000)
    assert "3 files" in refusal(zipped(("a", b""), ("b", b""), ("c", b""))).detail
    assert "largest is 'b'" in refusal(zipped(("a", b"0" * 400), ("b", b"0" * 601))).detail
    assert refusal(b"0" * 1001).code is Code.TOO_LARGE


def test_a_flood_of_folder_entries_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "BUNDLE_ZIP_ENTRIES", 2)
    assert "zip entries" in refusal(zipped(("a/", b""), ("b/", b""), ("c/", b""))).detail


def test_a_file_that_understates_its_size_is_never_inflated():
    data = bytearray(zipped(("a", bytes(20 * limits.MIB))))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 10)
    tracemalloc.start()
    try:
        assert "not a whole zip archive" in refusal(bytes(data)).detail
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * limits.MIB


def outcome(data):
    try:
        return unpack(data)
    except Refusal:
        return None


def test_an_archive_cut_short_anywhere_is_refused():
    data = pack(FILES)
    assert [size for size in range(len(data)) if outcome(data[:size]) is not None] == []


def test_damage_to_any_byte_is_refused_or_harmless():
    data = pack(FILES)
    for index in range(len(data)):
        for flip in (0x01, 0x40, 0xFF):
            damaged = data[:index] + bytes([data[index] ^ flip]) + data[index + 1 :]
            assert outcome(damaged) in (None, FILES), (index, flip)
