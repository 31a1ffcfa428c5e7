#!/usr/bin/env python3
"""Runs Python tests in a governed sandbox, and prints what a model would be told.

    lazaret serve --admin unix:admin.sock &
    harness.py admin.sock test_app.py app.py

An agent's loop would call `write`, `read` and `run` as its model asks, and return their text.
"""

import base64
import http.client
import json
import socket
import sys
import urllib.parse
from pathlib import Path


class Refused(Exception):
    """Lazaret did not take the call. Its message is fit for a model."""


class Sandbox:
    def __init__(self, admin_socket: str, task: str) -> None:
        self.admin_socket = admin_socket
        started = self.send("POST", "/v1/governed", json.dumps({"task": task}).encode())
        self.url = f"/v1/governed/{json.load(started)['id']}"

    def send(self, method: str, url: str, body: bytes = b"") -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("lazaret")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.admin_socket)
        connection.request(method, url, body)
        response = connection.getresponse()
        if response.status >= 400:
            raise Refused(json.load(response)["error"]["message"])
        return response

    def write(self, path: str, content: bytes) -> None:
        self.send("PUT", f"{self.url}/files?path={urllib.parse.quote(path)}", content).read()

    def read(self, path: str) -> bytes:
        return self.send("GET", f"{self.url}/files?path={urllib.parse.quote(path)}").read()

    def run(self, tool: str, command: list[str], timeout: float) -> tuple[int, str]:
        """Returns the exit status, and the output with what Lazaret has to say."""
        call = {"tool": tool, "command": command, "timeout": timeout}
        text = ""
        for line in self.send("POST", f"{self.url}/exec", json.dumps(call).encode()):
            piece = json.loads(line)
            for stream in ("stdout", "stderr"):
                binary = base64.b64decode(piece.get(f"{stream}_base64", ""))
                text += piece.get(stream, "") + binary.decode(errors="replace")
            if "exit" in piece:
                return piece["exit"], f"{text}\n[exit {piece['exit']}] {piece.get('message', '')}"
        raise Refused("the gateway ended before the command did")

    def stop(self) -> None:
        self.send("DELETE", self.url).read()


def main(admin_socket: str, *paths: str) -> int:
    sandbox = Sandbox(admin_socket, "fix-bug")
    try:
        for path in paths:
            sandbox.write(path, Path(path).read_bytes())
        status, text = sandbox.run("run-tests", ["python3", "-m", "unittest"], timeout=60)
        print(text.strip())
        return status
    finally:
        sandbox.stop()


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]) if sys.argv[2:] else __doc__)
    except (Refused, OSError) as error:
        sys.exit(f"error: {error}")
