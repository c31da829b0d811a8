"""Every page's `sh` blocks and then its `python` blocks run in a scratch folder, and its figures are right.

A block that cannot run here has `<!-- not run: why -->` on the line before it; its `floodgate` commands must
still parse. A Python block that starts with `# NAME.py` is saved under that name.

`<!-- checked -->` marks the table, block or paragraph below it. Its numbers and `names` must come, in the
same order, in what the page's code prints, with each line's on one line. `<!-- checked: NAME -->` compares
them with that function of tests/manual_figures.py instead.
"""

import re
import shlex
import shutil

import pytest

from floodgate.cli import main
from tests import manual_figures
from tests.manual import BLOCK, ROOT, run_blocks

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("data/*.md"), *ROOT.glob("tasks/*.md")]
CHECKED = re.compile(r"(?m)^<!-- checked(?:: (\w+))? -->\n((?:.+\n)+)")
NUMBER = r"(?<![\w.])[-−]?\d+(?:[,.]\d+)*"

pages = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))


def first_wrong_line(passage, printed):
    """The first line of `passage` whose figures are not on one of the `printed` lines that are left."""
    printed = iter(printed)
    for line in passage.replace("−", "-").splitlines():
        figures = [name or number for name, number in re.findall(rf"`([^`]+)`|({NUMBER})", line)]
        in_order = ".*".join(rf"(?<![\w.,-]){re.escape(each)}(?![\w-]|[.,]\d)" for each in figures)
        if figures and not any(re.search(in_order, each) for each in printed):
            return line
    return None


@pytest.mark.slow
@pages
def test_the_code_runs_and_the_figures_are_right(page, tmp_path):
    for folder in "data", "examples", "runs", "tasks":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    output = run_blocks(page, tmp_path).splitlines()
    for source, passage in CHECKED.findall(page.read_text()):
        printed = list(getattr(manual_figures, source)()) if source else output
        assert first_wrong_line(passage, printed) is None, "\n".join(printed)


@pytest.mark.parametrize(
    "row", ["`hold` | 0.21", "`hold` | 215", "`hold` | −0.215", "`shut` | 0.215", "9 | 0.215"]
)
def test_a_wrong_figure_is_found(row):
    printed = ["hold 0.215 9", "shut 0.3"]
    assert first_wrong_line("| `hold` | 0.215 |\n| `shut` | 0.3 |", printed) is None
    assert first_wrong_line(row, printed) == row.replace("−", "-")


@pages
def test_every_command_is_marked_as_one_and_parses(page):
    for _, kind, text in BLOCK.findall(page.read_text()):
        assert kind or not re.search(r"(?m)^(floodgate|python|make|pip) ", text), text
        for line in re.findall(r"(?m)^floodgate [^|>\n]*", text.replace("\\\n", "")):
            _, name, *arguments = shlex.split(line, comments=True)
            command = main.get_command(None, name)
            command.make_parser(command.context_class(command)).parse_args(arguments)


@pages
def test_links_lead_somewhere(page):
    for target, _, heading in re.findall(
        r"\]\((?!https?:)([^)#]*)(#([^)]+))?\)", BLOCK.sub("", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.+)", linked.read_text())
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
