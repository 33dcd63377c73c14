package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// exchange is one reply on its way out. Each API writes its events, which go
// nowhere unless the client streams, and ends with the whole reply, which goes
// nowhere if it does.
type exchange struct {
	Reply
	w         http.ResponseWriter
	ctx       context.Context
	stream    bool
	id, model string
	output    int
}

func (x *exchange) send(contentType, format string, args ...any) {
	if x.stream {
		x.w.Header().Set("Content-Type", contentType)
		_, _ = fmt.Fprintf(x.w, format, args...)
		_ = http.NewResponseController(x.w).Flush()
	}
}

func (x *exchange) event(name string, data object) {
	data["type"] = name
	x.send("text/event-stream", "event: %s\ndata: %s\n\n", name, mustJSON(data))
}

func (x *exchange) whole(v object) {
	if !x.stream {
		writeJSON(x.w, http.StatusOK, v)
	}
}

// reasoning returns the pieces that precede and follow the text.
func (x *exchange) reasoning() (before, after []object) {
	n := min(1, len(x.Reasoning))
	return x.Reasoning[:n], x.Reasoning[n:]
}

// ends carries out Hold and Break, and reports whether to send the ending.
func (x *exchange) ends() bool {
	if x.Hold != nil {
		select {
		case <-x.Hold:
		case <-x.ctx.Done():
		}
	}
	if x.Break {
		panic(http.ErrAbortHandler) // how a handler drops its connection
	}
	return !x.Unfinished
}

// reason picks an API's word for why the reply ended.
func (x *exchange) reason(done, calls, truncated string) string {
	switch {
	case x.Truncated:
		return truncated
	case len(x.Calls) > 0:
		return calls
	}
	return done
}

// embedded is arguments for an API that nests them as JSON. Broken ones can
// only travel as a string.
func embedded(args json.RawMessage) any {
	if json.Valid(args) {
		return args
	}
	return string(args)
}

func chatCompletions(x *exchange) {
	envelope := func(kind string, choices ...object) object {
		return object{"id": "chatcmpl-" + x.id, "object": kind, "created": 0, "model": x.model, "choices": append([]object{}, choices...)}
	}
	data := func(v object) { x.send("text/event-stream", "data: %s\n\n", mustJSON(v)) }
	delta := func(d object, finish any) {
		data(envelope("chat.completion.chunk", object{"index": 0, "delta": d, "finish_reason": finish}))
	}

	delta(object{"role": "assistant", "content": ""}, nil)
	for _, piece := range x.Reasoning {
		delta(piece, nil)
	}
	for _, text := range x.Chunks {
		delta(object{"content": text}, nil)
	}
	var calls []object
	for i, c := range x.Calls {
		start := object{"index": i, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": ""}}
		if i == 0 && x.Signature != "" {
			start["extra_content"] = object{"google": object{"thought_signature": x.Signature}}
		}
		delta(object{"tool_calls": []object{start}}, nil)
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string(c.Args)}}}}, nil)
		calls = append(calls, object{"id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": string(c.Args)}})
	}
	if !x.ends() {
		return
	}

	reason := x.reason("stop", "tool_calls", "length")
	delta(object{}, reason)
	last := envelope("chat.completion.chunk")
	last["usage"] = object{
		"prompt_tokens": x.Usage.Input, "completion_tokens": x.output, "total_tokens": x.Usage.Input + x.output,
		"prompt_tokens_details": object{"cached_tokens": x.Usage.Cached, "cache_write_tokens": x.Usage.Written},
	}
	data(last)
	x.send("text/event-stream", "data: [DONE]\n\n")

	whole := envelope("chat.completion", object{"index": 0, "finish_reason": reason, "message": object{"role": "assistant", "content": x.Text, "tool_calls": calls}})
	whole["usage"] = last["usage"]
	x.whole(whole)
}

