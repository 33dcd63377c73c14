package strict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/model/scripted"
)

const (
	thought       = "I should think first."
	signature     = "c2lnbmVkIHRob3VnaHQ="
	skipSignature = "skip_thought_signature_validator"
)

// think adds to a reply the reasoning that the provider would send.
func (r request) think(reply *scripted.Reply) {
	first, rest := thought[:8], thought[8:]
	detail := func(d object) object { return object{"reasoning_details": []object{d}} }
	switch {
	case reply.Reasoning != nil:
	case r.api() == "messages":
		b, _ := r.bind()
		think := func() {
			block := object{"type": "thinking", "thinking": "", "signature": b.signature()}
			reply.Reasoning = append(reply.Reasoning, block)
			b.add("assistant", block)
		}
		think()
		if said := cmp.Or(strings.Join(reply.Chunks, ""), reply.Text); strings.TrimSpace(said) != "" && len(reply.Calls) > 0 {
			b.add("assistant", object{"type": "text", "text": said})
			think()
		}
	case r.api() == "responses":
		id := "rs_" + digest(len(r.blocks))
		reply.Reasoning = []object{{"type": "reasoning", "id": id, "summary": []any{}, "encrypted_content": digest(r.Model, id)}}
	case r.is("gpt"):
	case r.provider == "gemini":
		reply.Signature = signature
	case r.provider == "ollama":
		reply.Reasoning = []object{{"thinking": first}, {"thinking": rest}}
	case r.provider != "openrouter":
		reply.Reasoning = []object{{"reasoning_content": first}, {"reasoning_content": rest}}
	case r.is("gemini"):
		reply.Reasoning = []object{
			detail(object{"type": "reasoning.text", "text": thought, "format": "google-gemini-v1"}),
			detail(object{"type": "reasoning.encrypted", "data": signature, "format": "google-gemini-v1"}),
		}
	default:
		reply.Reasoning = []object{
			detail(object{"type": "reasoning.text", "text": first}), detail(object{"type": "reasoning.text", "text": rest}),
			detail(object{"type": "reasoning.text", "signature": signature, "format": "anthropic-claude-v1"}),
		}
	}
}

// reasoning checks what came back of the reasoning that think sent.
func (r request) reasoning() string {
	switch r.api() {
	case "messages":
		_, why := r.bind()
		return why
	case "responses":
		return r.reasoningItems()
	}
	messages := r.messages()
	turn := 0 // Gemini checks only the calls since the user last spoke
	for i, m := range messages {
		if text(m, "role") == "user" {
			turn = i
		}
	}
	for i, m := range messages {
		if text(m, "role") != "assistant" {
			continue
		}
		calls := list(m, "tool_calls")
		signed := false
		for _, d := range list(m, "reasoning_details") {
			if text(d, "type") == "reasoning.text" && (text(d, "signature") != signature || text(d, "text") != thought || at(d, "format") == nil) {
				return fmt.Sprintf("messages.%d.content.0: Invalid `signature` in `thinking` block", i)
			}
			signed = signed || isSignature(text(d, "data"))
		}
		switch {
		case r.is("gemini") && i > turn && len(calls) > 0 && !signed && !isSignature(text(calls[0], "extra_content", "google", "thought_signature")):
			return "Function call is missing a thought_signature in functionCall parts."
		case (r.is("deepseek") || r.is("kimi")) && len(r.Tools) > 0 && at(m, "reasoning_content") == nil:
			return "The `reasoning_content` in the thinking mode must be passed back to the API."
		}
	}
	return ""
}

func isSignature(s string) bool { return s == signature || s == skipSignature }

// binding is what Claude ties a thinking block to: its model, all else before
// it, and the thinking block before it, unless the older ones were removed.
type binding struct{ model, prefix, previous string }

func (b *binding) signature() string { return b.model + " " + b.prefix + " " + b.previous }

func (b *binding) add(role string, block any) {
	if text(block, "type") == "thinking" {
		b.previous = digest(block)
	} else {
		b.prefix = digest(b.prefix, role, block)
	}
}

// bind checks the request's thinking blocks, and returns the next one's binding.
func (r request) bind() (b binding, why string) {
	b.model = r.Model
	for i, block := range r.blocks {
		if text(block.value, "type") == "thinking" {
			got := text(block.value, "signature")
			switch maker, _, _ := strings.Cut(got, " "); {
			case at(block.value, "thinking") == nil:
				return b, fmt.Sprintf("block %d: thinking.thinking: Field required", i)
			case maker != r.Model && slices.Contains(forms["anthropic"].models, maker):
				continue // dropped silently
			case got != b.signature() && (b.previous != "" || !strings.HasPrefix(got, b.signature())):
				return b, fmt.Sprintf("block %d: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i)
			}
		}
		b.add(block.role, block.value)
	}
	return b, ""
}

// reasoningItems wants a reply's output items back whole, or else without ids.
func (r request) reasoningItems() string {
	items := r.messages()
	for i, item := range items {
		id, follows := text(item, "id"), i > 0 && text(items[i-1], "id") != ""
		switch kind := text(item, "type"); {
		case id == "":
		case kind != "reasoning" && !follows:
			return "Item '" + id + "' of type '" + kind + "' was provided without its required 'reasoning' item."
		case kind == "message" && at(item, "phase") == nil:
			return "Item '" + id + "' has lost its phase."
		case kind != "reasoning":
		case text(item, "encrypted_content") != digest(r.Model, id):
			return "The encrypted content for item " + id + " could not be verified."
		case i+1 == len(items) || text(items[i+1], "id") == "":
			return "Item '" + id + "' of type 'reasoning' was provided without its required following item."
		}
	}
	return ""
}
