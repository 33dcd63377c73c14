import json, sys
LAMP = {"capabilityId": "lamp", "title": "Desk lamp", "version": "1", "observe": True, "actions": [
    {"name": "switch", "title": "Switch it on or off",
     "input": {"type": "object", "properties": {"on": "boolean"}, "required": ["on"]}}]}
state: dict[str, bool] = {"on": False}
for request in map(json.loads, sys.stdin):
    answer: dict[str, object] = {"result": {"list": [LAMP], "describe": LAMP}.get(request["method"], state)}
    if request.get("action") == "switch":
        state["on"] = request["args"]["on"]  # drive the real lamp here
    elif request["method"] == "invoke":
        answer = {"error": {"code": "unsupported_action"}}
    print(json.dumps({"protocolVersion": 1, "id": request["id"], **answer}), flush=True)
