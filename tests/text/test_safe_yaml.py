import pytest

from bmad_graph._text.frontmatter import parse_page
from bmad_graph._text.safe_yaml import load_yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40))


def test_values_are_json_shaped():
    loaded = load_yaml("day: 2026-03-01\ntime: 12:30\nset: !!set {a}\nsign: =\nn: [1, 1.5]\nx: &x [1]\ny: *x")
    assert loaded == {
        "day": "2026-03-01",
        "time": "12:30",
        "set": {"a": None},
        "sign": "=",
        "n": [1, 1.5],
        "x": [1],
        "y": [1],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAUGHS, "50,000 values"),
        (MERGES, "50,000 values|too deeply"),
        (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 500}]", "4,000,000 characters"),
        ("a: &a [*a]", "too deeply"),
        ("[" * 100 + "]" * 100, "too deeply"),
        ("- " * 5000, "too deeply"),
        ("[" * 200_000, "too deeply"),
        ("a: !!python/name:len", "line 1: could not determine a constructor"),
        ("a: !!bool maybe", "does not fit"),
        ("a: 1\n b: 2", "line 2"),
        ("a: \x07", "unacceptable character"),
    ],
    ids=range(11),
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        load_yaml(text)


def test_a_bomb_in_frontmatter_leaves_the_other_keys_readable():
    page = parse_page(f"---\nname: plan\n{LAUGHS}---\n")
    assert (page.values["name"], page.values["a39"]) == ("plan", "&a39 [*a38, *a38]")


def test_an_emoji_escaped_in_halves_is_joined_and_a_lone_half_replaced():
    assert load_yaml(r'["\ud83d\ude00", "a\ud83d", "\ufeffé"]') == ["😀", "a\ufffd", "\ufeffé"]
