"""Reads a request to Pyroscope's Push API, and checks it against the API and the default limits."""

import gzip
import re
import uuid
from collections import defaultdict
from typing import Any

Message = defaultdict[int, list[Any]]
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def decode(data: bytes, last_field: int) -> Message:
    message: Message = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        require(1 <= key >> 3 <= last_field and key & 7 in (0, 2), f"unknown field {key >> 3}")
        value, at = varint(data, at)
        if key & 7:
            require(at + value <= len(data), "a field runs past its message")
            message[key >> 3].append(data[at : at + value])
            at += value
        else:
            message[key >> 3].append(value)
    return message


def numbers(values: list[Any]) -> list[int]:
    result = [value for value in values if isinstance(value, int)]
    for packed in (value for value in values if isinstance(value, bytes)):
        at = 0
        while at < len(packed):
            number, at = varint(packed, at)
            result.append(number)
    return result


def number(message: Message, field: int) -> int:
    return int(message[field][-1]) if message[field] else 0


def check_labels(pairs: list[tuple[str, str]]) -> None:
    require(len(pairs) <= 30, "more than 30 labels")
    require(len(dict(pairs)) == len(pairs), "a label is repeated")
    for name, value in pairs:
        require(NAME.fullmatch(name), f"bad label name {name!r}")
        require(0 < len(value.encode()) <= 2048, f"bad value of {name}")


def check_profile(raw: bytes, series: list[tuple[str, str]]) -> dict[str, Any]:
    plain = gzip.decompress(raw)
    require(len(plain) <= 2_000_000, "larger than the burst limit")
    profile = decode(plain, 15)
    strings = [text.decode() for text in profile[6]]
    require(strings[:1] == [""], "string 0 is not empty")
    require(0 < len(profile[2]) <= 16000, "no samples, or more than 16000")
    types = [strings[number(decode(item, 2), 1)] for item in profile[1] + profile[11]]
    require(profile[11] and all(map(NAME.fullmatch, types)), f"bad types {types}")
    require(number(profile, 10) and number(profile, 12), "no duration or no period")
    for field in 3, 4, 5:
        ids = [number(decode(item, 10), 1) for item in profile[field]]
        require(ids == list(range(1, len(ids) + 1)), f"ids of field {field} are out of order")
    require(all(decode(item, 5)[4] for item in profile[4]), "a frame would be hidden")
    totals, keys = [0] * len(profile[1]), set()
    for sample in (decode(item, 3) for item in profile[2]):
        values = numbers(sample[2])
        require(len(values) == len(profile[1]), "a sample has the wrong number of values")
        require(all(0 < i <= len(profile[4]) for i in numbers(sample[1])), "unknown location")
        require(len(numbers(sample[1])) <= 1000, "a stack would lose its leaf")
        labels = [decode(item, 4) for item in sample[3]]
        pairs = [(strings[number(x, 1)], strings[number(x, 2)]) for x in labels if number(x, 2)]
        check_labels(series + pairs)
        keys |= {name for name, _ in pairs}
        totals = [total + value for total, value in zip(totals, values)]
    return {
        "samples": totals[0],
        "totals": dict(zip(types, totals)),
        "stacks": len(profile[2]),
        "size": len(plain),
        "types": types[:-1],
        "sample_labels": sorted(keys),
        "time_ms": number(profile, 9) / 1e6,
        "duration_ms": number(profile, 10) / 1e6,
    }


def check_series(series: Message) -> dict[str, Any]:
    (upload,) = (decode(item, 2) for item in series[2])
    pairs = [(x[1][0].decode(), x[2][0].decode()) for x in (decode(i, 2) for i in series[1])]
    check_labels(pairs)
    require({"__name__", "service_name"} <= dict(pairs).keys(), "a required label is missing")
    name = uuid.UUID(upload[2][0].decode())
    record = {"labels": dict(pairs), "id": str(name), "sequence": name.node}
    return record | check_profile(upload[1][0], pairs) | {"pprof": upload[1][0]}


def check_push(body: bytes) -> list[dict[str, Any]]:
    return [check_series(decode(item, 2)) for item in decode(body, 1)[1]]
