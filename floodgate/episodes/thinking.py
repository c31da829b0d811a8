"""Telling what a model says from what it only thinks, by the markers that model families use."""

from __future__ import annotations

import re

from sim.errors import InputError

# A thought ends only at a marker of its own family, so that tags inside it cannot end it early.
_TAGS = ("think(?:ing)?|thoughts?", "reasoning", "analysis", "reflection", "scratch_?pad")
_OPENING_AND_CLOSING = (
    # Qwen, DeepSeek, GLM and prompted tags, also with a prefix, as in Seed's `<seed:think>`.
    *((rf"<(?:\w++:)?(?:{tag})(?: [^<>]{{0,80}}+)?>", rf"</(?:\w++:)?(?:{tag}) ?>") for tag in _TAGS),
    (r"\[THINK]", r"\[/THINK]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|channel>(?!final)|<unused94>", r"<channel\|>|<\|channel>final|<unused95>"),  # Gemma
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>|<\|begin_of_solution\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"\AHere is my thought process:", "Here is my response:"),  # Granite
    (r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE]"),  # Apriel
    # Harmony. Its channels' names run into the text when a decoder drops the special tokens.
    (
        r"<\|channel\|> ?analysis(?! to=)|(?-i:\Aanalysis(?![\s:])|assistantanalysis(?! to=))",
        r"<\|channel\|> ?final|(?-i:assistantfinal)|<\|start\|>assistant(?= to=)"
        r"|(?:<\|channel\|> ?|assistant)(?:commentary|analysis)(?= to=)",
    ),
)
_OPENINGS = [re.compile(opening, re.IGNORECASE) for opening, _ in _OPENING_AND_CLOSING]
_CLOSINGS = [re.compile(closing, re.IGNORECASE) for _, closing in _OPENING_AND_CLOSING]
_MARKER = re.compile(
    "(?=[<[◁ah])(?:" + "|".join(marker for pair in _OPENING_AND_CLOSING for marker in pair) + ")",
    re.IGNORECASE,
)


def without_thinking(reply: str) -> str:
    """What the reply says aloud. One that ends in mid-thought is refused, as its last word is unknown."""
    said: list[str] = []
    position = 0
    while marker := _MARKER.search(reply, position):
        family = next((i for i, each in enumerate(_OPENINGS) if each.match(reply, marker.start())), None)
        if family is None:
            # Some chat templates open the thought themselves, so a lone closing marker ends all before it.
            said, position = [], marker.end()
        elif closing := _CLOSINGS[family].search(reply, marker.end()):
            said.append(reply[position : marker.start()])
            position = closing.end()
        else:
            raise InputError("the reply ends before its thinking does")
    text = "\n".join([*said, reply[position:]])
    if not text.strip():
        raise InputError("the reply is only thinking")
    return text
