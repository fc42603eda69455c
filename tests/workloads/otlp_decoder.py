"""Reads OTLP profiles with OpenTelemetry's own decoder, and checks the rules that it does not.

Usage: otlp_decoder.py FILE    prints a line of JSON for each Profile message
       otlp_decoder.py         writes a message in the forms that ktally itself does not use

It needs the Python that `tools/runtimes otlp-1.45` installs.
"""

import json
import sys
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service

TABLES = "mapping", "location", "function", "link", "string", "attribute", "stack"


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def plain(value: Any) -> Any:
    kind = value.WhichOneof("value")
    require(kind and "strindex" not in kind, f"Pyroscope cannot read a value of the kind {kind}")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return getattr(value, kind)


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs) and "" not in dict(pairs), f"bad keys in {pairs}")
    return dict(pairs)


class Dictionary:
    def __init__(self, message: Any) -> None:
        self.tables = message
        self.strings = message.string_table
        for name in TABLES:
            first = getattr(message, f"{name}_table")[0]
            require(not (first if name == "string" else first.ByteSize()), f"{name} 0 is not empty")
        self.frames = [self.frame(location) for location in message.location_table]

    def attributes(self, message: Any) -> dict[str, Any]:
        entries = [self.tables.attribute_table[i] for i in message.attribute_indices]
        return unique([(self.strings[x.key_strindex], plain(x.value)) for x in entries])

    def frame(self, location: Any) -> dict[str, Any]:
        mapping = self.tables.mapping_table[location.mapping_index]
        inside = mapping.memory_start <= location.address <= mapping.memory_limit
        require(inside or not location.mapping_index, "an address is outside its mapping")
        functions = [self.tables.function_table[x.function_index] for x in location.lines]
        return self.attributes(location) | self.attributes(mapping) | {
            "names": [self.strings[function.name_strindex] for function in functions],
            "binary": self.strings[mapping.filename_strindex],
        }

    def type(self, message: Any) -> str:
        return f"{self.strings[message.type_strindex]}/{self.strings[message.unit_strindex]}"

    def sample(self, sample: Any) -> dict[str, Any]:
        require(len(sample.values) == 1 and not sample.timestamps_unix_nano, "not one value")
        stack = self.tables.stack_table[sample.stack_index].location_indices
        require(all(stack), "a stack has location 0")
        return {
            "value": sample.values[0],
            "attributes": self.attributes(sample),
            "frames": [self.frames[i] for i in stack],
        }

    def profile(self, profile: Any) -> dict[str, Any]:
        require(profile.samples and profile.HasField("period_type"), "Parca would refuse it")
        return {
            "type": self.type(profile.sample_type),
            "period_type": self.type(profile.period_type),
            "period": profile.period,
            "time_ms": profile.time_unix_nano / 1e6,
            "duration_ms": profile.duration_nano / 1e6,
            "attributes": self.attributes(profile),
            "samples": [self.sample(sample) for sample in profile.samples],
        }


def decode(data: bytes) -> list[dict[str, Any]]:
    request = service.ExportProfilesServiceRequest.FromString(data)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    require(request.ByteSize() == size, "there are unknown fields")
    dictionary = Dictionary(request.dictionary)
    return [
        dictionary.profile(profile)
        | {
            "resource": unique([(x.key, plain(x.value)) for x in origin.resource.attributes]),
            "scope": scope.scope.name,
        }
        for origin in request.resource_profiles
        for scope in origin.scope_profiles
        for profile in scope.profiles
    ]


def response(rejected: int, message: str) -> bytes:
    partial = {"rejected_profiles": rejected, "error_message": message}
    return bytes(service.ExportProfilesServiceResponse(partial_success=partial).SerializeToString())


def foreign() -> bytes:
    strings = ["", "samples", "count", "main", "_Z4workv", "service.name", "shop", "thread.id"]

    def origin(resource: Any, start: int, samples: Any) -> Any:
        profile = {
            "sample_type": {"type_strindex": 1, "unit_strindex": 2},
            "time_unix_nano": start * 10**9,
            "duration_nano": 5 * 10**9,
            "samples": samples,
        }
        return {"resource": resource, "scope_profiles": [{"profiles": [profile]}]}

    shop = {"attributes": [{"key_strindex": 5, "value": {"string_value_strindex": 6}}]}
    request = service.ExportProfilesServiceRequest(
        resource_profiles=[
            origin({}, 1_700_000_000, [{"stack_index": 1, "values": [2, 5], "link_index": 1}]),
            origin(
                shop,
                1_700_000_005,
                [{"stack_index": 2, "timestamps_unix_nano": [1, 2, 3], "attribute_indices": [1]}],
            ),
        ],
        dictionary={
            "string_table": strings,
            "mapping_table": [{}],
            "function_table": [{}, {"name_strindex": 3}, {"system_name_strindex": 4}],
            "location_table": [{}] + [{"lines": [{"function_index": i}]} for i in (1, 2)],
            "stack_table": [{}, {"location_indices": [1]}, {"location_indices": [2, 1]}],
            "attribute_table": [{}, {"key_strindex": 7, "value": {"int_value": 42}}],
            "link_table": [
                {"trace_id": bytes(16), "span_id": bytes(8)},
                {"trace_id": b"\xab" * 16, "span_id": b"\xcd" * 8},
            ],
        },
    )
    return bytes(request.SerializeToString())


if __name__ == "__main__" and len(sys.argv) == 1:
    sys.stdout.buffer.write(foreign())
elif __name__ == "__main__":
    for entry in decode(Path(sys.argv[1]).read_bytes()):
        print(json.dumps(entry))
