package resident

import (
	"context"
	"slices"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/review/keeper"
)

// reporter words one Change for the Room, with no credential in it. Only the
// goroutine of the reviews' board uses it.
type reporter struct {
	secrets *redact.Secrets
	known   patches // so that a patch is read once for each revision
}

// patches are the digests of what the Room gets of one revision.
type patches struct{ revision, whole, since string }

// report returns a Change's report, and what reads the patches that it names.
func (r *reporter) report(ctx context.Context, place *keeper.Place, c review.Change) (room.ChangeReport, func(digest string) ([]byte, error)) {
	report := redacted(c.Report(), r.secrets)
	source, read := place.Patches(c, r.secrets), map[string][]byte{}
	readBoth := func() error {
		whole, err := source.Whole(ctx)
		since, _ := source.Since(ctx) // without it, people read the whole
		known := patches{revision: c.Current.Digest}
		for digest, patch := range map[*string][]byte{&known.whole: whole, &known.since: since} {
			if len(patch) > 0 && len(patch) <= room.MaxPatchBytes {
				*digest = room.Digest(patch)
				read[*digest] = patch
			}
		}
		if err == nil {
			r.known = known
		}
		return err
	}
	var err error
	if r.known.revision != c.Current.Digest {
		err = readBoth()
	}
	if known := r.known; err != nil || known.whole == "" {
		report.NoPatch = "The patch could not be sent. The operator can read it with: free4chat-agent change diff " + c.ID
	} else {
		report.Patch, report.Since, report.Redacted = known.whole, known.since, known.whole != report.Digest
	}
	return report, func(digest string) (patch []byte, err error) {
		if read[digest] == nil {
			err = readBoth()
		}
		return read[digest], err
	}
}

// redacted returns a report with no secret in any of its texts.
func redacted(r room.ChangeReport, secrets *redact.Secrets) room.ChangeReport {
	r.Checks, r.Conflicts = slices.Clone(r.Checks), slices.Clone(r.Conflicts)
	texts := []*string{&r.Summary, &r.Message, &r.Note, &r.Branch, &r.Base.Branch, &r.Link}
	for i := range r.Checks {
		k := &r.Checks[i]
		k.NewFailures = slices.Clone(k.NewFailures)
		texts = append(texts, &k.Command, &k.Detail, &k.Output)
		for j := range k.NewFailures {
			texts = append(texts, &k.NewFailures[j])
		}
	}
	for i := range r.Files {
		texts = append(texts, &r.Files[i].Path, &r.Files[i].From)
	}
	for _, touch := range r.Touches {
		for i := range touch.Paths {
			texts = append(texts, &touch.Paths[i])
		}
	}
	for i := range r.Conflicts {
		texts = append(texts, &r.Conflicts[i])
	}
	for _, text := range texts {
		*text = secrets.String(*text)
	}
	return r
}
