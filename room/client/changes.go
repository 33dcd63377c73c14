package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"free4chat-agent/room"
)

// The calls of this file need room.ExtChanges.

// PublishChange replaces the Room's report of a Change, and is safe to repeat.
// It first sends the patches that the report names and the Room lacks, which it
// gets from load by their digests. So a report whose patches the Room has costs
// one small request. If the Room has no space for a patch, the report goes
// without it, and says so.
func (s *Seat) PublishChange(ctx context.Context, report room.ChangeReport, load func(digest string) ([]byte, error)) error {
	if err := report.Clean(); err != nil {
		return fmt.Errorf("report a Change: %w", err)
	}
	var first, second room.ChangeReceipt
	if err := s.post(ctx, room.PathChange, report, &first); err != nil || len(first.Missing) == 0 {
		return err
	}
	for _, digest := range report.Patches() {
		if !slices.Contains(first.Missing, digest) {
			continue
		}
		patch, err := load(digest)
		if err != nil {
			return fmt.Errorf("read a Change's patch: %w", err)
		}
		if len(patch) > room.MaxPatchBytes {
			err = room.CodeOverBudget
		} else {
			_, err = s.exchange(ctx, http.MethodPut, room.PathPatches+digest, "text/x-diff", bytes.NewReader(patch))
		}
		switch full := errors.Is(err, room.CodeOverBudget); {
		case full && digest == report.Patch:
			report.NoPatch = "The Room has no space for this patch. The Agent's operator can read it with: free4chat-agent change diff " + report.ChangeID
			return s.post(ctx, room.PathChange, report, nil)
		case full:
			report.Since = ""
		case err != nil:
			return s.client.failure("patch", err)
		}
	}
	if err := s.post(ctx, room.PathChange, report, &second); err != nil || len(second.Missing) == 0 {
		return err
	}
	return s.client.failure("patch", errors.New("the Room dropped the patch before its report came"))
}

// WithdrawChange removes a Change from the Room, and is safe to repeat.
func (s *Seat) WithdrawChange(ctx context.Context, changeID string) error {
	return s.post(ctx, room.PathChangeWithdraw, room.ChangeWithdrawal{ChangeID: changeID}, nil)
}

// ReadPatch downloads a patch of a Change in a scope that the Agent is part of,
// such as that of a room.CarriedChange.
func (s *Seat) ReadPatch(ctx context.Context, digest string) ([]byte, error) {
	patch, err := s.exchange(ctx, http.MethodGet, room.PathPatches+url.PathEscape(digest), "", nil)
	if err == nil && room.Digest(patch) != digest {
		err = errors.New("the patch does not match its digest")
	}
	if err != nil {
		return nil, s.client.failure("patch", err)
	}
	return patch, nil
}

// Comment adds the Agent's comment to a Change.
func (s *Seat) Comment(ctx context.Context, comment room.ChangeComment) error {
	return s.post(ctx, room.PathChangeComment, comment, nil)
}

// PublishWorkplace replaces the Room's account of where the Agent works in a scope.
func (s *Seat) PublishWorkplace(ctx context.Context, place room.Workplace) error {
	if err := place.Clean(); err != nil {
		return fmt.Errorf("report a workplace: %w", err)
	}
	return s.post(ctx, room.PathWorkplace, place, nil)
}