func messages(x *exchange) {
	blocks := []object{}
	usage := object{
		"input_tokens": x.Usage.Input - x.Usage.Cached - x.Usage.Written, "output_tokens": x.output,
		"cache_read_input_tokens": x.Usage.Cached, "cache_creation_input_tokens": x.Usage.Written,
	}
	message := func(reason any) object {
		return object{"id": "msg_" + x.id, "type": "message", "role": "assistant", "model": x.model, "content": blocks, "stop_reason": reason, "stop_sequence": nil, "usage": usage}
	}
	block := func(start, whole object, deltas []object) {
		x.event("content_block_start", object{"index": len(blocks), "content_block": start})
		for _, d := range deltas {
			x.event("content_block_delta", object{"index": len(blocks), "delta": d})
		}
		x.event("content_block_stop", object{"index": len(blocks)})
		blocks = append(blocks, whole)
	}
	think := func(pieces []object) {
		for _, b := range pieces {
			block(object{"type": "thinking", "thinking": "", "signature": ""}, b,
				[]object{{"type": "thinking_delta", "thinking": b["thinking"]}, {"type": "signature_delta", "signature": b["signature"]}})
		}
	}

	before, after := x.reasoning()
	x.event("message_start", object{"message": message(nil)})
	think(before)
	if x.Text != "" {
		var deltas []object
		for _, text := range x.Chunks {
			deltas = append(deltas, object{"type": "text_delta", "text": text})
		}
		block(object{"type": "text", "text": ""}, object{"type": "text", "text": x.Text}, deltas)
	}
	think(after)
	for _, c := range x.Calls {
		use := func(input any) object { return object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": input} }
		block(use(object{}), use(embedded(c.Args)), []object{{"type": "input_json_delta", "partial_json": string(c.Args)}})
	}
	if !x.ends() {
		return
	}

	reason := x.reason("end_turn", "tool_use", "max_tokens")
	x.event("message_delta", object{"delta": object{"stop_reason": reason, "stop_sequence": nil}, "usage": usage})
	x.event("message_stop", object{})
	x.whole(message(reason))
}

func responses(x *exchange) {
	items := []object{}
	response := func(status string) object {
		return object{"id": "resp_" + x.id, "object": "response", "created_at": 0, "model": x.model, "status": status, "output": items}
	}
	item := func(stage string, v object) {
		x.event("response.output_item."+stage, object{"output_index": len(items), "item": v})
		if stage == "done" {
			items = append(items, v)
		}
	}
	think := func(pieces []object) {
		for _, v := range pieces {
			item("added", object{"type": "reasoning", "id": v["id"], "summary": []object{}})
			item("done", v)
		}
	}

	before, after := x.reasoning()
	x.event("response.created", object{"response": response("in_progress")})
	think(before)
	if x.Text != "" {
		message := func(status string, parts []object) object {
			return object{"type": "message", "id": "msg_" + x.id, "role": "assistant", "phase": x.reason("final_answer", "commentary", "commentary"), "status": status, "content": parts}
		}
		item("added", message("in_progress", []object{}))
		for _, text := range x.Chunks {
			x.event("response.output_text.delta", object{"item_id": "msg_" + x.id, "output_index": 0, "content_index": 0, "delta": text})
		}
		item("done", message("completed", []object{{"type": "output_text", "text": x.Text, "annotations": []object{}}}))
	}
	think(after)
	for _, c := range x.Calls {
		call := object{"type": "function_call", "id": "fc_" + c.ID, "call_id": c.ID, "name": c.Name, "arguments": string(c.Args), "status": "completed"}
		item("added", call)
		item("done", call)
	}
	if !x.ends() {
		return
	}

	status := x.reason("completed", "completed", "incomplete")
	whole := response(status)
	whole["usage"] = object{
		"input_tokens": x.Usage.Input, "output_tokens": x.output, "total_tokens": x.Usage.Input + x.output,
		"input_tokens_details": object{"cached_tokens": x.Usage.Cached, "cache_write_tokens": x.Usage.Written},
	}
	x.event("response."+status, object{"response": whole})
	x.whole(whole)
}

func ollamaChat(x *exchange) {
	part := func(text string, calls []object) object {
		return object{"model": x.model, "done": false, "message": object{"role": "assistant", "content": text, "tool_calls": calls}}
	}
	line := func(v object) { x.send("application/x-ndjson", "%s\n", mustJSON(v)) }

	for _, piece := range x.Reasoning {
		v := part("", nil)
		maps.Copy(v["message"].(object), piece)
		line(v)
	}
	for _, text := range x.Chunks {
		line(part(text, nil))
	}
	var calls []object
	for _, c := range x.Calls {
		calls = append(calls, object{"id": c.ID, "function": object{"name": c.Name, "arguments": embedded(c.Args)}})
	}
	line(part("", calls))
	if !x.ends() {
		return
	}

	ended := func(v object) object {
		v["done"], v["done_reason"] = true, x.reason("stop", "stop", "length")
		v["prompt_eval_count"], v["eval_count"] = x.Usage.Input, x.output
		return v
	}
	line(ended(part("", nil)))
	x.whole(ended(part(x.Text, calls)))
}
