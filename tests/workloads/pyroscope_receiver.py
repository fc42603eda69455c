"""A strict stand-in for Pyroscope's Push API on loopback, written from its API definition.

Usage: pyroscope_receiver.py FOLDER [--port N] [--tls CERT KEY] [--client-ca FILE]

It writes in FOLDER:
  port            once it listens
  requests.jsonl  a line for each request
  N.pb.gz         each accepted profile
  violations      each breach of the API or of Pyroscope's default limits

FOLDER/rules, if there, is JSON and is read for each request:
  status, retry_after   answer so instead of accepting ...
  sequence              ... but only for this window,
  after                 or only once so many requests have been accepted
  delay                 wait so many seconds and hang up, accepting nothing
  authorization         answer 401 unless the header is this
"""

import argparse
import gzip
import json
import re
import ssl
import threading
import time
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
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
    require(-600 < time.time() - number(profile, 9) / 1e9 < 3600, "outside the time window")
    require(number(profile, 10) and number(profile, 12), "no duration or no period")
    for field in 3, 4, 5:
        ids = [number(decode(item, 10), 1) for item in profile[field]]
        require(ids == list(range(1, len(ids) + 1)), f"ids of field {field} are out of order")
    total, keys = 0, set()
    for sample in (decode(item, 3) for item in profile[2]):
        values = numbers(sample[2])
        require(len(values) == len(profile[1]), "a sample has the wrong number of values")
        require(all(0 < i <= len(profile[4]) for i in numbers(sample[1])), "unknown location")
        labels = [decode(item, 4) for item in sample[3]]
        pairs = [(strings[number(x, 1)], strings[number(x, 2)]) for x in labels if number(x, 2)]
        check_labels(series + pairs)
        keys |= {name for name, _ in pairs}
        total += values[0]
    return {
        "samples": total,
        "stacks": len(profile[2]),
        "size": len(plain),
        "types": types[:-1],
        "sample_labels": sorted(keys),
        "time_ms": number(profile, 9) / 1e6,
        "duration_ms": number(profile, 10) / 1e6,
    }


def check_push(body: bytes) -> tuple[dict[str, Any], bytes]:
    (series,) = (decode(item, 2) for item in decode(body, 1)[1])
    (upload,) = (decode(item, 2) for item in series[2])
    pairs = [(x[1][0].decode(), x[2][0].decode()) for x in (decode(i, 2) for i in series[1])]
    check_labels(pairs)
    require({"__name__", "service_name"} <= dict(pairs).keys(), "a required label is missing")
    name = uuid.UUID(upload[2][0].decode())
    record = {"labels": dict(pairs), "id": str(name), "sequence": name.node}
    return record | check_profile(upload[1][0], pairs), upload[1][0]


class Receiver(ThreadingHTTPServer):
    folder: Path
    accepted = 0
    lock = threading.Lock()

    def append(self, name: str, line: str) -> None:
        with open(self.folder / name, "a") as file:
            file.write(line + "\n")

    def rules(self) -> Any:
        try:
            return json.loads((self.folder / "rules").read_text())
        except FileNotFoundError:
            return {}

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def judge(self, record: dict[str, Any], rules: Any) -> int:
        if rules.get("authorization", record["authorization"]) != record["authorization"]:
            return 401
        applies = rules.get("sequence", record["sequence"]) == record["sequence"]
        applies &= self.server.accepted >= rules.get("after", 0)
        return int(rules.get("status", 200)) if applies else 200

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        rules = self.server.rules()
        if len(body) < size or "delay" in rules:
            self.server.append("requests.jsonl", '{"status": 0}')
            time.sleep(rules.get("delay", 0))
            self.close_connection = True
            return
        try:
            require(self.path == "/push.v1.PusherService/Push", f"no route {self.path}")
            require(self.headers["Content-Type"] == "application/proto", "wrong content type")
            record, raw = check_push(body)
        except Exception as error:
            self.server.append("violations", repr(error))
            self.answer(400, rules)
            return
        record |= {
            "tenant": self.headers["X-Scope-OrgID"],
            "authorization": self.headers["Authorization"],
            "at": time.time(),
        }
        with self.server.lock:
            record["status"] = self.judge(record, rules)
            if record["status"] == 200:
                self.server.accepted += 1
                (self.server.folder / f"{self.server.accepted}.pb.gz").write_bytes(raw)
            self.server.append("requests.jsonl", json.dumps(record))
        self.answer(record["status"], rules)

    def answer(self, status: int, rules: Any) -> None:
        body = b"" if status == 200 else b'{"code": "unknown", "message": "as told"}'
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if body else "application/proto")
        self.send_header("Content-Length", str(len(body)))
        if "retry_after" in rules:
            self.send_header("Retry-After", str(rules["retry_after"]))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """requests.jsonl is the log."""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--tls", nargs=2)
    parser.add_argument("--client-ca")
    options = parser.parse_args()
    server = Receiver(("127.0.0.1", options.port), Handler)
    server.folder = options.folder
    server.folder.mkdir(parents=True, exist_ok=True)
    server.accepted = len(list(server.folder.glob("*.pb.gz")))
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*options.tls)
        if options.client_ca:
            context.load_verify_locations(options.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(server.socket, server_side=True)
    (server.folder / "requests.jsonl").touch()
    (server.folder / "port").write_text(f"{server.server_port}\n")
    server.serve_forever()


main()
