"""What the words around a reply's JSON say of it: a tool's argument, mere working, or since replaced."""

from __future__ import annotations

import re

from sim.submission import as_number

MAX_LEAD_IN = 400
"""How many characters before a value are searched for what it is."""

# What stands before the tool's name when a call is left as text.
_CALL_OPENING = "|".join(
    (
        r"<tool_call>\s*+",  # GLM
        r"<function=",  # Llama, Qwen Coder
        r"""(?:invoke|function|tool) name=["']""",  # DeepSeek, MiniMax
        r"<.tool.sep.>|<.tool.call.begin.>(?!function)",  # DeepSeek, Kimi
        r"\[TOOL_CALLS]\s*+",  # Mistral
        r"(?<=>)call:",  # Gemma
        r"\bto=",  # harmony
    )
)
_CALL = re.compile(
    rf"(?:{_CALL_OPENING})([\w.]++)"
    r"|(?<!need to )(?<!not )(?<!n't )(?:\b|(?<=function))(simulate|commit|submit)(?![a-z])",
    re.IGNORECASE,
)
# What stands between the tool's name and its argument: markup, a call's id, and the argument's name.
_CALL_MARKUP = re.compile(
    r"""(?:<[^<>]*+>|\[CALL_ID]\w*+|:\d++|[^\w.!?<]|tool|function|with|commentary|json|code|python|action"""
    r"""|input|arg(?:ument)?s?|param(?:eter)?s?|releases(?:_cfs)?|transfers|dict)*+""",
    re.IGNORECASE,
)
_COMMITTING = re.compile("commit|submit|answer|final", re.IGNORECASE)
_NAMES_AN_ANSWER = re.compile(
    "commit|submit|answer|final|plan|release|transfer|schedule|decision|action|solution|result|response"
    "|arg|param|input|output|correct|revis",
    re.IGNORECASE,
)

_OTHER_QUANTITY = re.compile("(?:storage|inflow|volume|elevation|level|cost|peak|capacit(?:y|ie)|loss)e?s?")
_FILLER = re.compile(
    "the|this|that|which|so|then|and|of|at|in|by|for|each|per|step|is|are|will|would|be|becomes?|gives?|giving"
    "|leaves?|leaving|end(?:s|ing)?|final|expected|resulting|projected|predicted|mean|total|af|cfs|json"
)
_NUMBERS = r"\d[\d.k]{0,12}+(?:, ?| | ?\| ?|,? then )\d"
_ANNOUNCED = (
    r"(?:\b(?:final|correct(?:ed)?|revised|updated|new|better|actual) "
    r"(?:answer|plan|release|transfer|schedule|decision|matrix)s?|\b(?:answer|correction|final|commit|submit))"
    r"[*_ ]*+(?:(?:is|are)[*_ ]*+(?::|(?=[\d[]|\Z))|:|(?=\n))|\\boxed\{|<answer>"
)
_ANNOUNCEMENT = re.compile(_ANNOUNCED, re.IGNORECASE)
_CORRECTION = re.compile(
    r"\b(?:actually|wait|instead(?! of)|rather(?! than)|better|second thought|scratch that|use|try|go with"
    rf"|should be|make (?:it|that)|so(?=:))\b[^\n]{{0,80}}?{_NUMBERS}(?!\d\d(?![\d,]))"
    r"|\b(?:actually|wait|on second thoughts?|scratch that)[,:][^\n]{0,80}?"
    r"\b(?:use|make|change|set|release|send|move)\b[^\n.]{0,40}?\d"
    r"|(?:[.!?]\s|\n) ?\[ ?\d[\d.k]*+,"  # a list that stands alone
    rf"|{_CALL_OPENING}|<\|tool_call>|<\|python_tag|\bsimulate\(|```json\s*+\Z|\\begin\{{[bp]matrix",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w .-])([\w .-]++)["'*`]*+ ?(?:[:=]\s*+(?:[{\[]|- \d|\d[\d.k]*+, \d)|\{|\[\d++,)"""
)
_NUMBER = r"(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?k?"
_SERIES = re.compile(rf"\[?{_NUMBER}(?:(?:,? then |, ?){_NUMBER})*+]?")


def tool_called(lead_in: str) -> str | None:
    """The tool whose argument comes next, if the text ends with the start of a call."""
    for call in reversed(list(_CALL.finditer(lead_in))):
        if _CALL_MARKUP.fullmatch(lead_in, call.end()):
            return str(call[1] or call[2])
    return None


def commits(tool: str) -> bool:
    return bool(_COMMITTING.search(tool)) and "simulat" not in tool.lower()


def names_an_answer(key: str) -> bool:
    return bool(_NAMES_AN_ANSWER.search(key))


def names_other_figures(lead_in: str) -> bool:
    """Whether a key or the last clause names another quantity and nothing else, as "End storage is:" does."""
    clauses = [re.findall("[a-z]+", clause) for clause in re.split(r"[.,;!?\n]", lead_in.lower())]
    words: list[str] = next((clause for clause in reversed(clauses) if clause not in ([], ["json"])), [])
    nouns = [word for word in words if not _FILLER.fullmatch(word)]
    return bool(nouns) and all(_OTHER_QUANTITY.fullmatch(noun) for noun in nouns)


def without_restatements(text: str, answer: str) -> str:
    """The text without any series of numbers that only repeats how the answer, as written, begins."""
    given = [as_number(number) for number in re.findall(r"(?<![\w.])\d[\d.]*+k?", answer)]

    def unless_repeated(series: re.Match[str]) -> str:
        numbers = [as_number(number) for number in re.findall(_NUMBER, series[0])]
        return "them" if len(numbers) > 1 and numbers == given[: len(numbers)] else series[0]

    return _SERIES.sub(unless_repeated, text)


def answers_again(text: str) -> bool:
    """Whether the text after the last JSON sets out to give another answer."""
    if announcement := _ANNOUNCEMENT.search(text):
        rest = text[announcement.end() :]
        if re.search(r"\d", rest) or (announcement[0].endswith(":") and not re.search(r"\w", rest)):
            return True
    return bool(_CORRECTION.search(text))


def assigned_names(text: str) -> list[str]:
    """The last words before each list that is given outside JSON, as in YAML or `lake = [1, 2]`."""
    phrases = (assignment[1].rsplit(maxsplit=4) for assignment in _ASSIGNMENT.finditer(text))
    return [" ".join(words[-count:]) for words in phrases for count in (1, 2, 3, 4)]
