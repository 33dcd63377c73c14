package web

// block is one element of a region.
type block struct {
	key      string // names it within its region
	template string
	data     any
	// stamp, if set, is a comparable value that changes whenever the HTML
	// would. It spares rendering a message or a diff again on every update.
	stamp any
}

// change brings a page's copy of a region up to date.
type change struct {
	// The region's blocks are now its first Keep, and then those of Keys.
	Keep int      `json:"keep"`
	Keys []string `json:"keys"`
	// HTML has the blocks that are new or differ, by key.
	HTML map[string]string `json:"html"`
}

// mirror remembers what a page was sent of one region.
type mirror struct {
	keys []string
	// seen holds each block's stamp, or its HTML if it has none. It is nil
	// until the first change, which is sent even for an empty region because a
	// page that reconnects still shows the old one.
	seen map[string]any
}

// update returns the change that makes the page show blocks, or nil if it does.
func (m *mirror) update(blocks []block) (*change, error) {
	c := &change{Keys: []string{}, HTML: map[string]string{}}
	keys, seen := make([]string, len(blocks)), make(map[string]any, len(blocks))
	for i, b := range blocks {
		keys[i], seen[b.key] = b.key, b.stamp
		if b.stamp != nil && b.stamp == m.seen[b.key] {
			continue
		}
		html, err := render(b.template, b.data)
		if err != nil {
			return nil, err
		}
		if b.stamp == nil {
			seen[b.key] = html
		}
		if seen[b.key] != m.seen[b.key] {
			c.HTML[b.key] = html
		}
	}
	for c.Keep < min(len(keys), len(m.keys)) && keys[c.Keep] == m.keys[c.Keep] {
		c.Keep++
	}
	c.Keys = append(c.Keys, keys[c.Keep:]...)
	same := m.seen != nil && len(c.HTML) == 0 && len(c.Keys) == 0 && c.Keep == len(m.keys)
	m.keys, m.seen = keys, seen
	if same {
		return nil, nil
	}
	return c, nil
}
