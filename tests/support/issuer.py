"""An OAuth token endpoint on loopback, for one client."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl


def unsigned_token(subject, scope, lifetime):
    parts = {"alg": "none"}, {"sub": subject, "scope": scope, "iat": time.time() - 1, "exp": time.time() + lifetime}
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class _Grants(BaseHTTPRequestHandler):
    def do_POST(self):
        issuer, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        known = self.headers["Authorization"] == issuer.authorization and form["grant_type"] == "client_credentials"
        self.send_response(200 if known else 401)
        self.end_headers()
        if known:
            issuer.issued += 1
            token = unsigned_token(issuer.client, form["scope"], issuer.lifetime)
            self.wfile.write(json.dumps({"access_token": token, "expires_in": issuer.lifetime}).encode())


class Issuer(HTTPServer):
    def __init__(self, client, secret, lifetime):
        super().__init__(("127.0.0.1", 0), _Grants)
        self.client, self.lifetime, self.issued = client, lifetime, 0
        self.authorization = "Basic " + base64.b64encode(f"{client}:{secret}".encode()).decode()
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
