"""The least of an OpenID Connect provider: it logs everyone in as one user, on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

USER = "user@example.org"


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.issuer
        if url.path == "/authorize":
            query = dict(parse_qsl(url.query))
            self.server.nonce = query["nonce"]
            back = urlencode({"code": "code", "state": query["state"]})
            self.reply({}, 302, Location=f"{query['redirect_uri']}?{back}")
        elif url.path == "/keys":
            self.reply({"keys": [self.server.key.as_dict(private=False)]})
        else:
            paths = {
                "authorization_endpoint": "authorize",
                "token_endpoint": "token",
                "jwks_uri": "keys",
            }
            self.reply({"issuer": issuer} | {name: f"{issuer}/{p}" for name, p in paths.items()})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        now, server = int(time.time()), self.server
        claims = {
            "iss": server.issuer,
            "aud": "ecbm",
            "sub": "1",
            "email": USER,
            "email_verified": True,
            "nonce": server.nonce,
        }
        token = jwt.encode(
            {"alg": "RS256", "kid": "1"}, claims | {"iat": now, "exp": now + 600}, server.key
        )
        self.reply({"access_token": "token", "token_type": "Bearer", "id_token": token})


@contextmanager
def provider():
    """Yields the address of its metadata."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}"
        server.key = RSAKey.generate_key(2048, {"kid": "1"})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{server.issuer}/.well-known/openid-configuration"
        server.shutdown()
