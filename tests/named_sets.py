"""A named set of made-up floods, and a mirror of its files on loopback."""

import hashlib
import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

FOLDER = "creek-works/records/0123abc"

RECIPE = """
from datetime import date

from floodgate.basins import load_basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.downloads import Download
from floodgate.records.record import read_record
from floodgate.sets import Recipe

BASIN, RECORD = (Download(*each) for each in {downloads!r})


def tasks(files, days):
    basin = load_basin(files[BASIN])
    builder, record = Builder(basin, 6, 16, 8, 2), read_record(files[RECORD], basin)
    starts = [*map(date.fromisoformat, days)]
    return recorded_tasks(builder, record, starts, [TIERS["base"]], name="creek-record")


RECIPE = Recipe(
    summary="Made-up floods.",
    credit=["Flows: Creek Works."],
    downloads=[BASIN, RECORD],
    choose=lambda files: ["2020-01-06", "2020-12-06", "2021-01-06"],
    tasks=tasks,
)
"""


def write_named_set(folder, description, record_lines):
    """Write `mirror`, with one flood in water year 2020 and two in 2021, and `recipes`, with no pins yet."""
    header, *rows = record_lines
    rows = [row.replace("2020-01", month) for month in ("2020-01", "2020-12", "2021-01") for row in rows]
    files = {"basin.json": json.dumps(description), "the record.csv": "\n".join([header, *rows])}
    (folder / "mirror" / FOLDER).mkdir(parents=True)
    downloads = []
    for name, text in files.items():
        (folder / "mirror" / FOLDER / name).write_bytes(text.encode())
        downloads.append((f"{FOLDER}/{name}", hashlib.sha256(text.encode()).hexdigest()))
    (folder / "recipes").mkdir()
    (folder / "recipes" / "creek_record.py").write_text(RECIPE.format(downloads=downloads))


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        self.server.served.append(self.path)
        output.write(self.server.spoil(source.read()) if self.path.endswith(".csv") else source.read())

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """A server with its `url` and the paths that it has `served`. Its `spoil` changes each CSV file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        server.url, server.served, server.spoil = f"http://127.0.0.1:{server.server_port}", [], bytes
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
