"""Public files, each pinned by its commit and SHA-256, and the cache that keeps them."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

import platformdirs

from oracle.cli.batch import Progress
from sim.errors import InputError, counted
from sim.io.files import unwritable

SOURCE = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30

_WEB = re.compile(r"https?://", re.IGNORECASE)
_REMEDY = "Try again, or set FLOODGATE_MIRROR to a URL or a folder that has the files"


class Download(NamedTuple):
    address: str
    """`OWNER/REPOSITORY/COMMIT/PATH`, under the source or a mirror of it."""
    sha256: str

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def repository(self) -> str:
        return "/".join(self.address.split("/")[:2])


Files: TypeAlias = Mapping[Download, Path]


def listed_downloads(sums: Path) -> tuple[Download, ...]:
    """The downloads in a file such as `sha256sum` writes: a hash and an address on each line."""
    lines = (line.split(maxsplit=1) for line in sums.read_text(encoding="utf-8").splitlines())
    return tuple(Download(address, sha256) for sha256, address in lines)


def cache_folder() -> Path:
    folder = os.environ.get("FLOODGATE_CACHE") or platformdirs.user_cache_dir("floodgate", appauthor=False)
    return _expanded(folder).absolute()


def _expanded(folder: str) -> Path:
    return Path(os.path.expanduser(folder))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def fetch_files(downloads: Iterable[Download], say: Callable[[str], None] = lambda _: None) -> Files:
    """Where each file lies in the cache. Missing or spoilt ones are fetched, and `say` is told first."""
    import pooch

    folder = cache_folder() / "downloads"
    # Named by hash, as a whole address can pass the length that Windows allows a path.
    files = {each: folder / f"{each.sha256[:16]}-{each.name}" for each in downloads}
    with unwritable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        missing = [
            each for each, path in files.items() if not path.exists() or pooch.file_hash(path) != each.sha256
        ]
    if missing:
        source = os.environ.get("FLOODGATE_MIRROR") or SOURCE
        count = counted(len(missing), "file")
        repositories = ", ".join(dict.fromkeys(each.repository for each in missing))
        say(f"downloading {count} of {repositories} from {_without_password(source)} to {folder}")
        with Progress("files", lambda: len(missing)) as progress:
            for each in missing:
                _fetch(source, each, files[each])
                progress.advance()
    return files


def _fetch(source: str, download: Download, path: Path) -> None:
    """Pooch puts a file in its place only once it is whole and has the right hash."""
    import pooch
    import requests

    if _WEB.match(source):
        origin = f"{source.rstrip('/')}/{quote(download.address)}"
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**16)
    else:
        origin = str(_expanded(source) / download.address)
        downloader = _copy
    pooch.get_logger().setLevel(logging.WARNING)  # it would print each URL, with any password in it
    try:
        pooch.retrieve(origin, f"sha256:{download.sha256}", path.name, path.parent, downloader=downloader)
        return
    except requests.HTTPError as error:
        cause = f"the server answered {error.response.status_code} {error.response.reason}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the connection was cut"
    except requests.exceptions.SSLError:
        cause = "no secure connection could be made"
    except (requests.ConnectionError, requests.Timeout):
        cause = "the server cannot be reached, or stopped answering"
    except requests.RequestException as error:
        cause = f"the request failed ({type(error).__name__})"
    except OSError as error:
        if error.filename != origin:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
        cause = str(error.strerror)
    except ValueError:
        cause = f"it is not the pinned file, whose SHA-256 is {download.sha256}"
    raise InputError(f"{_without_password(origin)}: cannot be fetched: {cause}. {_REMEDY}")


def _copy(origin: str, target: str, _: object) -> None:
    shutil.copyfile(origin, target)


def _without_password(source: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", source)
