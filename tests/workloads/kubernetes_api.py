"""A stand-in for the list and the watch of pods in the Kubernetes API, on loopback with TLS.

Usage: kubernetes_api.py FOLDER CERT KEY

It reads in FOLDER, as they change:
  events.jsonl    the history: one event of a watch on each line, whose number is its version
  token           the only one that it accepts
  rules           JSON, if there. Any change ends the open watches.
                    status, retry_after   answer so
                    oldest                older versions are gone
                    stall                 answer nothing
It writes:
  port            once it listens
  requests.jsonl  a line for each request
  sent            the version of each event that a watch has sent
"""

import json
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

FOLDER = Path(sys.argv[1])


def read_rules() -> dict[str, Any]:
    path = FOLDER / "rules"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def read_events() -> list[Any]:
    # The last piece is empty, or is still being written.
    events = [json.loads(line) for line in (FOLDER / "events.jsonl").read_text().split("\n")[:-1]]
    for number, event in enumerate(events, 1):
        event["object"].setdefault("metadata", {})["resourceVersion"] = str(number)
    return events


def status(code: int) -> dict[str, Any]:
    return {"kind": "Status", "status": "Failure", "message": f"refused with {code}", "code": code}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any) -> None:
        pass

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def send_object(self, value: object) -> None:
        data = json.dumps(value).encode() + b"\n"
        self.send_chunk(data[:37])
        self.send_chunk(data[37:])

    def send_list(self) -> None:
        events, pods = read_events(), {}
        for event in events:
            if event["type"] in ("ADDED", "MODIFIED"):
                pods[event["object"]["metadata"]["uid"]] = event["object"]
            elif event["type"] == "DELETED":
                del pods[event["object"]["metadata"]["uid"]]
        metadata = {"resourceVersion": str(len(events))}
        self.send_object({"kind": "PodList", "metadata": metadata, "items": list(pods.values())})

    def send_watch(self, version: int, rules: dict[str, Any]) -> None:
        if version < rules.get("oldest", 0):
            self.send_object({"type": "ERROR", "object": status(410)})
            return
        while True:
            events = read_events()
            if read_rules() != rules:
                return
            for event in events[version:]:
                self.send_object(event)
                with open(FOLDER / "sent", "a") as log:
                    log.write(event["object"]["metadata"]["resourceVersion"] + "\n")
            version = len(events)
            time.sleep(0.05)

    def do_GET(self) -> None:
        url, rules = urlsplit(self.path), read_rules()
        query = dict(parse_qsl(url.query))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        code = rules.get("status", 200) if token == (FOLDER / "token").read_text().strip() else 401
        with open(FOLDER / "requests.jsonl", "a") as log:
            facts = {"path": url.path, "token": token, "status": code, "time": time.monotonic()}
            log.write(json.dumps(query | facts) + "\n")
        while rules.get("stall") and read_rules() == rules:
            time.sleep(0.05)
        self.send_response(code)
        self.send_header("Transfer-Encoding", "chunked")
        if "retry_after" in rules:
            self.send_header("Retry-After", str(rules["retry_after"]))
        self.end_headers()
        if code != 200:
            self.send_object(status(code))
        elif "watch" in query:
            self.send_watch(int(query["resourceVersion"]), rules)
        else:
            self.send_list()
        self.send_chunk(b"")


class Server(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


def main() -> None:
    server = Server(("127.0.0.1", 0), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2], sys.argv[3])
    server.socket = context.wrap_socket(server.socket, server_side=True)
    (FOLDER / "port").write_text(f"{server.server_address[1]}\n")
    server.serve_forever()


main()
