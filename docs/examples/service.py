"""An Adapter that starts, stops and restarts one program, such as a dev server.

    free4chat-agent capability adapter register --name server --timeout 5s \\
        --exec python3 --arg service.py --arg "npm run dev"

The command is fixed here, so people in the Room choose only when it runs. Its
output goes to stderr, where `capability adapter list` shows the end of it.
"""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time

STOP_GRACE_SECONDS = 1

DESCRIPTOR = {
    "capabilityId": "service",
    "title": "Local service",
    "version": "1",
    "observe": True,
    "actions": [
        {"name": name, "title": f"{name.title()} the service", "input": {"type": "object", "properties": {}}}
        for name in ("start", "stop", "restart")
    ],
}


class Service:
    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.process: subprocess.Popen[bytes] | None = None
        self.started = 0.0
        self.starts = 0

    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def state(self) -> dict[str, object]:
        state: dict[str, object] = {"running": self.running(), "starts": self.starts}
        if state["running"]:
            state["uptimeSeconds"] = int(time.monotonic() - self.started)
        elif self.process is not None:
            state["exitCode"] = self.process.returncode
        return state

    def start(self) -> None:
        if self.running():
            return
        # It must have neither our stdin nor our stdout, which carry the protocol.
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)
        self.started = time.monotonic()
        self.starts += 1

    def stop(self) -> None:
        if self.process is None or not self.running():
            return
        os.killpg(self.process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_GRACE_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # nothing was left
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()


def answer(service: Service, method: str, action: str) -> dict[str, object]:
    if method == "list":
        return {"result": [DESCRIPTOR]}
    if method == "describe":
        return {"result": DESCRIPTOR}
    if method == "invoke":
        act = {"start": service.start, "stop": service.stop, "restart": service.restart}.get(action)
        if act is None:
            return {"error": {"code": "unsupported_action"}}
        try:
            act()
        except OSError as error:
            print(f"cannot {action}: {error}", file=sys.stderr)
            return {"error": {"code": "unavailable"}}
    return {"result": service.state()}


def main() -> None:
    if len(sys.argv) != 2 or not sys.argv[1].strip():
        sys.exit('usage: service.py "COMMAND AND ITS ARGUMENTS"')
    service = Service(shlex.split(sys.argv[1]))
    for request in map(json.loads, sys.stdin):
        response = answer(service, request["method"], request.get("action", ""))
        print(json.dumps({"protocolVersion": 1, "id": request["id"], **response}), flush=True)
    service.stop()


if __name__ == "__main__":
    main()
