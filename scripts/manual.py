"""MkDocs hooks. They add the pages that live outside docs/, and write out each command's help.

A page links to files by their paths in the repository, so that it also reads well there.
"""

from __future__ import annotations

import html
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import click
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from floodgate.cli import main

ROOT = Path(__file__).parents[1]
# Each file outside docs/, and its place in the site.
OUTSIDE = {
    "README.md": "index.md",
    "CHANGELOG.md": "reference/changelog.md",
    "data/SOURCE.md": "explanation/sources.md",
    "tasks/README.md": "reference/dataset-card.md",
}
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> None:
    for source, place in OUTSIDE.items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    place = page.file.src_uri
    source = next((source for source in OUTSIDE if OUTSIDE[source] == place), f"docs/{place}")

    def in_site(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        return posixpath.relpath(OUTSIDE.get(target, target.removeprefix("docs/")), posixpath.dirname(place))

    markdown = RELATIVE_LINK.sub(in_site, markdown)
    return "\n".join([markdown, *_commands()]) if place == "reference/commands.md" else markdown


def _commands() -> Iterator[str]:
    group = click.Context(main, info_name="floodgate")
    for name in main.list_commands(group):
        command = main.get_command(group, name)
        context = click.Context(command, group, name)
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield f"\n## {name}\n\n```text\n{usage}\n```\n"
        yield from (_as_text(line.strip()) for line in command.help.splitlines())
        options = [record for each in command.params if (record := each.get_help_record(context))]
        if options:
            yield "\n| Option | Meaning |\n|---|---|"
            yield from (f"| `{option}` | {_as_text(meaning)} |" for option, meaning in options)


def _as_text(words: str) -> str:
    """Help is plain text, so nothing in it is to be read as Markdown."""
    return re.sub(r"[\[\]*_|]", r"\\\g<0>", html.escape(words, quote=False))
