"""Valid files, spoilt at random: in their structure, their cells or their bytes."""

import copy
import json
import math

ODD_NUMBERS = [
    0,
    -0.0,
    1,
    -1,
    2,
    0.5,
    1e-300,
    1e-12,
    1e-6,
    1e6,
    1e9,
    1e12,
    -1e12,
    1e13,
    1e308,
    10**30,
    10**400,
]
ODD_VALUES = [
    *(None, True, math.nan, math.inf, -math.inf, [], {}, [[]], [None], {"a": 1}),
    *("", " ", "1", "nan", "\0", "é" * 300, "../x", "=1+1", "UTC+99", "America", "02-30"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "2025-03-07T00:00:00"),
]
ODD_CELLS = [
    *("", " ", "0", "-0", "-1", "1e-300", "1e12", "-1e12", "1e13", "1e999", "inf", "nan", "-999", "9" * 400),
    *("1,5", "1.234", "(", "()", "١٢", "²", "¨", "1_0", '"', "\0", "x", "=1+1", "real", "time", "lake"),
    *("1000-01-01", "8999-12-31T23:59Z", "2024-01-03", "2024-01-03T00:00:00.000001", "2024-01-03T00:00:01"),
    *("2024-01-03 24:00", "3/1/2024 6:00 PM America", "2024-01-03T06:00+23:59", "45294.5", "2024-02-30"),
    *("time (America/Chicago)", "hour_ending", "issue_time", "lead_hours", "lead_days", "tz", "m3/s", "ft"),
]


def mutated(value, rng):
    """A copy of a JSON value, with one to three of its parts changed."""
    root = [json.loads(json.dumps(value))]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        parent, key = root, 0
        while (
            isinstance(part := parent[key], dict | list) and part and (parent is root or rng.random() < 0.9)
        ):
            parent, key = part, rng.choice([*part] if isinstance(part, dict) else range(len(part)))
        if parent is not root and rng.random() < 0.1:
            del parent[key]
        else:
            parent[key] = _changed(part, rng)
    return root[0]


def _changed(part, rng):
    if rng.random() < 0.2:
        return copy.deepcopy(rng.choice(rng.choice([ODD_VALUES, ODD_NUMBERS])))
    match part:
        case int() | float() if abs(part) < 1e300:
            return rng.choice([rng.choice(ODD_NUMBERS), part * rng.choice([-1, 1e-3, 0.5, 2, 1e3, 1e6])])
        case list() if part:
            return rng.choice(
                [part[::-1], part[1:], part[:1], copy.deepcopy(part) + part, _scaled(part, rng)]
            )
        case dict() if part:
            return rng.choice([_scaled(part, rng), dict(zip(part, reversed(part.values()), strict=True))])
        case str():
            return rng.choice(
                [part.upper(), part[:-1], part * 2, garbled(part.encode(), rng).decode("latin-1")]
            )
    return copy.deepcopy(rng.choice(ODD_VALUES))


def _scaled(part, rng):
    by = rng.choice([0, -1, 1e-9, 1e-3, 1e3, 1e7])
    scale = {f"parse_{kind}": lambda number: float(number) * by for kind in ("int", "float")}
    return json.loads(json.dumps(part), **scale)


def garbled(content, rng):
    """Bytes that are cut off, or in which a stretch is lost, repeated or overwritten."""
    start = rng.randrange(len(content) + 1)
    end = start + rng.choice([1, 1, 2, 8, 100])
    middle = rng.choice(
        [b"", content[start:end] * 2, rng.randbytes(1), bytes([rng.choice(b'",\n\r[]{}-.e09')])]
    )
    return content[:start] + (b"" if rng.random() < 0.1 else middle + content[end:])


def spoilt_json(value, rng):
    if rng.random() < 0.15:
        return garbled(json.dumps(value, indent=rng.choice([None, 1])).encode(), rng)
    return json.dumps(mutated(value, rng)).encode()


def spoilt_rows(text, rng):
    """The cells of a CSV text without quotes, with cells, rows or columns changed."""
    rows = [line.split(",") for line in text.splitlines()]
    for _ in range(rng.choice([1, 1, 2, 3])):
        row, column = rng.choice([0, 1, *rng.choices(range(len(rows)), k=3)]), rng.randrange(len(rows[0]))
        row, cell = min(row, len(rows) - 1), rng.choice(ODD_CELLS)
        match rng.randrange(10):
            case 0:
                rows = [each[:column] + each[column + 1 :] or [""] for each in rows]
            case 1:
                rows = [each + each[column : column + 1] for each in rows]
            case 2:
                rows[1:] = [[*each[:column], cell, *each[column + 1 :]] for each in rows[1:]]
            case 3:
                rows = rng.choice([rows[: row + 1], rows[:1] + rows[row:], rows[:1] + rows[1 :: row + 1]])
            case 4:
                rows.insert(row, [*rng.choice(rows)])
            case _:
                rows[row][column : column + 1] = [cell]
    return rows


def spoilt_csv(text, rng):
    if rng.random() < 0.2:
        return garbled(text.encode(), rng)
    return "\n".join(map(rng.choice(",,,;\t").join, spoilt_rows(text, rng))).encode()
