package proc

// Head is a Writer for a child's output. It keeps the start and counts the
// rest, so that the child is never held up.
type Head struct {
	Limit   int
	Kept    []byte
	Dropped int
}

func (h *Head) Write(p []byte) (int, error) {
	n := min(len(p), h.Limit-len(h.Kept))
	h.Kept, h.Dropped = append(h.Kept, p[:n]...), h.Dropped+len(p)-n
	return len(p), nil
}
