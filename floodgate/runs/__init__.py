"""Evaluation runs: playing a set, keeping what happened, and comparing runs."""

from floodgate.runs.board import format_board
from floodgate.runs.comparison import compare
from floodgate.runs.folder import Run, load_run
from floodgate.runs.transcript import ToolUse, Transcript, TranscriptTurn

__all__ = ["Run", "ToolUse", "Transcript", "TranscriptTurn", "compare", "format_board", "load_run"]
