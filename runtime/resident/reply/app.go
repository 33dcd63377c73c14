package reply

import (
	"errors"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/runtime/output"
)

// hasAppMarker reports whether a reply tries to hold an App, however badly.
func hasAppMarker(text string) bool {
	return strings.Contains(text, "[[free4chat:task-output") || strings.Contains(text, "[[/free4chat:task-output")
}

// TakeApp moves the App that ends the text, if there is one, out of it. After
// an error the text is whole, so that people can see what was meant.
func (r *Reply) TakeApp(inTask bool) (*room.Bundle, error) {
	if !hasAppMarker(r.Text) {
		return nil, nil
	}
	text, rest, opened := strings.Cut(r.Text, output.Open)
	document, closed := strings.CutSuffix(rest, output.Close)
	text = strings.TrimSpace(text)
	_, last := cutLastLine(text)
	switch {
	case !inTask:
		return nil, errors.New("only a Task can have one")
	case !opened || !closed || hasAppMarker(text) || hasAppMarker(document):
		return nil, errors.New("a reply must end with exactly one block, between the exact markers")
	case last == leaveLine || parseTargets(last) != nil:
		return nil, errors.New("it cannot be combined with a control line")
	}
	bundle, err := output.FromHTML(strings.TrimSpace(document))
	if err != nil {
		return nil, err
	}
	r.Text = text
	return &bundle, nil
}
