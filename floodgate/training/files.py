"""Files of rows: JSON Lines, or Parquet if the name says so."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from floodgate.training.rows import Row
from sim.errors import located
from sim.extras import needs_extra
from sim.io.documents import read_documents
from sim.io.files import PathLike, reading, writing
from sim.outputs import FileKind

_ROW_GROUP = 1000


def write_rows(path: PathLike, rows: Iterable[Row]) -> None:
    """Write atomically, a few rows at a time."""
    with writing(path) as file:
        if _is_parquet(path):
            _write_parquet(file, iter(rows))
        else:
            file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)


def read_rows(path: PathLike) -> Iterator[Row]:
    if _is_parquet(path):
        with reading(path) as file, located(path):
            for batch in _arrow().parquet.ParquetFile(file).iter_batches(_ROW_GROUP):
                yield from batch.to_pylist()
        return
    for document in read_documents(path):
        with located(document):
            row = document.parse()
        yield row


def _write_parquet(file: BinaryIO, rows: Iterator[Row]) -> None:
    arrow = _arrow()
    group = arrow.Table.from_pylist(list(islice(rows, _ROW_GROUP)))
    with arrow.parquet.ParquetWriter(file, group.schema, compression="zstd") as writer:
        while len(group):
            writer.write_table(group)
            group = arrow.Table.from_pylist(list(islice(rows, _ROW_GROUP)), group.schema)


def _is_parquet(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".parquet"


def _arrow() -> Any:
    with needs_extra("parquet"):
        import pyarrow.parquet
    return pyarrow


def _holds_rows(path: Path) -> bool:
    """A dataset with any other column is the user's own work, even if it began as an export."""
    row = next(read_rows(path), {})
    if str(row.get("data_source")).startswith("floodgate/"):
        return row.keys() - {"messages"} == {"data_source", "prompt", "reward_model", "extra_info"}
    optional = {"step", "reached_by", "decision", "completion"}
    return row.keys() - optional == {"prompt", "task_id", "task_digest", "mode"}


ROW_FILE = FileKind("a file of rows that `export` wrote", _holds_rows)
