import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodgate import InputError
from floodgate.episodes.answers import Dams, read_releases, read_transfers

DAMS = Dams({"wolf_creek": "Wolf Creek", "priest": "J. Percy Priest"})
BODY = '{"wolf_creek": [12000, 12000], "priest": [500, 0]}'
ANSWER = f'{{"releases_cfs": {BODY}}}'
OTHER = ANSWER.replace("500", "600")


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        BODY,
        json.loads(ANSWER),
        json.loads(BODY),
        np.array([[12000, 12000], [500, 0]]),
        [[12000], np.array([500, 0])],
        {"wolf_creek": np.float32(12000), "priest": np.array([500, 0])},
        f"I'll hold Wolf Creek [for now], given {{the crest}}.\n```json\n{ANSWER}\n```\nThat's it :]",
        f"The range is [0, 5) so {{ hmm: {ANSWER}",
        f"\\boxed{{{ANSWER}}}",
        f"{{{ANSWER}}}",
        f"[Final answer: {ANSWER}]",
        f"{{answer: it is {ANSWER}}}",
        f"Keep it in [500, 60000). {ANSWER} All flows are in (0, 5000].",
        f'{{"releases_cfs": {BODY}, "reasoning": "flows stay in (0, 5000]"}}',
        f"{{ // it's [fine\n {ANSWER[1:]}",
        f"<think>Perhaps {OTHER}? No.</think>{ANSWER}",
        f"Perhaps {OTHER}? No.</think>\n{ANSWER}",
        f"[THINK]{OTHER}[/THINK]<answer>{ANSWER}</answer>",
        f"{OTHER} Or better: {ANSWER}",
        f"{OTHER[:-1]}, {ANSWER[1:]}",
        f"Draft: {OTHER} Final: \\boxed{{{ANSWER}}}",
        f'{OTHER} Better: {{"why": "in (0, 9]", {ANSWER[1:]}',
        f"{ANSWER}\nOnce more: {BODY} or {ANSWER}",
        f'Storage is {{"wolf_creek": 3400803, "priest": 330831}}, so {ANSWER}',
        f'The form is {{"releases_cfs": {{"wolf_creek": [...], "priest": [...]}}}}. Mine: {ANSWER}',
        f'<tool_call>{{"name": "commit", "arguments": {ANSWER}}}</tool_call>',
        json.dumps({"name": "commit", "arguments": ANSWER}),
        json.dumps({"releases_cfs": BODY}),
        f'{{"reasoning": "pools {{low] :[", "releases_cfs": {BODY}}}',
        '{"releases_cfs": {"Wolf Creek Dam": "12,000", "J. Percy Priest": ["500 cfs", "0"]}}',
        '{"Releases": {"WOLF-CREEK": ["12k"], "Priest": [5e2, 0.0]}}',
        "{'releases_cfs': {'wolf_creek': 12_000, 'priest': [500, 0,],},}",
        '{releases_cfs: {\n wolf_creek: 12000, // hold\n "priest": [500, /* shut */ 0] # low\n}}',
    ],
)
def test_releases_as_models_write_them(reply):
    assert read_releases(reply, DAMS, 2).tolist() == [[12000, 12000], [500, 0]]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "the reply is empty"),
        ("Hold everything.", "the reply holds no answer in JSON"),
        (f"<think>{ANSWER}", "the reply ends before its thinking does"),
        (ANSWER[:-1], "the JSON is cut off"),
        (ANSWER[:-9], "the JSON is cut off"),
        (f"{ANSWER} Or better: {OTHER[:-9]}", "the JSON is cut off"),
        (ANSWER.replace("500", "0x" + "f" * 6000), "release 1 of priest should be a number"),
        (ANSWER.replace('"priest"', "0x" + "f" * 6000), "unknown dam"),
        (ANSWER.replace("500", "NaN"), "release 1 of priest should be a finite number"),
        (ANSWER.replace("500", "1e999"), "release 1 of priest should be a finite number"),
        (ANSWER.replace("500", "9" * 5000), "release 1 of priest should be a finite number"),
        (ANSWER.replace("500", "true"), "release 1 of priest should be a number, not True"),
        (ANSWER.replace("500", '"1,5"'), "release 1 of priest should be a number, not '1,5'"),
        (ANSWER.replace("500", f'"{"0" * 200}5 or so"'), "release 1 of priest should be a number"),
        (ANSWER.replace("500", "250 * 2"), "the JSON cannot be read"),
        (ANSWER.replace("12000, 12000", "12,000"), "write numbers without separators"),
        (ANSWER.replace("500", "1, 2"), "priest has 3 releases, and needs 2, or one for them all"),
        (ANSWER.replace("priest", "prest"), "unknown dam 'prest'; did you mean 'priest'?"),
        ('{"wolf_creek": 1}', "no releases are given for priest"),
        ('{"wolf_creek": 1, "priest": 1, "Wolf Creek": 2}', "wolf_creek is given twice"),
        ('{"releases_cfs": [1, 2]}', "releases_cfs should be an object"),
        (None, "releases_cfs should be an object"),
        pytest.param("x" * 1_000_001, "longer than the limit", id="too long"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_refusal_says_why(reply, reason):
    with pytest.raises(InputError) as refusal:
        read_releases(reply, DAMS, 2)
    assert reason in str(refusal.value)


def test_a_name_that_two_dams_share_is_not_guessed():
    dams = Dams({"upper": "Twin", "lower": "Twin", "Upper": None})
    assert [dams.find(name) for name in ("Twin", "upper", "Upper", "UPPER", "LOWER")] == [
        *(None, "upper", "Upper", None, "lower")
    ]


@pytest.mark.parametrize(
    "reply",
    ['{"transfers": [[0, "1.5"], [0, 0]]}', "Move some: [[0, 1.5], [0, 0]]", np.array([[0, 1.5], [0, 0]])],
)
def test_transfers_as_models_write_them(reply):
    assert read_transfers(reply, 2)[0].tolist() == [[0, 1.5], [0, 0]]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("[[0, 1]]", "but has 1 row"),
        ('{"transfers": [[0, 1], [0]]}', r"transfers\[1\] is not a list of 2"),
        ("[[0, NaN], [0, 0]]", r"transfers\[0\]\[1\] should be a finite number"),
        ("[[0, 1], [0,", "cut off"),
    ],
)
def test_bad_transfers_are_refused(reply, reason):
    with pytest.raises(InputError, match=reason):
        read_transfers(reply, 2)


PIECES = [*"{}[](),:'\"\\\n #-", "...", "<think>", "</think>", '"releases_cfs":', '"transfers":', '"priest":']


@pytest.mark.slow
@settings(max_examples=1000)
@given(
    st.lists(
        st.sampled_from([*PIECES, "1", "NaN", "1j", "\x00", "\ud800", "**", "b''", BODY, "[[0,1],[0,0]]"])
    )
)
def test_any_reply_gives_finite_numbers_or_a_refusal(pieces):
    for read in lambda text: read_releases(text, DAMS, 2), lambda text: read_transfers(text, 2)[0]:
        try:
            numbers = read("".join(pieces))
        except InputError as refusal:
            assert str(refusal).encode()
        else:
            assert numbers.shape == (2, 2)
            assert np.isfinite(numbers).all()
