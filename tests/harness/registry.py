"""A stand-in for Confluent's Schema Registry on loopback, in a thread.

It judges no schema: whether one is compatible is for the test to say, with `refuse`.
"""

import base64
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit


def _error(code, message):
    return int(str(code)[:3]), {"error_code": code, "message": message}


class StandInRegistry:
    """`login` is a username and a password to insist on, and `tls` a server's SSL context."""

    def __init__(self, login=None, tls=None):
        self.away = False  # every request gets a 503
        self.refuse = False  # a new schema is incompatible
        self.read_only = False  # registering is forbidden
        self.respond = lambda method, path: None  # may give (status, body) or (…, headers)
        self.requests = []  # (method, path)
        self._login, self._tls = login, tls
        self._lock = threading.RLock()
        self._schemas, self._subjects, self._last_id = {}, {}, 0

    def register(self, subject, schema, kind="AVRO", references=()):
        """A reference is (name, subject, version), or the API's object. Returns the id."""
        entry = _entry(schema, kind, references)
        with self._lock:
            if (schema_id := self._id_of(entry)) is None:
                schema_id = self._last_id = self._last_id + 1
                self._schemas[schema_id] = entry
            if schema_id not in self._subjects.setdefault(subject, []):
                self._subjects[subject].append(schema_id)
            return schema_id

    def versions(self, subject):
        """The text of each of the subject's schemas, oldest first."""
        return [self._schemas[one]["schema"] for one in self._subjects.get(subject, [])]

    def schema(self, schema_id):
        return self._schemas[schema_id]["schema"]

    def forget(self):
        """As a registry that has lost its data, except that no id is given out twice."""
        with self._lock:
            backup, self._schemas, self._subjects = (self._schemas, self._subjects), {}, {}
        return backup

    def restore(self, backup):
        with self._lock:
            self._schemas, self._subjects = backup

    def _id_of(self, entry):
        same = (n for n, known in self._schemas.items() if _identity(known) == _identity(entry))
        return next(same, None)

    def _answer(self, method, address, authorization, body):
        parts = urlsplit(address)
        self.requests.append((method, parts.path))
        if self.away:
            return _error(50301, "Service unavailable")
        if self._login:
            expected = base64.b64encode(":".join(self._login).encode()).decode()
            if authorization != f"Basic {expected}":
                return _error(401, "Unauthorized")
        if special := self.respond(method, parts.path):
            return special
        with self._lock:
            status, found = self._route(method, [*map(unquote, parts.path.split("/")[1:])], body)
            is_binary_wanted = parse_qs(parts.query).get("format") == ["serialized"]
            if is_binary_wanted and found.get("schemaType") == "PROTOBUF":
                found = found | {"schema": self._serialized(found)}
        return status, found

    def _route(self, method, steps, body):
        match method, *steps:
            case "GET", "schemas", "types":
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case "GET", "schemas", "ids", number:
                found = self._schemas.get(int(number))
                return (200, found) if found else _error(40403, "Schema not found")
            case "GET", "subjects":
                return 200, sorted(self._subjects)
            case "POST", "subjects", subject, "versions":
                entry = _posted(body)
                if self.read_only:
                    return _error(40301, "User is denied operation Write on Subject")
                if self.refuse and self._id_of(entry) not in self._subjects.get(subject, []):
                    return _error(
                        409, "Schema being registered is incompatible with an earlier one"
                    )
                kind, references = entry.get("schemaType", "AVRO"), entry.get("references", ())
                return 200, {"id": self.register(subject, entry["schema"], kind, references)}
            case "POST", "compatibility", "subjects", subject, *_ if subject in self._subjects:
                return 200, {"is_compatible": not self.refuse}
            case (_, "subjects", subject, *_) | (_, "compatibility", "subjects", subject, *_) if (
                subject not in self._subjects
            ):
                return _error(40401, f"Subject '{subject}' not found.")
            case "GET", "subjects", subject, "versions":
                return 200, list(range(1, len(self._subjects[subject]) + 1))
            case "GET", "subjects", subject, "versions", version:
                count = len(self._subjects[subject])
                number = count if version in ("latest", "-1") else int(version)
                if not 1 <= number <= count:
                    return _error(40402, "Version not found.")
                return 200, self._version(subject, number)
            case "POST", "subjects", subject:
                if (schema_id := self._id_of(_posted(body))) not in self._subjects[subject]:
                    return _error(40403, "Schema not found")
                return 200, self._version(subject, self._subjects[subject].index(schema_id) + 1)
        return _error(404, "HTTP 404 Not Found")

    def _version(self, subject, number):
        schema_id = self._subjects[subject][number - 1]
        return {"subject": subject, "version": number, "id": schema_id} | self._schemas[schema_id]

    def _serialized(self, entry):
        """Confluent's Python client reads Protobuf schemas only as descriptors in base64."""
        if ";" not in entry["schema"]:
            return entry["schema"]
        files, waiting = {}, [("default.proto", entry)]
        for name, one in waiting:
            files[name] = one["schema"]
            for to in one.get("references", ()):
                waiting.append((to["name"], self._version(to["subject"], to["version"])))
        return base64.b64encode(compile_proto(files).file[-1].SerializeToString()).decode()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self._server.answer = self._answer
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def compile_proto(files):
    """protoc's FileDescriptorSet of `{name: text}`. The first file comes after its imports."""
    import grpc_tools.protoc
    from confluent_kafka.schema_registry.confluent import meta_pb2
    from confluent_kafka.schema_registry.confluent.type import decimal_pb2
    from google.protobuf.descriptor_pb2 import FileDescriptorSet
    from google.type import date_pb2

    with tempfile.TemporaryDirectory() as name:
        folder, known = Path(name), FileDescriptorSet()
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        for module in (meta_pb2, decimal_pb2):
            module.DESCRIPTOR.CopyToProto(known.file.add())
        (folder / "known").write_bytes(known.SerializeToString())
        roots = (
            folder,
            Path(grpc_tools.__file__).parent / "_proto",
            Path(date_pb2.__file__).parents[2],
        )
        arguments = [f"--descriptor_set_in={folder}/known", f"-o{folder}/out", "--include_imports"]
        arguments += [*(f"-I{root}" for root in roots), next(iter(files))]
        assert grpc_tools.protoc.main(["protoc", *arguments]) == 0
        return FileDescriptorSet.FromString((folder / "out").read_bytes())


def _entry(schema, kind, references):
    entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
    if kind != "AVRO":  # as Confluent's leaves it out
        entry["schemaType"] = kind
    if references:
        keys = ("name", "subject", "version")
        entry["references"] = [
            one if isinstance(one, dict) else dict(zip(keys, one, strict=True))
            for one in references
        ]
    return entry


def _posted(body):
    given = json.loads(body)
    return _entry(given["schema"], given.get("schemaType") or "AVRO", given.get("references"))


def _identity(entry):
    try:
        return entry | {"schema": json.loads(entry["schema"])}
    except (ValueError, RecursionError):
        return entry


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, found, *headers = self.server.answer(
            self.command, self.path, self.headers.get("Authorization"), body
        )
        data = found if isinstance(found, bytes) else json.dumps(found).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.send_header("Content-Length", str(len(data)))
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
        except OSError:
            pass  # the client has given up

    do_GET = do_POST = _serve

    def log_message(self, *_):
        pass
