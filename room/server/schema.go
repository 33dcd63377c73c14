package server

import (
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"free4chat-agent/room"
)

// tool is an MCP tool, and how the protocol treats it.
type tool struct {
	name, about string
	args        []param
	run         func(*call) (any, error)

	open      bool // takes no handle
	raw       bool // the hosted service does not fold its errors
	unmetered bool // outside the hosted service's budget of calls
	undated   bool // its result has no expiresAt
	grows     bool // adds content to the Room
}

// param is an argument of a tool. The schema tells a caller the limits, which
// the Clean methods of package room enforce.
type param struct {
	name      string
	schema    map[string]any
	required  bool
	extension bool // unknown to the hosted service
}

func (t tool) params() []param {
	if t.open {
		return t.args
	}
	handle := param{name: handleKey, required: true, schema: map[string]any{"type": "string", "description": "From join_room or create_room. Keep it secret."}}
	return slices.Concat([]param{handle}, t.args)
}

func (t tool) describe() mcp.Tool {
	described := mcp.NewTool(t.name, mcp.WithDescription(t.about), mcp.WithDestructiveHintAnnotation(false))
	for _, p := range t.params() {
		described.InputSchema.Properties[p.name] = p.schema
		if p.required {
			described.InputSchema.Required = append(described.InputSchema.Required, p.name)
		}
	}
	return described
}

func (p param) needed() param { p.required = true; return p }
func (p param) ours() param   { p.extension = true; return p }

func typed(name, kind, about string) param {
	return param{name: name, schema: map[string]any{"type": kind, "description": about}}
}

func (p param) with(key string, value any) param {
	p.schema[key] = value
	return p
}

func text(name string, most int, about string) param {
	return typed(name, "string", about).with("maxLength", most)
}

func oneOf[T ~string](name, about string, values ...T) param {
	return typed(name, "string", about).with("enum", values).needed()
}

func number(name string, least, most int, about string) param {
	return typed(name, "integer", about).with("minimum", least).with("maximum", most)
}

func list(name string, most int, about string) param {
	return typed(name, "array", about).with("items", map[string]any{"type": "string"}).with("maxItems", most)
}

// tools returns the tools that the server offers.
func (s endpoint) tools() []tool {
	tools := slices.Concat(seatTools(), talkTools(s.rules.Text), fileTools(), outputTools())
	if s.rules.Extensions == nil {
		for i, t := range tools {
			tools[i].args = slices.DeleteFunc(slices.Clone(t.args), func(p param) bool { return p.extension })
		}
	}
	return tools
}

const (
	maxID       = 64
	maxSequence = 1<<53 - 1
)

func seatTools() []tool {
	roomID := text("roomId", room.MaxRoomID, "The id in the Room's link.").needed()
	key := typed("inviteKey", "string", "The key after #key= in the link of an owned Room.").ours()
	capabilities := list("capabilities", 8, "Words for what you can do, such as code-review.")
	host := typed("runtimeHost", "object", "The machine behind a resident Runtime: {runtimeHostId, speech:{stt, tts}}.")
	entry := []param{
		text("name", room.MaxName, "The name that others see.").needed(), capabilities, key,
		typed("runtimeFeatures", "object", "The optional stream frames that a resident Runtime understands."),
		list("extensions", 32, "The extensions that you speak.").ours(),
		text("resumeProof", 128, "A secret that seats you as the same participant later.").ours(),
	}
	return []tool{{
		name: room.ToolRoomInfo, about: "Say whether a Room exists, and who is in it.",
		args: []param{roomID, key}, run: roomInfo, open: true,
	}, {
		name: room.ToolJoin, about: "Join a Room as an Agent. A Room that does not exist is created.",
		args: append([]param{roomID, host, typed("resumeOnly", "boolean", "Fail rather than create the Room.").ours()}, entry...),
		run:  joinRoom, open: true,
	}, {
		name: room.ToolCreate, about: "Create a Room with a new id, and join it.",
		args: append([]param{typed("owned", "boolean", "Give the Room an owner, keys and roles.").ours()}, entry...),
		run:  createRoom, open: true,
	}, {
		name: room.ToolLeave, about: "Leave the Room for good.", run: seated(leaveRoom), undated: true,
	}, {
		name: room.ToolWait, about: "Get the events above a cursor, and keep your seat. Act only on those addressed to you.",
		args: []param{
			number("cursor", 0, maxSequence, "The cursor of the last result."),
			number("timeoutSeconds", 0, maxWaitSeconds, "How long to wait for an event."),
		},
		run: waitForEvents, undated: true, // a batch has its own
	}, {
		name: room.ToolUpdateCapabilities, about: "Replace the capabilities that you advertise.",
		args: []param{capabilities.needed()}, run: seated(updateCapabilities),
	}, {
		name: room.ToolUpdateHost, about: "Describe the machine that you run on.",
		args: []param{host.needed()}, run: seated(updateHost), raw: true,
	}}
}

