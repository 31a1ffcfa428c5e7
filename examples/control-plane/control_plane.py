#!/usr/bin/env python3
"""Runs customers' jobs through a fleet of Lazaret gateways, by the admin API alone.

    control_plane.py run CUSTOMER OWNER/REPO JOB COMMAND...
    control_plane.py list | suspend | resume CUSTOMER

LAZARET_ADMIN_URLS lists the replicas' admin APIs, with commas between. LAZARET_ADMIN_TOKEN is the
scheduler's token, and LAZARET_PROXY_URL the proxy as jobs reach it.
"""

import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

ATTEMPTS = 60
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def send(method: str, path: str, body: object = None, key: str | None = None) -> bytes:
    """Tries one replica after the other. Every call that is made here can be repeated."""
    headers = {"Authorization": f"Bearer {os.environ['LAZARET_ADMIN_TOKEN']}"}
    headers |= {"Idempotency-Key": key} if key else {}
    data = None if body is None else json.dumps(body).encode()
    replicas = itertools.cycle(os.environ["LAZARET_ADMIN_URLS"].split(","))
    failure = ""
    for replica in itertools.islice(replicas, ATTEMPTS):
        request = urllib.request.Request(f"{replica}/v1/{path}", data, headers, method=method)
        try:
            with OPENER.open(request, timeout=10) as response:
                answer: bytes = response.read()
            # A change that only one replica has would be lost with that replica.
            if method == "GET" or json.loads(answer)["shared"] is not False:
                return answer
            failure = "Valkey does not have the change"
        except urllib.error.HTTPError as error:
            failure = error.read().decode().strip()
            if method == "DELETE" and error.code == 404:
                return b"null"  # It has ended by itself.
            if error.code < 500:
                break
        except (OSError, http.client.HTTPException) as error:
            failure = str(error)
        time.sleep(0.5)
    sys.exit(f"{method} {path}: {failure}")


def call(method: str, path: str, body: object = None, key: str | None = None) -> Any:
    return json.loads(send(method, path, body, key))


def run(customer: str, repo: str, job: str, command: list[str]) -> int:
    with tempfile.NamedTemporaryFile(suffix=".pem") as bundle:
        bundle.write(send("GET", "ca"))
        bundle.flush()
        wish = {
            "task": "fix",
            "params": {"customer": customer, "repo": repo},
            "labels": {"job": job},
            "ttl": "2h",
            "proxy": os.environ["LAZARET_PROXY_URL"],
            "ca_path": bundle.name,
        }
        sandbox = call("POST", "sandboxes", wish, key=f"{customer}/{job}")
        try:
            if sandbox["revoked"]:
                sys.exit(f"{customer} is suspended")
            # In production this starts a container or a VM whose only way out is the proxy.
            environment = {"PATH": os.environ["PATH"], **sandbox["env"]}
            return subprocess.run(command, env=environment, check=False).returncode
        finally:
            call("DELETE", f"sandboxes/{sandbox['id']}")


def show(customer: str) -> None:
    query = urllib.parse.urlencode({"param": f"customer={customer}"})
    for sandbox in call("GET", f"sandboxes?{query}")["sandboxes"]:
        state = "revoked" if sandbox["revoked"] else f"{sandbox['requests']} requests"
        print(sandbox["id"], f"job {sandbox['labels'].get('job')}:", state)


def suspend(customer: str) -> None:
    made = call("POST", "revocations", {"params": {"customer": customer}, "why": "suspended"})
    print(f"{made['sandboxes']} running jobs were cut off")


def resume(customer: str) -> None:
    found, query = [], ""
    while page := call("GET", f"revocations{query}")["revocations"]:
        found += [it for it in page if it.get("params") == {"customer": customer} and not it["labels"]]
        query = f"?after={page[-1]['id']}"
    if not found:
        sys.exit(f"{customer} has no suspension that this token can lift")
    for revocation in found:
        call("DELETE", f"revocations/{revocation['id']}")


def main() -> int:
    match sys.argv[1:]:
        case ["run", customer, repo, job, *command] if command:
            return run(customer, repo, job, command)
        case ["list", customer]:
            show(customer)
        case ["suspend", customer]:
            suspend(customer)
        case ["resume", customer]:
            resume(customer)
        case _:
            sys.exit(__doc__)
    return 0


if __name__ == "__main__":
    sys.exit(main())
