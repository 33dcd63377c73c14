"""An Adapter that misbehaves on request. Its one argument is its capability id."""

import json
import os
import subprocess
import sys
import time

ACTION = {"name": "do", "title": "Do", "input": {"type": "object", "properties": {"what": "string", "file": "string"}}}
DESCRIPTOR = {"capabilityId": sys.argv[1], "title": "Fickle", "version": "1", "observe": True, "actions": [ACTION]}
KEYS = {"list": set(), "describe": {"capabilityId"}, "observe": {"capabilityId"}, "invoke": {"capabilityId", "action", "args"}}


def line(request_id: str, **response: object) -> str:
    return json.dumps({"protocolVersion": 1, "id": request_id, **response}) + "\n"


def do(request_id: str, what: str, file: str = "") -> str:
    if what == "hang":
        time.sleep(3600)
    if what == "crash":
        sys.exit("the device is on fire")
    while what == "flood":
        sys.stdout.write("x" * 4096)
    if what == "chatter":
        sys.stderr.write("noise\n" * 200_000 + "last words\n")
    if what == "await":
        open(file + ".begun", "w").close()
        while not os.path.exists(file):
            time.sleep(0.005)
    if what == "nap":
        time.sleep(0.5)
    if what == "spawn":
        return line(request_id, result=subprocess.Popen(["sleep", "3600"], start_new_session=True).pid)
    return {
        "rubbish": "Connecting to the device...\n",
        "twice": line(request_id, result=1) * 2,
        "leak": line(request_id, result={"apiToken": "hunter2"}),
        "large": line(request_id, result="x" * 5000),
        "refuse": line(request_id, error={"code": "invalid_args"}),
        "env": line(request_id, result=sorted(os.environ)),
    }.get(what, line(request_id, result=what))


invokes = 0
for request in map(json.loads, sys.stdin):
    method = request["method"]
    if set(request) != KEYS[method] | {"protocolVersion", "id", "method"}:
        text = line(request["id"], error={"code": "invalid_request"})
    elif method == "invoke":
        invokes += 1
        text = do(request["id"], **request["args"])
    else:
        text = line(request["id"], result={"list": [DESCRIPTOR], "describe": DESCRIPTOR, "observe": invokes}[method])
    sys.stdout.write(text)
    sys.stdout.flush()
