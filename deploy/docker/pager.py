"""The Compose stack's stand-in for a pager: prints each alert that is posted to HOST PORT."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Pager(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        for alert in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]:
            name, summary = alert["labels"]["alertname"], alert["annotations"].get("summary", "")
            print(f"{self.path.strip('/')}: {alert['status']} {name}: {summary!r}", flush=True)
        self.send_response(204)
        self.end_headers()

    def log_request(self, *_: object) -> None:
        """The alerts are the log."""


if __name__ == "__main__":
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Pager).serve_forever()
