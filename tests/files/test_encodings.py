"""Text in Unicode is read exactly. Any other encoding is named, or refused."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import harness
from harness.files.text import read_text
from tests.support.command import run
from tests.support.layouts import write_photo


def save_labels(labels, encoding):
    for number in range(len(labels)):
        write_photo(Path(f"mine/{number}.jpg"), number)
    rows = "".join(f"{number}.jpg,{label}\r\n" for number, label in enumerate(labels))
    Path("mine/labels.csv").write_bytes(f"file,label\r\n{rows}".encode(encoding))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["лиса", "косуля"]),
        ("cp1251", ["Волк", "Vulpes vulpes", "Capreolus capreolus"]),
        ("cp1251", ["Кот", "Лис", "Ёж"]),
        ("cp1251", ["Vulpes vulpes (лиса)", "Capreolus capreolus"]),
        ("shift_jis", ["猫", "犬", "熊"]),
        ("shift_jis", ["狐", "狸", "鹿"]),
        ("shift_jis", ["猪", "deer"]),
        ("shift_jis", ["キツネ", "タヌキ"]),
        ("shift_jis", ["日本鹿", "猪", "月輪熊"]),
    ],
)
def test_labels_in_another_script_never_pass_as_garbage(provider, encoding, labels):
    save_labels(labels, encoding)
    for done in (
        run("check", "--data", "mine"),
        run("eval", "--backend", "gpt-4o", "--data", "mine"),
    ):
        assert done.code == 2
        assert all(words in done.err for words in ("labels.csv", "Windows-1252", "UTF-8"))
    assert not provider.asked
    save_labels(labels, "utf-8")
    found = harness.check(data="mine")
    assert found["status"] == "ok"
    assert found["warnings"] == []
    assert labels[0] in found["messages"][0]["parts"][1]["text"]


def test_a_western_table_is_read_and_its_encoding_is_named(provider):
    save_labels(["Mésange bleue", "Blåmes", "Hyönteissyöjä", "été"], "cp1252")
    found, result = harness.check(data="mine"), harness.evaluate("gpt-4o", data="mine")
    assert found["status"] == "ok"
    assert "Blåmes\nHyönteissyöjä\nMésange bleue" in provider.asked[0].text
    for warnings in (found["warnings"], result.warnings):
        assert "Windows-1252 (cp1252), giving Mésange" in " ".join(warnings)


@pytest.mark.parametrize(("encoding", "note"), [("cp1251", "пчела"), ("mac_roman", "guêpe")])
def test_a_column_that_is_not_read_may_be_in_any_script(encoding, note):
    save_labels(["bee", "wasp"], "utf-8")
    Path("mine/labels.csv").write_text(f"file,label,notes\n0.jpg,bee,{note}\n1.jpg,wasp,", encoding)
    found = harness.check(data="mine")
    assert found["status"] == "ok"
    assert found["labels"] == {"class": 2}
    assert "is not Unicode" in found["warnings"][0]


def test_a_stray_byte_in_marked_utf_8_is_refused():
    save_labels(["bee", "wasp"], "utf-8-sig")
    with Path("mine/labels.csv").open("ab") as table:
        table.write(b"\xe9")
    run("check", "--data", "mine").assert_refused("labels.csv", "Save it again as UTF-8")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@example("Bär, charset=windows-1252", "utf-8")
@example("\U00012780", "utf-8")  # This reads more smoothly as Windows-1252.
@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_read_exactly(cell, encoding):
    Path("table.csv").write_bytes(f"file,label\r\n1.jpg,{cell}\r\n".encode(encoding))
    assert read_text(Path("table.csv")) == f"file,label\n1.jpg,{cell}\n"
