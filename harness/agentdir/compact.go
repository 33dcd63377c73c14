package agentdir

import (
	"context"
	"time"

	"free4chat-agent/harness/agentdir/manifest"
	"free4chat-agent/harness/agentdir/memory"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
)

// end saves the answer, and compacts the session if it has grown too long.
// Rows are replaced by a summary only once there is one.
func (r *run) end(ctx context.Context) error {
	rows := r.rows()
	old := overflow(rows, r.Manifest.Settings)
	if !r.Manifest.Summarize {
		return r.save(rows[old:])
	}
	if err := r.save(rows); err != nil || old == 0 {
		return err
	}
	summary, err := history.Summarize(ctx, r.model, outline(rows[:old]), r.window())
	if err == nil {
		row := memory.Row{Role: memory.System, Created: time.Now(), Text: history.SummaryPrefix + summary}
		err = r.save(append([]memory.Row{row}, rows[old:]...))
	}
	if err != nil && ctx.Err() == nil {
		r.warn("A session was not compacted, and will be tried again after its next turn: " + err.Error())
	}
	return nil
}

// overflow returns how many of the oldest rows must go. An answer is never
// parted from its request.
func overflow(rows []memory.Row, s manifest.Settings) int {
	messages, tokens := outline(rows), 0
	for _, m := range messages {
		tokens += len(m.Text) / 4
	}
	if len(rows) <= s.MemoryMaxMessages && (s.MemoryMaxTokens == 0 || tokens <= s.MemoryMaxTokens) {
		return 0
	}
	keep := s.MemoryMaxMessages
	if s.Summarize {
		keep /= 2
	}
	return len(rows) - len(history.Recent(messages, max(keep, 2)))
}

// outline returns one message for each row, with its tool calls as text.
func outline(rows []memory.Row) []model.Message {
	messages := make([]model.Message, len(rows))
	for i, row := range rows {
		row.Streamed = true
		messages[i] = model.Message{Role: model.Role(row.Role), Text: row.Content()}
	}
	return messages
}
