package projection

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// hostedDetails is how many of a card's details the hosted page shows.
const hostedDetails = 6

// hostedCard renders an approval for a Room without extensions. The action is
// on the card if all of it fits there, and otherwise in files that the card
// names.
func (p *approval) hostedCard() (room.PermissionRequest, []room.AttachmentArgs) {
	card := room.PermissionRequest{ToolCall: room.ToolCall{Title: p.title, Kind: p.kind, Details: p.details()}}
	for _, b := range p.buttons {
		if b.Standing {
			const mark = " (standing grant)"
			b.Name, b.Standing = room.Cut(b.Name, room.MaxOptionName-len(mark))+mark, false
		}
		card.Options = append(card.Options, b.Option)
	}
	// The page runs lines together, so a value that depends on them cannot go there.
	details := card.ToolCall.Details
	all := len(details)
	maps.DeleteFunc(details, func(_, value string) bool {
		return room.Length(value) > room.MaxDetailValue || value != plain.Line(strings.Join(strings.Fields(value), " "))
	})
	var patch strings.Builder
	var added, removed int
	notes := slices.Clone(p.review.Caveats)
	for _, f := range p.review.Files {
		patch.WriteString(f.Diff)
		added, removed = added+f.Added, removed+f.Removed
		if f.Excerpt {
			notes = append(notes, "The Harness sent only part of the file, so line numbers may differ.")
		}
	}
	if c := p.review.Command; c != nil && len(c.Inherited) > 0 {
		notes = append(notes, "Like every command, it also gets "+plain.Line(strings.Join(c.Inherited, ", "))+".")
	}
	notes = distinct(append(notes, plain.Text(p.summary), "Fingerprint "+p.review.Fingerprint+"."), "")

	var files []room.AttachmentArgs
	var pointers string
	if patch.Len() > 0 {
		files, pointers = p.attach("change", ".diff", patch.String())
		pointers = fmt.Sprintf("%s+%d -%d. %s", fileCount(p.review.Files, ", "), added, removed, pointers)
	}
	if len(details) < all || all > hostedDetails || room.Length(pointers+strings.Join(notes, " · ")) > room.MaxCardSummary {
		more, pointer := p.attach("action", ".txt", p.document(notes))
		files, pointers = append(files, more...), pointers+pointer
	}
	card.ToolCall.Summary = room.Cut(pointers+strings.Join(notes, " · "), room.MaxCardSummary)
	return card, files
}

func (p *approval) details() map[string]string {
	details := map[string]string{"input": strings.NewReplacer("\n  ", " ", "\n", " ").Replace(p.review.Input)}
	maps.Copy(details, p.targets)
	if c := p.review.Command; c != nil {
		details["command"], details["cwd"], details["env"] = c.Line, c.Cwd, plain.Shell(assignments(c.OwnEnv())...)
		if shell := c.Shell(); shell != nil {
			details["shell"] = plain.Shell(shell...)
		} else if argv := plain.Shell(c.Argv...); argv != c.Line {
			details["argv"] = argv
		}
	}
	if len(p.review.Files) == 1 {
		details["path"] = p.review.Files[0].Path
	}
	maps.DeleteFunc(details, func(_, value string) bool { return value == "" })
	return details
}

func assignments(env map[string]string) []string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// attach returns text as files, and a sentence that tells them from any others.
func (p *approval) attach(stem, extension, text string) (files []room.AttachmentArgs, pointer string) {
	text = plain.Text(text)
	var names []string
	for rest := text; rest != ""; {
		size := min(len(rest), room.MaxAttachmentBytes)
		for size < len(rest) && !utf8.RuneStart(rest[size]) {
			size--
		}
		name := stem + "-" + p.review.Fingerprint[:8]
		if size < len(text) {
			name += fmt.Sprint("-part", len(files)+1)
		}
		names = append(names, name+extension)
		files = append(files, room.AttachmentArgs{
			FileName: name + extension, MimeType: "text/plain", TaskRequestID: p.taskID,
			DataBase64: base64.StdEncoding.EncodeToString([]byte(rest[:size])),
		})
		rest = rest[size:]
	}
	sum := sha256.Sum256([]byte(text))
	return files, fmt.Sprintf("Read the attached %s first (SHA-256 %x…). ", strings.Join(names, " and "), sum[:6])
}

// document is the action, but for its diff, as one text.
func (p *approval) document(notes []string) string {
	parts := append([]string{p.title}, notes...)
	if c := p.review.Command; c != nil {
		parts = append(parts, "Command:\n"+c.Line)
		for _, section := range [][2]string{
			{"Arguments", plain.Shell(c.Argv...)}, {"Directory", c.Cwd}, {"Environment", strings.Join(assignments(c.Env), "\n")},
		} {
			if section[1] != "" && section[1] != c.Line {
				parts = append(parts, section[0]+":\n"+section[1])
			}
		}
	}
	return strings.Join(distinct(append(parts, p.review.Input), ""), "\n\n") + "\n"
}
