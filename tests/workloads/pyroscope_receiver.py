"""A strict stand-in for Pyroscope on loopback, written from its API and its default limits.

Usage: pyroscope_receiver.py FOLDER [--host IP] [--port N] [--tls CERT KEY] [--client-ca FILE]

It takes the Push API, and OTLP if it runs in the Python that otlp_decoder.py needs. As Pyroscope
does, it judges each series of a push on its own, stores those that pass even if the request fails,
takes no notice of their ids, and answers only at its next flush.

It writes in FOLDER:
  port            once it listens
  requests.jsonl  a line for each series of a push, and for each Profile message of OTLP. Its status
                  is 200 if it was stored, whatever the request's was
  N.pb.gz         each profile that was stored from a push
  violations      each breach of the API or of a limit

FOLDER/rules, if there, is JSON and is read for each request:
  status, retry_after   answer so, and store nothing ...
  sequence              ... but only for this window,
  after                 or only once so many requests have been accepted
  limited               the services that are over their limit, or "all". The 429 does not name them
  congested             the tenant's rate limiter refuses every second series
  failing               the services that cannot be stored. The 500 names their series
  rejected              answer OTLP with a partial success
  max_body              answer 413 to a larger request
  max_age               the seconds after which a profile is too old (3600)
  flush                 the seconds between flushes (0.5)
  together              after the first request, answer none until so many are under way
  delay                 wait so many seconds and hang up, accepting nothing
  authorization         answer 401 unless the header is this
"""

import argparse
import gzip
import json
import os
import signal
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from push_decoder import check_labels, check_push, require

PUSH = "/push.v1.PusherService/Push"
OTLP = "/v1development/profiles"
RATE, BURST = 4 * 2**20, 2 * 2**20
MAX_SERIES = 5000
OVER_RATE = "push rate limit (4.0 MiB) exceeded"

Record = dict[str, Any]


def check_otlp(body: bytes) -> list[Record]:
    import otlp_decoder

    plain = gzip.decompress(body)
    records = otlp_decoder.decode(plain)
    for record in records:
        samples = record.pop("samples")
        require(len(samples) <= 16000, "more than 16000 samples")
        require(record["duration_ms"], "no duration")
        for sample in samples:
            require(len(sample["frames"]) <= 1000, "a stack would lose its leaf")
            require(all(frame["names"] for frame in sample["frames"]), "a frame would be hidden")
            pairs = (record["resource"] | sample["attributes"]).items()
            check_labels([(name.replace(".", "_"), str(value)) for name, value in pairs])
        record["total"] = sum(sample["value"] for sample in samples)
        record["samples"] = record["total"] if record["type"] == "samples/count" else 0
        record["labels"] = {"service_name": record["resource"]["service.name"]}
        record["id"] = json.dumps([record[key] for key in ("time_ms", "type", "resource")])
        record["size"] = len(plain) // len(records)
    return records


def connect_error(code: str, message: str) -> bytes:
    return json.dumps({"code": code, "message": message}).encode()


