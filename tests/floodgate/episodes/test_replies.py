"""The last answer counts, whichever model family wrote it, for flood and supply tasks alike."""

# ruff: noqa: E501

import json

import pytest

import floodgate
from floodgate import InputError
from floodgate.episodes import start_episode
from floodgate.episodes.answers import Dams, read_releases, read_transfers
from floodgate.training import PlanReward
from sim.tasks import validate_task
from tests.basins import one_dam

PLAN, MATRIX = [2500, 4100, 6000, 6000], [[0, 1500], [0, 0]]
KINDS = {
    "releases_cfs": (
        {"lake": PLAN},
        {"lake": [900] * 4},
        lambda text: read_releases(text, Dams({"lake": None}), 4),
        [PLAN],
    ),
    "transfers": (MATRIX, [[0, 9], [0, 0]], lambda text: read_transfers(text, 2)[0], MATRIX),
}


@pytest.fixture(params=KINDS)
def gives_final(request):
    """Fill in a reply's final ANSWER (also BARE or QUOTED) and its DRAFT, and read it."""
    field = request.param
    final, draft, read, expected = KINDS[field]

    def check(reply):
        parts = {
            "QUOTED": json.dumps({field: final}),
            "ANSWER": {field: final},
            "DRAFT": {field: draft},
            "BARE": final,
        }
        for name, value in parts.items():
            reply = reply.replace(name, json.dumps(value))
        return read(reply.replace("FIELD", field)).tolist() == expected

    return check


THOUGHTS = [
    ("<think>", "</think>"),
    ("<think><reasoning>a</reasoning>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("Here is my thought process:", "Here is my response:"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysisWe try ", "assistantfinal"),
]
CALLS = [
    '<tool_call>\n{"name": "NAME", "arguments": ANSWER}\n</tool_call>',
    '<tool_call>{"arguments": QUOTED, "name": "NAME"}</tool_call>',
    '<tool_call>{"name": "NAME" "arguments": ANSWER}</tool_call>',
    "<tool_call>\n<function=NAME>\n<parameter=FIELD>\nBARE\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>NAME\n<arg_key>FIELD</arg_key>\n<arg_value>BARE</arg_value>\n</tool_call>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\nANSWER\n```<｜tool▁call▁end｜>",
    "<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>ANSWER<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    '<｜DSML｜invoke name="NAME">\n<｜DSML｜parameter name="FIELD" string="false">BARE</｜DSML｜parameter>',
    '[TOOL_CALLS][{"name": "NAME", "arguments": ANSWER, "id": "a1b2c3d4e"}]',
    "[TOOL_CALLS]NAME[ARGS]ANSWER",
    "[TOOL_CALLS]NAME[CALL_ID]a1b2c3d4e[ARGS]ANSWER",
    '<|python_tag|>{"type": "function", "name": "NAME", "parameters": ANSWER}<|eom_id|>',
    "<function=NAME>ANSWER</function>",
    "[NAME(FIELD=BARE)]",
    "```tool_code\nprint(default_api.NAME(FIELD=BARE))\n```",
    "<|tool_call>call:NAME{FIELD:BARE}<tool_call|>",
    "<start_function_call>call:NAME{FIELD:BARE}<end_function_call>",
    "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>ANSWER<|tool_call_end|><|tool_calls_section_end|>",
    "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ANSWER<|call|>",
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>ANSWER",
    "assistantcommentary to=functions.NAME jsonANSWER",
    '{"tool_calls": [{"type": "function", "function": {"name": "NAME", "arguments": QUOTED}}]}',
    '[{"NAME": ANSWER}]',
    '{"action": "NAME", "FIELD": BARE}',
    "Action: NAME\nAction Input: ANSWER",
]


@pytest.mark.parametrize(("opening", "closing"), THOUGHTS)
def test_a_thought_is_never_the_answer(gives_final, opening, closing):
    assert gives_final(f"{opening}DRAFT{closing}ANSWER")
    assert gives_final(f'DRAFT, or {{"FI{closing}BARE')
    with pytest.raises(InputError, match="before its thinking does"):
        gives_final(f"{opening}DRAFT overfills, so")
    with pytest.raises(InputError, match="no answer"):
        gives_final(f"{opening}DRAFT{closing}I cannot say.")


@pytest.mark.parametrize("call", CALLS)
def test_a_call_in_text_commits_only_if_its_tool_does(gives_final, call):
    for before in "", "DRAFT\n":
        assert gives_final(before + call.replace("NAME", "commit"))
        with pytest.raises(InputError, match="commits nothing"):
            gives_final(before + call.replace("NAME", "simulate"))


@pytest.mark.parametrize(
    "reply",
    [
        "DRAFT overfills. Final answer: BARE",
        'Try {"FIELD": [9, oops\nFinal answer:\n```json\nANSWER\n```',
        "simulate(DRAFT) looks poor, so: ANSWER",
        "commit(ANSWER) simulate(DRAFT)",
        "There is no need to simulate:\nANSWER",
        'DRAFT {"final_answer": BARE}',
        '{"FIELD": BARE, "rejected": DRAFT}',
        '{"name": "Plan A", "why": "my <think> says so", "FIELD": BARE}',
        "DRAFT To lower storage: BARE",
        'ANSWER\nEnd storage is: {"lake": 50000}',
        'ANSWER {"confidence": 0.9}',
        'ANSWER is in the form {"FIELD": [...]}.',
        "ANSWER\nThat is my final answer. The town sees [7000, 7000, 7000], under 7,500 cfs instead of 10,500.",
        "ANSWER\n- lake: 2500 at first, as it is better to stay below 7,000 cfs [1].",
        "<answer>ANSWER</answer>",
        "QUOTED",
    ],
)
def test_the_last_answer_counts(gives_final, reply):
    assert gives_final(reply)


