package strict

import "free4chat-agent/harness/model/scripted"

// lookBack is how many blocks Claude searches from each mark.
const lookBack = 20

// cache holds a digest of each prompt prefix that was written. Nothing expires.
type cache map[string]bool

// serve reads and writes the cache as the provider does.
func (c cache) serve(r request) scripted.Usage {
	// By default every prefix is kept, and the longest that matches is read.
	least, paid := 64, false
	writes := func(int) bool { return true }
	reads := writes
	switch {
	case r.is("claude"), r.Model == "openrouter/auto":
		least, paid = 512, true
		writes = func(i int) bool { return r.blocks[i].marked }
		reads = func(i int) bool {
			for j := i; j < min(i+lookBack, len(r.blocks)); j++ {
				if writes(j) {
					return true
				}
			}
			return false
		}
	case r.is("gpt-5.6"), r.is("gpt-6"): // a match must end where an earlier request did
		least, paid = 1024, true
		writes = func(i int) bool { return i == len(r.blocks)-1 }
	case r.is("gpt"):
		least = 1024
	case r.is("gemini"):
		least = 4096
	}

	var u scripted.Usage
	written := 0
	prefix := digest(r.Model, r.body["prompt_cache_key"])
	for i, b := range r.blocks {
		prefix, u.Input = digest(prefix, b.role, b.value), u.Input+b.tokens
		if c[prefix] && reads(i) {
			u.Cached = u.Input
		}
		if writes(i) && u.Input >= least {
			c[prefix], written = true, u.Input
		}
	}
	if paid {
		u.Written = max(0, written-u.Cached)
	}
	return u
}
