"""An OpenAI-compatible server on loopback, with scripted faults and timings."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEMPLATE_TOKENS = 7
DONE = b"data: [DONE]\n\n"


def event(value):
    return f"data: {json.dumps(value)}\n\n".encode()


def delta(finish=None, **members):
    return event({"choices": [{"delta": members, "finish_reason": finish}]})


def prompt_of(body):
    return body.get("prompt") or " ".join(str(message["content"]) for message in body["messages"])


def usage(body, tokens):
    """A word is two tokens, so that a client must find that out."""
    counts = {
        "prompt_tokens": TEMPLATE_TOKENS + 2 * len(prompt_of(body).split()),
        "completion_tokens": tokens,
    }
    return event({"choices": [], "usage": counts})


def limit_of(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


def steady(body):
    yield delta(role="assistant", content="")
    for _ in range(limit_of(body)):
        yield delta(content=" tok")
    yield delta("length") + usage(body, limit_of(body)) + DONE


@dataclass
class Server:
    """`script` yields bytes to send, seconds to wait, or first of all a status."""

    script: Callable = steady
    models: tuple = ("only",)
    key: str | None = None
    refuses: tuple = ()
    url: str = ""
    bodies: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)
    in_flight: int = 0
    most_in_flight: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


def is_probe(body):
    return "input" not in body and limit_of(body) == 1


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, value):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def is_allowed(self):
        sent, key = self.headers["Authorization"], self.server.fake.key
        if key and sent != f"Bearer {key}":
            self.reply(401, {"error": {"message": f"Incorrect key: {sent}"}})
        return not key or sent == f"Bearer {key}"

    def do_GET(self):
        if self.path != "/v1/models":
            self.reply(404, {})
        elif self.is_allowed():
            self.reply(200, {"data": [{"id": name} for name in self.server.fake.models]})

    def do_POST(self):
        fake = self.server.fake
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.is_allowed():
            return
        if refused := [name for name in fake.refuses if name in body]:
            self.reply(400, {"error": {"message": f"Unrecognized argument: {refused}"}})
        elif is_probe(body):
            self.play(steady(body))
        else:
            with fake.lock:
                fake.bodies.append(body)
                fake.arrivals.append(time.monotonic())
                fake.in_flight += 1
                fake.most_in_flight = max(fake.most_in_flight, fake.in_flight)
                steps = list(fake.script(body))
            with suppress(ConnectionError):
                self.play(steps)
            with fake.lock:
                fake.in_flight -= 1

    def play(self, steps):
        steps = list(steps)
        self.send_response(steps.pop(0) if isinstance(steps[0], int) else 200)
        self.end_headers()
        for step in steps:
            if isinstance(step, float):
                time.sleep(step)
            else:
                self.wfile.write(step)


class Listener(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False


@contextmanager
def serving():
    with Listener(("127.0.0.1", 0), Handler) as listener:
        listener.fake = Server(url=f"http://127.0.0.1:{listener.server_port}")
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener.fake
        listener.shutdown()
