"""Names in tables and reports stay text, as a Markdown parser reads them."""

import random

import pytest
from markdown_it import MarkdownIt

from oracle.cli.table import format_table, plain_text

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\|<>[]()`*&~$_#!-+.=: ", "~~", "__", "a", "é", "1", "amp;", "1. ", "- "]
NAMES = ["~~old~~", "_new_", "__init__", "a._b_.c", "# a #", "- a", "1. a", "12) a", "<b>[x](y)"]


def texts(markdown):
    """Return each block's text, and fail if any of it was read as markup."""
    inlines = [token.children for token in MARKDOWN.parse(markdown) if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text"}, markdown
    return ["".join(child.content for child in children) for children in inlines]


def test_any_name_reads_back_unchanged_in_a_cell_a_heading_and_a_sentence():
    rng = random.Random(0)
    drawn = ("".join(rng.choices(PIECES, k=rng.randint(1, 6))).strip() for _ in range(1500))
    for name in filter(None, [*NAMES, *drawn]):
        assert texts(format_table([{name: name}], [name])) == [name, name]
        assert texts(f"## {plain_text(name)}") == [name]
        assert texts(plain_text(f"{name} and {name} lost")) == [f"{name} and {name} lost"]


@pytest.mark.parametrize(
    ("name", "escaped"), [("$a$", r"\$a\$"), ("https://a.b", r"https\://a.b"), ("www.a.b", r"www\.a.b")]
)
def test_githubs_mathematics_and_bare_links_are_escaped(name, escaped):
    assert plain_text(name) == escaped


@pytest.mark.parametrize("name", ["task1_easy-0", "my_agent:act", "-0.100 to 0.200", "gpt-5.1"])
def test_ordinary_names_can_be_copied_from_a_terminal(name):
    assert plain_text(name) == name
