import json, sys
LAMP = {"capabilityId": "lamp", "title": "Desk lamp", "version": "1", "observe": True, "actions": [
    {"name": "switch", "title": "Switch it on or off",
     "input": {"type": "object", "properties": {"on": "boolean"}, "required": ["on"]}}]}
state: dict[str, bool] = {"on": False}
for request in map(json.loads, sys.stdin):
    if request["method"] == "invoke":
        state["on"] = request["args"]["on"]  # drive the real lamp here
    result = {"list": [LAMP], "describe": LAMP}.get(request["method"], state)
    print(json.dumps({"protocolVersion": 1, "id": request["id"], "result": result}), flush=True)
