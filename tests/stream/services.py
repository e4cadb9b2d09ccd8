"""Stand-ins for a schema registry and a token endpoint, which answer as their documentation says."""

import json
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import AbstractContextManager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


class Service(AbstractContextManager):
    """`answer` gives a status and a JSON body. While `down`, connections are dropped."""

    def __init__(self, login=None):
        self.login, self.down, self.requests = login, False, 0
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                service.requests += 1
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                if service.down:
                    return
                expected = service.login and f"Basic {b64encode(service.login.encode()).decode()}"
                known = self.headers.get("Authorization") == expected
                status, answer = service.answer(urlsplit(self.path).path, body) if known else (401, {})
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Registry(Service):
    def __init__(self):
        super().__init__()
        self.schemas, self._subjects = [], {}

    def serialiser(self, schema):
        """confluent-kafka's own, which registers the schema here over HTTP."""
        client = SchemaRegistryClient({"url": self.url})
        serialise = AvroSerializer(client, json.dumps(schema) if isinstance(schema, dict) else schema)
        return lambda value: serialise(value, SerializationContext("posts", MessageField.VALUE))

    def answer(self, path, body):
        match [unquote(part) for part in path.strip("/").split("/")]:
            case ["subjects", subject, "versions"]:
                versions = self._subjects.setdefault(subject, [])
                entry = json.loads(body) | {"id": len(self.schemas) + 1, "subject": subject}
                versions.append(entry | {"version": len(versions) + 1})
                self.schemas.append(json.loads(body))
                return 200, versions[-1]
            case ["subjects", subject, "versions", version]:
                return 200, self._subjects[subject][int(version) - 1]
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case ["schemas", "ids", number] if int(number) < 2**31:
                return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class TokenEndpoint(Service):
    seconds = 3600

    def answer(self, path, body):
        if parse_qs(body) != {"grant_type": ["client_credentials"], "scope": ["kafka"]}:
            return 400, {"error": "invalid_scope"}
        return 200, {"access_token": token(self.seconds), "token_type": "Bearer", "expires_in": self.seconds}


def token(seconds):
    """An unsigned JWT, which Kafka's default validator takes until it expires."""
    parts = [{"alg": "none"}, {"sub": "worker", "iat": time.time() - 100, "exp": time.time() + seconds}]
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