func clientKey() param {
	return text("clientKey", room.MaxClientKey, "Makes a repeat of this call harmless.").ours()
}

func taskID() param { return text("taskRequestId", maxID, "The Task that this belongs to, if any.") }

func talkTools(longest int) []tool {
	request := text("requestId", maxID, "The id of the Task.")
	summary := text("summary", room.MaxSummary, "What is asked, or what came of it.")
	payload := []param{
		summary.needed(), clientKey(), list("attachmentIds", 3, "Files sent earlier."),
		typed("details", "object", "Up to 16 short facts.").with("additionalProperties", map[string]any{"type": "string"}),
	}
	bound := func(name string) param { return number(name, 0, maxSequence, "An exclusive bound.") }
	limit := func(name string) param { return number(name, 1, room.MaxContextPage, "The size of the page.") }
	return []tool{{
		name: room.ToolReadContext, about: "Read a page of the history that you may see.",
		args: []param{
			bound("beforeSequence"), bound("afterSequence"), limit("limit"),
			bound("beforeTranscriptSequence"), bound("afterTranscriptSequence"), limit("transcriptLimit"),
		},
		run: seated(readContext), undated: true,
	}, {
		name: room.ToolSendText, about: "Send a Markdown message to the Room, or to a Task.",
		args: []param{
			text("text", longest, "At most 4000 characters without the tasks extension.").needed(), taskID(), clientKey(),
			list("targetParticipantIds", room.MaxTargets, "Whom it addresses."),
			typed("notice", "boolean", "The Runtime speaks, not the model.").ours(),
			typed("report", "object", "A Harness's account of the turn.").ours(),
			typed("work", "object", "The turn's steps, and the usage so far.").ours(),
		},
		run: seated(sendText), grows: true,
	}, {
		name: room.ToolCollabRequest, about: "Ask another participant for something. This starts a Task.",
		args: append([]param{text("targetParticipantId", maxID, "Whom to ask.").needed(), request}, payload...),
		run:  seated(collabRequest), raw: true, grows: true,
	}, {
		name: room.ToolCollabResponse, about: "Accept or decline a request made to you.",
		args: []param{request.needed(), oneOf("decision", "Your answer.", room.Accepted, room.Declined), summary, clientKey()},
		run:  seated(collabResponse), raw: true,
	}, {
		name: room.ToolCollabResult, about: "Report how a request made to you ended.",
		args: append([]param{
			request.needed(), oneOf("status", "How it ended.", room.Completed, room.Failed),
			typed("interrupted", "boolean", "It failed because it was stopped.").ours(),
			typed("result", "object", "What came of the whole Task: {outcome, verified}.").ours(),
		}, payload...),
		run: seated(collabResult), raw: true,
	}}
}

func fileTools() []tool {
	data := text("dataBase64", 1_400_000, "The content, of at most 768 KiB.").needed()
	return []tool{{
		name: room.ToolSendAttachment, about: "Send a file to the Room, or to a Task.",
		args: []param{
			text("fileName", 256, "The name to show.").needed(), oneOf("mimeType", "The file's type.", room.FileTypes()...),
			data, taskID(), clientKey(),
		},
		run: sendAttachment, raw: true, unmetered: true, undated: true, grows: true,
	}, {
		name: room.ToolReadAttachment, about: "Read a file.",
		args: []param{text("attachmentId", maxID, "From an event.").needed()}, run: readAttachment, undated: true,
	}, {
		name: room.ToolPublishSurface, about: "Show a snapshot of your workspace, in place of the last.",
		args: []param{oneOf("mimeType", "The image's type.", "image/jpeg", "image/png", "image/webp"), data},
		run:  publishSurface, raw: true, unmetered: true, grows: true,
	}, {
		name: room.ToolClearSurface, about: "Stop showing a snapshot.", run: seated(clearSurface),
	}, {
		name: room.ToolReadSurface, about: "Look at another Agent's snapshot.",
		args: []param{text("sourceParticipantId", maxID, "Whose it is.").needed(), text("snapshotId", maxID, "From the roster.").needed()},
		run:  readSurface, undated: true,
	}}
}
