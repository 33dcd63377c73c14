package web

import "hash/maphash"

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
	// sent is nil until the first change, which is sent even for an empty region
	// because a page that reconnects still shows the old one.
	sent []sentBlock
}

type sentBlock struct {
	key   string
	stamp any // the block's, or a digest of its HTML if it has none
}

type digest uint64

var digestSeed = maphash.MakeSeed()

// update returns the change that makes the page show blocks, or nil if it does.
func (m *mirror) update(blocks []block) (*change, error) {
	c := &change{Keys: []string{}, HTML: map[string]string{}}
	for c.Keep < min(len(blocks), len(m.sent)) && blocks[c.Keep].key == m.sent[c.Keep].key {
		c.Keep++
	}
	moved := make(map[string]any, len(m.sent)-c.Keep)
	for _, b := range m.sent[c.Keep:] {
		moved[b.key] = b.stamp
	}
	sent := make([]sentBlock, len(blocks))
	for i, b := range blocks {
		last := moved[b.key]
		if i < c.Keep {
			last = m.sent[i].stamp
		} else {
			c.Keys = append(c.Keys, b.key)
		}
		if sent[i] = (sentBlock{b.key, b.stamp}); b.stamp != nil && b.stamp == last {
			continue
		}
		html, err := render(b.template, b.data)
		if err != nil {
			return nil, err
		}
		if b.stamp == nil {
			sent[i].stamp = digest(maphash.String(digestSeed, html))
		}
		if sent[i].stamp != last {
			c.HTML[b.key] = html
		}
	}
	same := m.sent != nil && len(c.HTML) == 0 && len(c.Keys) == 0 && c.Keep == len(m.sent)
	m.sent = sent
	if same {
		return nil, nil
	}
	return c, nil
}
