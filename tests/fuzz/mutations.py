"""Functions that damage valid input. Every choice comes from the given `Random`, so a seed reproduces a case."""

import copy
import re
from decimal import Decimal

ODD_TEXTS = [
    *(
        "",
        " ",
        "\n",
        "\r",
        "\t",
        "\u00a0",
        "\u202e",
        "\ufeff",
        "\u2212",
        "²",
        "٣",
        "\uff11",
        "½",
        "ß",
        "İ",
        "😀",
        "\x1c",
    ),
    *("0", "-0", "007", "1e100", "1E-100", "1e999999999", "9" * 101, "9" * 5000, "NaN", "Infinity", "1,234", "1.234,5"),
    *("'", '"', "\\", "(", ")", "[", "]", "{", "}", "{{", "}}", "{%", "<", ">", "&", "%", ",", ";", ".", "-", ":", "|"),
    *("2026-02-30", "0000-00-00", "9999-12-31T23:59:59-23:59", "1/2/3", "31 Feb 2026", "de_DE", "xx_YY", "EUR", "a.b"),
]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2**31, 2**63, 10**99, -(10**99), [], [None], [[]], [1, "a"], {}, {"": {}}),
    *map(Decimal, ("0.5", "-0.0", "1E+100", "1E-100", "0E+100", "2.0")),
    *ODD_TEXTS,
]


def damage_text(random, text, words=ODD_TEXTS):
    tokens = re.findall(r"\w+|.", text, re.DOTALL) or [""]
    for _ in range(random.choice((1, 1, 2, 3, 6))):
        start = random.randrange(len(tokens) + 1)
        end = start + random.choice((0, 1, 1, 2, 8))
        tokens[start:end] = random.choice(
            ([], [random.choice(words)], [random.choice(words)], [random.choice(tokens or [""])], tokens[start:end] * 2)
        )
    if random.random() < 0.03 and tokens:
        tokens[random.randrange(len(tokens))] *= random.choice((70, 400))
    return "".join(tokens)


def damage_bytes(random, content):
    damaged = bytearray(content)
    for _ in range(random.choice((1, 2, 8))):
        start = random.randrange(len(damaged) + 1)
        damaged[start : start + random.choice((0, 1, 1, 4, 200))] = random.randbytes(random.choice((0, 1, 1, 4)))
    return bytes(damaged)


def places(value):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield value, key
        yield from places(member)


def damage_value(random, value):
    value = copy.deepcopy(value)
    for _ in range(random.choice((1, 1, 2, 4))):
        if not (found := list(places(value))):
            break
        (holder, key), (other_holder, other_key) = random.choice(found), random.choice(found)
        other, way = copy.deepcopy(other_holder[other_key]), random.randrange(6)
        if way == 0:
            del holder[key]
        elif way == 1:
            holder[key] = other
        elif way == 2 and isinstance(holder, dict):
            holder[str(other_key)] = other
        elif way < 5 and isinstance(holder[key], str):
            holder[key] = damage_text(random, holder[key])
        else:
            holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    return value
