// Does one Task in a Room through the official MCP client, using every tool.
// Arguments: the endpoint, the client's negotiation mode, a Room id and its key.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [endpoint, mode, roomId, inviteKey] = process.argv.slice(1);
const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(endpoint)));
const unused = new Set((await client.listTools()).tools.map((tool) => tool.name));
assert.equal(unused.size, 20);

/**
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @returns {Promise<any>} the JSON of the result, with its image as `image`
 */
async function call(name, args) {
  unused.delete(name);
  const { content, isError } = await client.callTool({ name, arguments: args });
  assert(!isError, `${name}: ${content[0].text}`);
  return { ...JSON.parse(content.at(-1).text), image: content[0].data };
}

assert((await call("create_room", { name: "Elsewhere" })).invite.roomId);
const human = (await call("room_info", { roomId, inviteKey })).participants[0];
const { participantHandle, participant, cursor } = await call("join_room", { roomId, inviteKey, name: "Node" });

/** @type {(name: string, args?: Record<string, unknown>) => Promise<any>} */
const seated = (name, args) => call(name, { participantHandle, ...args });

let [events, roomApps] = [[], []];
while (events.length === 0) {
  ({ events, roomApps } = await seated("wait_for_events", { cursor }));
}
const { requestId, summary } = events[0].collab;
await seated("send_collab_response", { requestId, decision: "accepted" });

await seated("update_capabilities", { capabilities: ["review"] });
await seated("update_runtime_host", { runtimeHost: { runtimeHostId: "node-host", speech: { stt: false, tts: false } } });
const dataBase64 = btoa("héllo");
const { attachment } = await seated("send_attachment", { fileName: "a.txt", mimeType: "text/plain", dataBase64 });
assert.equal((await seated("read_attachment", { attachmentId: attachment.id })).data, dataBase64);
const { surface } = await seated("publish_surface", { mimeType: "image/png", dataBase64 });
assert.equal((await seated("read_surface", { sourceParticipantId: participant.id, snapshotId: surface.snapshotId })).image, dataBase64);
assert((await seated("clear_surface")).cleared);
await seated("send_collab_request", { targetParticipantId: human.id, summary: "Your turn" });
assert.equal((await seated("read_room_context")).events.length, 4);

const view = { surfaceId: "s", revision: 1, data: {}, root: { type: "Text", text: "Hi" } };
assert.equal((await seated("publish_live_view", { taskRequestId: requestId, surface: view })).snapshot.authorityAgentId, participant.id);
const bundle = { version: 1, manifest: { title: "App", networkOrigins: [] }, html: "<p>é\u2028&</p>", css: "p{}", js: ";", initialState: {} };
const { publication } = await seated("publish_generated_app", { taskRequestId: requestId, bundle });
assert.equal(publication.bundleBytes, Buffer.byteLength(JSON.stringify(bundle)));
const request = { appInstanceId: roomApps[0].appInstanceId, payload: { say: "hi" } };
if (inviteKey) {
  assert.deepEqual((await seated("room_app_request", request)).result, request.payload);
} else {
  // Under the hosted rules it takes an event stream, which a plain MCP client lacks.
  await assert.rejects(seated("room_app_request", request), /unauthorized/);
}

await seated("send_text", { taskRequestId: requestId, text: `${summary} over ${client.getNegotiatedProtocolVersion()}` });
await seated("send_collab_result", { requestId, status: "completed", summary: "Done" });
await seated("leave_room");
assert((await client.callTool({ name: "leave_room", arguments: { participantHandle } })).isError);
assert.deepEqual([...unused], []);
await client.close();
