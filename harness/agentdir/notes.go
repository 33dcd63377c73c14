package agentdir

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/agentdir/memory"
)

// Quota returns the configured bounds on notes.
func (a *Agent) Quota() memory.Quota {
	return memory.Quota{Bytes: a.Manifest.NoteBytes, Count: a.Manifest.NoteCount}
}

// systemPrompt returns the context files with the notes as they are now.
func (a *Agent) systemPrompt() (string, error) {
	notes, err := a.Memory.Notes()
	if err != nil {
		return "", fmt.Errorf("read the notes: %w", err)
	}
	sections := []string{a.Manifest.Prompt()}
	if table := "## Notes\n\n" + noteTable(notes); len(notes) > 0 {
		switch a.Manifest.NotesSection {
		case "above":
			sections = slices.Insert(sections, 0, table)
		case "below":
			sections = append(sections, table)
		}
	}
	for _, n := range notes {
		if n.Pinned {
			sections = append(sections, "## Pinned note: "+n.Key+"\n\n"+n.Content+"\n")
		}
	}
	return strings.TrimLeft(strings.Join(sections, "\n"), "\n"), nil
}

func noteTable(notes []memory.Note) string {
	var table strings.Builder
	table.WriteString("| Key | Updated | Preview |\n|---|---|---|\n")
	for _, n := range notes {
		fmt.Fprintf(&table, "| %s | %s | %s |\n", n.Key, n.Updated.UTC().Format(time.RFC3339), strings.ReplaceAll(n.Preview(), "|", `\|`))
	}
	return table.String()
}

func (a *Agent) noteTools() []tool {
	type reference struct {
		Key string `json:"key"`
	}
	about := func(name, description string, run func(key string) (string, error)) tool {
		return builtIn(name, description, func(_ context.Context, ref reference) (string, error) { return run(ref.Key) })
	}
	pin := func(pinned bool) func(string) (string, error) {
		return func(key string) (string, error) {
			_, err := a.Memory.PinNote(key, pinned)
			return "Done.", err
		}
	}
	type draft struct {
		Key     string `json:"key" help:"Small letters, digits, _ and -."`
		Content string `json:"content"`
		Pin     *bool  `json:"pin,omitempty"`
	}
	return []tool{
		builtIn("note_save", "Creates or overwrites a note, which outlasts this conversation.", func(_ context.Context, d draft) (string, error) {
			_, _, err := a.Memory.SaveNote(d.Key, d.Content, d.Pin, a.Quota())
			return "Saved.", err
		}),
		builtIn("note_list", "Lists your notes.", func(context.Context, struct{}) (string, error) {
			notes, err := a.Memory.Notes()
			return noteTable(notes), err
		}),
		about("note_show", "Returns a note.", func(key string) (string, error) {
			note, err := a.Memory.Note(key)
			return note.Content, err
		}),
		about("note_pin", "Keeps a note in your instructions.", pin(true)),
		about("note_unpin", "Takes a note out of your instructions.", pin(false)),
		about("note_delete", "Deletes a note.", func(key string) (string, error) {
			_, err := a.Memory.DeleteNote(key)
			return "Deleted.", err
		}),
	}
}
