package hosted

import (
	"fmt"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/reply"
)

// maxPatchFiles is how many attachments a patch may take. A hosted Room keeps few.
const maxPatchFiles = 4

const applyAnyway = "apply-anyway"

// Offer is a Change as a permission card, and the files that go before it.
type Offer struct {
	Title, Summary string
	Options        []acp.PermissionOption
	Files          []room.AttachmentArgs
}

// ChangeCard returns the card for a Change that is at rest. patch is redacted.
func ChangeCard(c room.ChangeReport, extent, patch string) Offer {
	o := Offer{Title: fmt.Sprintf("Change %s, revision %d: %s", c.ChangeID, c.Revision, extent)}
	var lines []string
	if o.Files = room.TextFiles(patch, "text/plain", c.TaskRequestID); len(o.Files) == 0 || len(o.Files) > maxPatchFiles {
		o.Files, lines = nil, []string{"The patch cannot be attached. The operator can read it with: free4chat-agent change diff " + c.ChangeID}
	} else {
		lines = []string{"Read the attached " + nameParts(o.Files, fmt.Sprintf("change-%s-%d", c.ChangeID, c.Revision), ".diff") + " first."}
	}
	lines = append(lines, c.Note, checksLine(c))
	for _, touch := range c.Touches {
		lines = append(lines, "It touches "+touch.Kind+".")
	}
	if len(c.Conflicts) > 0 {
		lines = append(lines, "It conflicts with the project in "+plain.Cut(strings.Join(c.Conflicts, ", "), 200)+".")
	}
	if c.Stacked {
		lines = append(lines, "It builds on the branch "+c.Base.Branch+", which Apply does not bring along.")
	}
	if c.Pushes && c.State.Waits() {
		lines = append(lines, "Commit pushes its branch.")
	}
	if c.Needed > 1 {
		lines = append(lines, fmt.Sprintf("%d of %d people have approved.", len(c.Approvals), c.Needed))
	}
	o.Summary = strings.Join(plain.Distinct(append(lines, "Digest "+c.Digest[:16]+".")), " ")

	offer := func(when bool, id, name, kind string) {
		if when {
			o.Options = append(o.Options, acp.PermissionOption{ID: id, Name: name, Kind: kind})
		}
	}
	waits, conflict := c.State.Waits(), c.State == room.ChangeConflict
	offer(waits && !conflict && !c.Forceable, string(room.DoApply), "Apply", acp.AllowOnce)
	offer(waits && !conflict && c.Forceable, applyAnyway, "Apply anyway", acp.AllowOnce)
	offer(conflict, string(room.DoResolve), "Have the Agent resolve it", acp.AllowOnce)
	offer(waits, string(room.DoCommit), "Commit", acp.AllowOnce)
	offer(c.ChecksWait, string(room.DoCheck), "Run checks", acp.AllowOnce)
	offer(waits, string(room.DoDiscard), "Discard", acp.RejectOnce)
	offer(c.State.Allows(room.DoRevert), string(room.DoRevert), "Revert", acp.AllowOnce)
	offer(c.State.Allows(room.DoRestore), string(room.DoRestore), "Restore", acp.AllowOnce)
	return o
}

// ChangeChoice returns the decision that an option of ChangeCard stands for.
func ChangeChoice(c room.ChangeReport, option string) room.ChangeDecision {
	d := room.ChangeDecision{ChangeID: c.ChangeID, Digest: c.Digest, Action: room.ChangeAction(option)}
	if option == applyAnyway {
		d.Action, d.Force = room.DoApply, true
	}
	return d
}

func checksLine(c room.ChangeReport) string {
	var each []string
	for _, k := range c.Checks {
		status := k.Status
		if k.Status == room.CheckFailed && k.FailedBefore && len(k.NewFailures) == 0 {
			status = "failed, as it did before"
		}
		each = append(each, k.ID+" "+status)
	}
	switch {
	case len(each) == 0:
		return "The project has no check for it."
	case c.Merged:
		return "Checks, on its merge with the project: " + strings.Join(each, "; ") + "."
	}
	return "Checks: " + strings.Join(each, "; ") + "."
}

// ChangeNews says what has become of a Change that is closed, as Markdown.
func ChangeNews(c room.ChangeReport) string {
	text := fmt.Sprintf("The Change %s was %s by %s", c.ChangeID, c.State, reply.Name(c.DecidedBy))
	switch c.State {
	case room.ChangeCommitted:
		if text += ", on the branch " + reply.Code(c.Branch); c.Pushed {
			text += ", and pushed"
		}
		text += ". " + c.Link
	case room.ChangeApplied:
		text += ". Send `/review` for a card that reverts it."
	default:
		text += ". Send `/review` for a card that restores it."
	}
	if c.Note != "" {
		text += "\n\n" + reply.Code(c.Note)
	}
	return strings.TrimSpace(text)
}

// nameParts names the files that hold one text, and returns their names.
func nameParts(files []room.AttachmentArgs, stem, extension string) string {
	var names []string
	for i := range files {
		name := stem
		if len(files) > 1 {
			name += fmt.Sprint("-part", i+1)
		}
		files[i].FileName, names = name+extension, append(names, name+extension)
	}
	return strings.Join(names, " and ")
}
