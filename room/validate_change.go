package room

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
	"time"
)

// Limits that come with ExtChanges. Text and lists past theirs are cut, so that
// no Change is kept from its reviewers for being large.
const (
	MaxPatchBytes     = 32 << 20
	MaxChangeBytes    = 8 << 20 // a ChangeReport as JSON
	MaxChangeFiles    = 10_000
	MaxChecks         = 32
	MaxCheckOutput    = 16_000
	MaxChangeText     = 16_000 // a summary, a commit message or a comment
	MaxSentence       = 1000
	MaxListed         = 200       // paths, hosts or names in any other list
	MaxWaitingChanges = 256       // in one Room
	MaxThreads        = 500       // on one Change
	MaxThreadBytes    = 512 << 10 // all their comments together

	// PatchTimeout is how long a patch may take to travel.
	PatchTimeout = 5 * time.Minute
)

// IsDigest reports whether s has the form of a Digest.
func IsDigest(s string) bool {
	return len(s) == 2*sha256.Size && strings.Trim(s, "0123456789abcdef") == ""
}

// Clean refuses a report that makes no sense, cuts what is too long, and fills
// in Patch. It writes to nothing that r shares with a copy of it.
func (r *ChangeReport) Clean() error {
	if r.Patch = cmp.Or(r.Patch, r.Digest); r.NoPatch != "" {
		r.Patch, r.Since = "", ""
	}
	states := []ChangeState{ChangeChecking, ChangeOpen, ChangeConflict, ChangeApplied, ChangeCommitted, ChangeDiscarded, ChangeReverted}
	switch {
	case !IsRequestID(r.ChangeID):
		return CodeInvalidRequest.Because("changeId must be 4 to 64 letters, digits or ._:- signs.")
	case r.Revision < 1, !slices.Contains(states, r.State):
		return CodeInvalidRequest.Because("A Change needs a revision from 1, and one of the seven states.")
	case slices.ContainsFunc(append(r.Patches(), r.Digest), func(s string) bool { return !IsDigest(s) }):
		return CodeInvalidRequest.Because("A digest is a SHA-256 in lower-case hex.")
	}
	if !IsLink(r.Link) {
		r.Link = ""
	}
	r.Needed = max(1, r.Needed)
	r.FilesOmitted = max(0, r.FilesOmitted) + max(0, len(r.Files)-MaxChangeFiles)
	r.Files = cutList(r.Files, MaxChangeFiles, func(*ChangeFile) {})
	r.Conflicts = cutNames(r.Conflicts)
	r.Summary, r.Message = Cut(r.Summary, MaxChangeText), Cut(r.Message, MaxChangeText)
	cutSentences(&r.NoPatch, &r.DecidedBy, &r.Branch, &r.Link, &r.Busy, &r.Note, &r.Continues, &r.Base.Branch, &r.Base.Commit)
	r.Approvals = cutList(r.Approvals, MaxListed, func(a *ChangeApproval) { cutSentences(&a.ID, &a.Name) })
	r.Touches = cutList(r.Touches, MaxListed, func(t *Touch) {
		cutSentences(&t.Kind)
		t.Paths = cutNames(t.Paths)
	})
	// A cut here could hide a failure.
	err := atMost(len(r.Checks), MaxChecks, CodeInvalidRequest, "checks")
	r.Checks = cutList(r.Checks, MaxChecks, func(c *Check) {
		cutSentences(&c.ID, &c.Status, &c.Detail, &c.Command)
		c.NewFailures = cutNames(c.NewFailures)
		if over := len(c.Output) - MaxCheckOutput; Length(c.Output) > MaxCheckOutput {
			c.Output = "…" + strings.ToValidUTF8(c.Output[over+1:], "")
		}
	})
	return err
}

// Clean cuts what is too long, and writes to nothing that w shares with a copy of it.
func (w *Workplace) Clean() error {
	if w.ScopeID != RoomScope && !IsRequestID(TaskID(w.ScopeID)) {
		return CodeInvalidRequest.Because("scopeId must name the Room or a Task.")
	}
	w.PrivateOmitted = max(0, w.PrivateOmitted) + max(0, len(w.Private)-MaxListed)
	w.Private, w.Absent, w.Hosts = cutNames(w.Private), cutNames(w.Absent), cutNames(w.Hosts)
	cutSentences(&w.Preparing, &w.Unsandboxed, &w.Base.Branch, &w.Base.Commit)
	return nil
}

// Clean checks a comment.
func (c *ChangeComment) Clean() error {
	const invalid Code = "invalid_comment"
	if c.Line < 0 || c.Line > 0 && c.Path == "" || !slices.Contains([]string{"", "old", "new"}, c.Side) {
		return invalid.Because("A comment's line needs a path, is not negative, and is on the side old or new.")
	}
	cutSentences(&c.Path, &c.Quote)
	return cmp.Or(Trim(&c.Text, 1, MaxChangeText, invalid, "The comment"), Trim(&c.ClientKey, 0, MaxClientKey, CodeInvalidRequest, "clientKey"))
}

func cutSentences(texts ...*string) {
	for _, s := range texts {
		*s = Cut(*s, MaxSentence)
	}
}

func cutNames(names []string) []string {
	return cutList(names, MaxListed, func(s *string) { cutSentences(s) })
}

// cutList returns a copy of the start of a list, never nil, with each entry cut.
func cutList[T any](list []T, most int, cut func(*T)) []T {
	list = append([]T{}, list[:min(len(list), most)]...)
	for i := range list {
		cut(&list[i])
	}
	return list
}
