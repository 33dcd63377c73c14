package hosted

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// shownDetails is how many of a card's details the hosted page shows.
const shownDetails = 6

// CardLimits are the bounds of a permission card.
type CardLimits struct {
	Options  int
	Lifetime time.Duration
	Context  int // lines around each change; zero for the usual three
}

// CardLimits returns the Room's. Our own page folds a diff's context away.
func (r Room) CardLimits() CardLimits {
	if r.has(room.ExtReview) {
		return CardLimits{room.MaxReviewOptions, room.MaxLongCardLifetime, 25}
	}
	return CardLimits{room.MaxCardOptions, room.MaxCardLifetime, 0}
}

// whole is a card with its Review.
type whole room.PermissionRequest

// Card returns a card as the Room can show it. In a hosted one the action is on
// the card if all of it fits there, and otherwise in files that the card names.
func (r Room) Card(full room.PermissionRequest) (room.PermissionRequest, []room.AttachmentArgs) {
	if r.has(room.ExtReview) {
		return full, nil
	}
	p, card := whole(full), full
	card.Review, card.ToolCall.Details, card.Options = nil, p.details(), slices.Clone(full.Options)
	for i, o := range card.Options {
		if o.Standing {
			const mark = " (standing grant)"
			card.Options[i].Name, card.Options[i].Standing = room.Cut(o.Name, room.MaxOptionName-len(mark))+mark, false
		}
	}
	// The page runs lines together, so a value that depends on them cannot go there.
	details := card.ToolCall.Details
	all := len(details)
	maps.DeleteFunc(details, func(_, value string) bool {
		return room.Length(value) > room.MaxDetailValue || value != plain.Line(strings.Join(strings.Fields(value), " "))
	})
	var patch strings.Builder
	var added, removed int
	notes := slices.Clone(p.Review.Caveats)
	for _, f := range p.Review.Files {
		patch.WriteString(f.Diff)
		added, removed = added+f.Added, removed+f.Removed
		if f.Excerpt {
			notes = append(notes, "The Harness sent only part of the file, so line numbers may differ.")
		}
	}
	if c := p.Review.Command; c != nil && len(c.Inherited) > 0 {
		notes = append(notes, "Like every command, it also gets "+plain.Line(strings.Join(c.Inherited, ", "))+".")
	}
	notes = plain.Distinct(append(notes, plain.Text(p.ToolCall.Summary), "Fingerprint "+p.Review.Fingerprint+"."))

	var files []room.AttachmentArgs
	var pointers string
	if patch.Len() > 0 {
		files, pointers = p.attach("change", ".diff", patch.String())
		if pointers = fmt.Sprintf("+%d -%d. %s", added, removed, pointers); len(p.Review.Files) > 1 {
			pointers = fmt.Sprint(len(p.Review.Files), " files, ", pointers)
		}
	}
	if len(details) < all || all > shownDetails || room.Length(pointers+strings.Join(notes, " · ")) > room.MaxCardSummary {
		more, pointer := p.attach("action", ".txt", p.document(notes))
		files, pointers = append(files, more...), pointers+pointer
	}
	card.ToolCall.Summary = room.Cut(pointers+strings.Join(notes, " · "), room.MaxCardSummary)
	return card, files
}

func (p whole) details() map[string]string {
	details := map[string]string{"input": strings.NewReplacer("\n  ", " ", "\n", " ").Replace(p.Review.Input)}
	maps.Copy(details, p.ToolCall.Details)
	if c := p.Review.Command; c != nil {
		details["command"], details["cwd"], details["env"] = c.Line, c.Cwd, plain.Shell(assignments(c.OwnEnv())...)
		if shell := c.Shell(); shell != nil {
			details["shell"] = plain.Shell(shell...)
		} else if argv := plain.Shell(c.Argv...); argv != c.Line {
			details["argv"] = argv
		}
	}
	if len(p.Review.Files) == 1 {
		details["path"] = p.Review.Files[0].Path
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
func (p whole) attach(stem, extension, text string) (files []room.AttachmentArgs, pointer string) {
	text = plain.Text(text)
	files = room.TextFiles(text, "text/plain", p.TaskRequestID)
	names := nameParts(files, stem+"-"+p.Review.Fingerprint[:8], extension)
	sum := sha256.Sum256([]byte(text))
	return files, fmt.Sprintf("Read the attached %s first (SHA-256 %x…). ", names, sum[:6])
}

// document is the action, but for its diff, as one text.
func (p whole) document(notes []string) string {
	parts := append([]string{p.ToolCall.Title}, notes...)
	if c := p.Review.Command; c != nil {
		parts = append(parts, "Command:\n"+c.Line)
		for _, section := range [][2]string{
			{"Arguments", plain.Shell(c.Argv...)}, {"Directory", c.Cwd}, {"Environment", strings.Join(assignments(c.Env), "\n")},
		} {
			if section[1] != "" && section[1] != c.Line {
				parts = append(parts, section[0]+":\n"+section[1])
			}
		}
	}
	return strings.Join(plain.Distinct(append(parts, p.Review.Input)), "\n\n") + "\n"
}