class Receiver(ThreadingHTTPServer):
    folder: Path
    profiles = judged = requests = accepted = under_way = most_under_way = 0
    tokens, filled = float(BURST), 0.0
    series: set[str] = set()
    lock = threading.Condition()

    def append(self, name: str, lines: list[str]) -> None:
        with open(self.folder / name, "ab", buffering=0) as file:
            file.write("".join(line + "\n" for line in lines).encode())

    def rules(self) -> Any:
        try:
            return json.loads((self.folder / "rules").read_text())
        except FileNotFoundError:
            return {}

    def limit_met(self, record: Record, rules: Any) -> str | None:
        now, limited = time.monotonic(), rules.get("limited", [])
        self.tokens, self.filled = min(BURST, self.tokens + (now - self.filled) * RATE), now
        self.judged += 1
        if limited == "all" or record["labels"]["service_name"] in limited:
            return "limit reached"
        if record["size"] > self.tokens or (rules.get("congested") and self.judged % 2):
            return OVER_RATE
        self.tokens -= record["size"]
        self.series.add(json.dumps(record["labels"]))
        return "too many active series" if len(self.series) > MAX_SERIES else None

    def judge(self, record: Record, rules: Any) -> int:
        if not -600 < time.time() - record["time_ms"] / 1e3 < rules.get("max_age", 3600):
            self.append("violations", ["outside the time window"])
            return 400
        if limit := self.limit_met(record, rules):
            record["limit"] = limit
            return 429
        return 500 if record["labels"]["service_name"] in rules.get("failing", []) else 200

    def store(self, records: list[Record], status: int, rules: Any) -> None:
        """A status other than 200 is that of all the records."""
        self.requests += 1
        for record in records:
            record["status"] = self.judge(record, rules) if status == 200 else status
            record |= {"request": self.requests, "under_way": self.under_way, "at": time.time()}
            pprof = record.pop("pprof", None)
            if pprof and record["status"] == 200:
                self.profiles += 1
                (self.folder / f"{self.profiles}.pb.gz").write_bytes(pprof)
        self.accepted += all(record["status"] == 200 for record in records)
        self.append("requests.jsonl", [json.dumps(record) for record in records])

    def stop(self) -> None:
        """What was stored is answered first."""
        with self.lock:
            self.lock.wait_for(lambda: not self.under_way)
            os._exit(0)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def read_records(self, body: bytes) -> list[Record]:
        form = self.path, self.headers["Content-Type"], self.headers["Content-Encoding"]
        forms = (PUSH, "application/proto", None), (OTLP, "application/x-protobuf", "gzip")
        require(form in forms, f"no route takes {form}")
        records = check_push(body) if self.path == PUSH else check_otlp(body)
        require(records, "an empty request")
        headers = {
            "tenant": self.headers["X-Scope-OrgID"],
            "authorization": self.headers["Authorization"],
        }
        return [record | headers for record in records]

    def status_of_all(self, first: Record, size: int, rules: Any) -> int:
        if rules.get("authorization", first["authorization"]) != first["authorization"]:
            return 401
        if size > rules.get("max_body", size):
            return 413
        applies = rules.get("sequence", first.get("sequence")) == first.get("sequence")
        applies &= self.server.accepted >= rules.get("after", 0)
        return int(rules.get("status", 200)) if applies else 200

    def answer_each(self, records: list[Record], rules: Any) -> None:
        statuses = [record["status"] for record in records]
        flush = rules.get("flush", 0.5)
        if 200 in statuses and flush:
            time.sleep(flush - time.time() % flush)
        failed = [
            f"push series with index {i} and id {record['id']} failed: as told"
            for i, record in enumerate(records)
            if record["status"] == 500
        ]
        if 429 in statuses:
            limit = records[statuses.index(429)]["limit"]
            self.answer(429, connect_error("resource_exhausted", limit))
        elif 400 in statuses:
            self.answer(400, connect_error("invalid_argument", "outside of ingestion window"))
        elif failed:
            self.answer(500, connect_error("unknown", "; ".join(failed)))
        elif self.path == OTLP and "rejected" in rules:
            import otlp_decoder

            self.answer(200, otlp_decoder.response(rules["rejected"], "as told"))
        else:
            self.answer(200, b"")

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        server, rules = self.server, self.server.rules()
        if len(body) < size or "delay" in rules:
            server.append("requests.jsonl", ['{"status": 0}'])
            time.sleep(rules.get("delay", 0))
            self.close_connection = True
            return
        try:
            records = self.read_records(body)
        except Exception as error:
            server.append("violations", [repr(error)])
            self.answer(400, connect_error("invalid_argument", repr(error)))
            return
        with server.lock:
            server.under_way += 1
            status = self.status_of_all(records[0], size, rules)
            server.store(records, status, rules)
            server.most_under_way = max(server.most_under_way, server.under_way)
            server.lock.notify_all()
            if server.requests > 1:
                server.lock.wait_for(lambda: server.most_under_way >= rules.get("together", 0))
        try:
            if status == 200:
                self.answer_each(records, rules)
            else:
                self.answer(status, connect_error("unknown", "as told"), rules.get("retry_after"))
        finally:
            with server.lock:
                server.under_way -= 1
                server.lock.notify_all()

    def answer(self, status: int, body: bytes, retry_after: Any = None) -> None:
        self.send_response(status)
        kind = self.headers["Content-Type"] if status == 200 else "application/json"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """requests.jsonl is the log."""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--tls", nargs=2)
    parser.add_argument("--client-ca")
    options = parser.parse_args()
    server = Receiver((options.host, options.port), Handler)
    server.folder = options.folder
    server.folder.mkdir(parents=True, exist_ok=True)
    server.profiles = len(list(server.folder.glob("*.pb.gz")))
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*options.tls)
        if options.client_ca:
            context.load_verify_locations(options.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(server.socket, server_side=True)
    (server.folder / "requests.jsonl").touch()
    (server.folder / "port").write_text(f"{server.server_port}\n")
    signal.signal(signal.SIGTERM, lambda *_: server.stop())
    server.serve_forever()


main()