@pytest.mark.parametrize(
    "ending",
    [
        "<think>Or rather",
        "Better: {",
        'Better: {"rel',
        'Better: {"FIELD": [...]}',
        'Better: {"FIELD": null}',
        'Better: {"FIELD": 2 * x}',
        '{"laek": [2500, 4100, 6000, 6000]}',
        '{"other": BARE}',
        "[[0, 1",
        "Hmm, no. [2500, 4100, 6000, 6000]",
        "That overfills, so: lake 2500 4100 6000 6000",
        "{FIELD {lake [1, 2]}}",
        "Final answer:",
        "**Final answer:** [2500, 4100, 6000, 6000]",
        "Final answer\n| 2500 | 4100 |",
        "That overfills. Use 2500, 4100, 6000, 6000.",
        "Actually, make the first 2500.",
        "FIELD:\n  - 2500\n  - 4100",
        "```json\n",
        "<tool_call>",
        "<function=open_gates>ANSWER</function>",
        "Step 0: DRAFT\nStep 1: ANSWER",
        "[BARE, BARE, BARE]",
    ],
)
def test_no_draft_stands_in_for_an_unreadable_last_answer(gives_final, ending):
    with pytest.raises(InputError):
        gives_final(f"DRAFT\n{ending}")


def lake(reply):
    return read_releases(reply, Dams({"lake": None}), 4)[0].tolist()


@pytest.mark.parametrize(
    "reply",
    [
        r'\boxed{\{"releases_cfs": \{"lake": [2500, 4100, 6000, 6000]\}\}}',
        r'$\left\{\text{"releases\_cfs"}: \{\text{lake}: [2500,\ 4100,\, 6000, 6000]\}\right\}$',
        "{“releases_cfs”: {“lake”： [2500， 4100, 6000, 6000]}}",
        '{"reason": "under 6,000 cfs, 1, 2", "releases_cfs": {"lake": [2500, 4100, 6000, 6000]},}',
        '{"releases_cfs": {"lake": [2500 cfs, 4.1k, 6K, "6,000"]}}',
        '{"lake": [2500, // not 2,000\n 4100, 6e3, 6_000], }',
        r"So {\"releases_cfs\": {\"lake\": [2500, 4100, 6000, 6000]}}",
        '{{"releases_cfs": {{"lake": (2500, 4100, 6000, 6000)}}}}',
        'call:commit{releases_cfs:{<|"|>lake<|"|>:[2500,4100,6000,6000]}}',
    ],
)
def test_near_json_is_read_exactly(reply):
    assert lake(reply) == PLAN


@pytest.mark.parametrize(
    "numbers", ["[2,500, 4,100]", "[2,500,4,100]", "[\n2,500,\n4,100\n]", "[900, 900, 1,200]", "2,500"]
)
def test_thousands_separators_never_split_a_number(numbers):
    with pytest.raises(InputError, match="without separators"):
        lake(f'{{"releases_cfs": {{"lake": {numbers}}}}}')


@pytest.mark.parametrize("remark", ["I use 2,500 then 4,100 at first.", "Final answer: [2500, 4100, 6k, 6k]"])
def test_saying_the_same_numbers_again_is_no_new_answer(remark):
    assert lake(f'{{"lake": {PLAN}}}\n{remark}') == PLAN
    with pytest.raises(InputError, match="another answer"):
        lake(f'{{"lake": [2500, 2500, 4100, 6000]}}\n{remark}')


def test_compact_lists_are_not_taken_for_thousands():
    assert lake('{"lake": [900,900,250,100]}') == [900, 900, 250, 100]
    assert lake('{"lake":[2,500,4,100]}') == [2, 500, 4, 100]
    assert read_transfers("[[0,100], [250,0]]", 2)[0].tolist() == [[0, 100], [250, 0]]


def test_simulate_takes_its_own_call_and_commit_does_not():
    episode = start_episode(validate_task(one_dam()), "live")
    call = '{"name": "simulate", "arguments": {"releases_cfs": {"dam": [80, 0]}}}'
    assert episode.simulate(call)["mean_cost"] == episode.simulate({"dam": [80, 0]})["mean_cost"]
    assert not episode.commit(call).accepted


def test_a_training_reward_reads_parsed_calls_and_skips_parsed_thoughts():
    best = {"releases_cfs": {"dam": [80, 0, 80, 80]}}

    def calling(tool):
        call = {"type": "function", "function": {"name": tool, "arguments": best}}
        return [
            {"content": '{"dam": 50}', "tool_calls": [call]},
            {"role": "tool", "content": json.dumps(best)},
        ]

    thought = [{"content": [{"type": "reasoning", "text": json.dumps(best)}]}]
    reward = PlanReward([validate_task(one_dam())])
    assert reward([calling("submit"), calling("simulate"), thought], ["one-dam"] * 3) == [1, 0, 0]


def test_a_submission_reads_quoted_numbers_as_an_episode_does():
    quoted = {"releases_cfs": {"dam": ["80", "0", "0.08k", "80 cfs"]}}
    assert floodgate.grade(validate_task(one_dam()), quoted).reward == 1
    task = floodgate.load_task("task1_easy-0")
    text, plain = (floodgate.grade(task, {"transfers": [[[0, x], [0, 0]]] * 30}) for x in ("1.5", 1.5))
    assert text.cost == plain.cost
    with pytest.raises(InputError, match="transfers"):
        floodgate.grade(task, {"transfers": [[[0, "1,5"], [0, 0]]]})
