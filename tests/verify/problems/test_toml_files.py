import tomllib

import pytest

import verify
from verify.problems.model_files import read_toml
from verify.sweeps.grid import read_axes

OVERSIZE = {
    "dotted key": ("a." * 12000 + "b = 1", "dotted parts in a key: the limit is 16"),
    "quoted parts": ("\"a#\" . 'b=' ." * 6000 + "b = 1", "dotted parts"),
    "table": ("[" + "1." * 12000 + "b]", "dotted parts"),
    "inline table": ('x = {s = """a"""", ' + "a." * 12000 + "b = 1}", "dotted parts"),
    "keys": ("".join(f"k{n}.a = 1\n" for n in range(10_001)), "keys and tables: the limit is 10,000"),
    "tables": ("".join(f"[k{n}.a] # ,\r\n" for n in range(10_001)), "keys and tables"),
    "number": ("x = 0." + "1" * 10**5, "the limit is 1,000"),
}


@pytest.mark.parametrize("read", [read_axes, verify.load_model])
@pytest.mark.parametrize("name", OVERSIZE)
def test_oversize_toml_is_refused_before_it_is_parsed(tmp_path, monkeypatch, read, name):
    monkeypatch.delattr(tomllib, "loads")
    contents, message = OVERSIZE[name]
    (tmp_path / "f.toml").write_text(contents)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "f.toml")


def test_dots_in_numbers_strings_and_comments_are_no_parts_of_a_key(tmp_path):
    dots = "a." * 50
    contents = (
        f"# {dots}\na = '{dots}'\nb = \"\\\"{dots}\"\nc = '''\n{dots}'''\nd = [\n" + "[0.5, 0.5],\n" * 10_001 + "]"
    )
    (tmp_path / "f.toml").write_text(contents)
    assert read_toml(tmp_path / "f.toml") == tomllib.loads(contents)
