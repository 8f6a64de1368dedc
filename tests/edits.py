"""Ways in which people and their tools change a JSON file."""

import copy
import json

from hypothesis import strategies as st

DELETE = object()
VALUES = [
    *(DELETE, None, True, 0, -1, 2, 300, 0.5, 1e300, 10**400, float("nan")),
    *("", "text", "pcm", "lab", [], [1], [[1]], ["a"], {}, {"a": 1}),
]

LAYOUTS = {
    "compact": lambda value: json.dumps(value, separators=(",", ":")).encode(),
    "sorted": lambda value: json.dumps(value, indent="\t", sort_keys=True).encode(),
    "notepad": lambda value: json.dumps(value, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda value: json.dumps(_fewer_digits(value)).encode("utf-16"),
}


def _fewer_digits(value):
    def shortened(text):
        number = float(f"{float(text):.15g}")
        return int(number) if number.is_integer() else number

    return json.loads(json.dumps(value), parse_float=shortened)


def places(value, at=()):
    """The path to every value. Of a list, only the first two entries are visited."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:2]:
            yield (*at, key)
            yield from places(value[key], (*at, key))


def edited(stored, place, value):
    parent = stored = copy.deepcopy(stored)
    for key in place[:-1]:
        parent = parent[key]
    if value is DELETE:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return stored


def edits_of(stored):
    return st.tuples(st.sampled_from(list(places(stored))), st.sampled_from(VALUES))
