package model

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// smallOutputLimit is the default output limit, in tokens, of a small local
// model, which can otherwise repeat itself without end.
const smallOutputLimit = 4096

// Attempt is one try at a request, as a [Backend] is given it. Its Spec is that
// of the model being tried. OnText and Thread are never nil.
type Attempt struct {
	Spec
	Request
	quirks

	// Brief asks for as little reasoning as the model allows.
	Brief bool

	raised  int  // an output limit above the one asked for
	actions bool // tools were offered, in whichever mode
}

// quirks is what a server's refusals have taught of its model.
type quirks struct {
	Needs Need

	asText  bool     // tools are put in JSON mode
	fold    bool     // its chat template wants roles to alternate
	dropped []string // parameters that it does not take
}

// Need names reasoning that a server wants even on a reply that has none.
type Need string

// The needs.
const (
	NeedsReasoning Need = "reasoning_content"
	NeedsSignature Need = "thought_signature"
)

// Fields returns the configured parameters, overlaid with the request's, less
// those that the model refuses. limitKey is the provider's name for the output
// limit. Nothing configured can replace the conversation itself.
func (a Attempt) Fields(limitKey string) map[string]any {
	fields := make(map[string]any)
	maps.Copy(fields, a.Params)
	s := a.Sampling
	if s.TopK != nil {
		fields["top_k"] = *s.TopK
	}
	for key, value := range map[string]*float64{
		"temperature": s.Temperature, "top_p": s.TopP,
		"frequency_penalty": s.FrequencyPenalty, "presence_penalty": s.PresencePenalty,
	} {
		if value != nil {
			fields[key] = *value
		}
	}
	for _, key := range slices.Concat(limitKeys, a.refuses(), a.dropped, []string{"model", "messages", "input", "system", "instructions", "tools", "stream"}) {
		delete(fields, key)
	}
	if limit := a.limit(); limit > 0 {
		fields[limitKey] = limit
	}
	return fields
}

// limitKeys are the names under which an output limit may be configured.
var limitKeys = []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"}

// limit returns the output limit, or 0 to leave it to the server.
func (a Attempt) limit() int {
	limit := cmp.Or(a.raised, a.Sampling.MaxTokens)
	for _, key := range limitKeys {
		if n, ok := a.Params[key].(float64); ok {
			limit = cmp.Or(limit, int(n))
		}
	}
	switch {
	case limit != 0: // a negative one is how local servers are told of none
	case a.Local && a.Profile == Small:
		limit = smallOutputLimit
	case a.Provider == "anthropic": // it requires one
		limit = cmp.Or(a.MaxOutput, 16384)
	case a.Provider == "deepseek": // its default is far below its most
		limit = a.MaxOutput
	}
	return max(0, min(limit, cmp.Or(a.MaxOutput, limit)))
}

// mend changes the attempt so that it avoids the failure, and says how. It
// returns "" if no change would help, or that change was made already.
func (a *Attempt) mend(err error) string {
	e, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
	case e.Kind == NoTools && !a.asText && a.ToolMode != NativeTools:
		a.asText = true
		return "has no native tool calling, so its tools are described in the prompt"
	case e.Kind == allThought:
		return a.makeRoom()
	case e.Kind != Refused:
	case e.mentions("alternate", "after role 'tool'") && !a.fold:
		a.fold = true
		return "wants roles to alternate, so messages in a row are joined"
	case e.wants() != "" && a.Needs == "":
		a.Needs = e.wants()
		return "wants " + string(a.Needs) + " on every reply"
	case e.mentions("signature", "encrypted content", "encrypted_content", "not persisted", "`thinking` block", "reasoning_content", "'reasoning'") && a.Thread.forgetThoughts():
		return "refused its earlier reasoning, so that is left out"
	default:
		for _, key := range slices.Sorted(maps.Keys(a.Fields(""))) {
			if e.names(key) {
				a.dropped = append(slices.Clip(a.dropped), key)
				return "does not take " + key + ", so that is left out"
			}
		}
	}
	return ""
}

// makeRoom answers a reply that was spent on thinking: first with a higher
// limit, if there can be one, and then with less thinking. A local model gets
// both at once, since each try takes it minutes.
func (a *Attempt) makeRoom() string {
	const spent = "spent its whole reply on thinking, so it is asked again with "
	if limit := a.limit(); a.raised == 0 && limit > 0 && limit != a.MaxOutput {
		a.raised, a.Brief = max(4*limit, 16384), a.Local
		return spent + "a higher output limit"
	}
	if a.Brief {
		return ""
	}
	a.Brief = true
	return spent + "less thinking"
}
