"""Draw the tutorial's pictures again, by running the tutorial: `python -m scripts.pictures`."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from tests.manual import ROOT, run_blocks

COLOURS = 256  # A palette makes a plot several times smaller, and it looks the same.

with TemporaryDirectory() as folder:
    run_blocks(ROOT / "docs/start/tutorial.md", Path(folder))
    for drawn in Path(folder).glob("*.png"):
        picture = Image.open(drawn).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE)
        picture.save(ROOT / "docs/images" / drawn.name, optimize=True)
