"""Small sets, and the commands run in this process, which is several times as quick as starting one."""

from click.testing import CliRunner

from floodgate.cli import main
from tests.basins import one_dam
from tests.commands import write_lines

BEST = [80, 0, 80, 80]  # of `one_dam`, in either mode


def floodgate(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def small_set(path, count=3, meta=lambda number: None, **changes):
    return write_lines(path, *(one_dam(**changes) | {"id": f"t{n}", "meta": meta(n)} for n in range(count)))
