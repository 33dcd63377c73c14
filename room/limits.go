package room

import (
	"time"
	"unicode/utf16"
)

// Limits of the hosted protocol, which every Room accepts.
const (
	MaxRoomID          = 64
	MaxName            = 32
	MaxParticipants    = 32
	MaxText            = 4000
	MaxTargets         = 8
	MaxSummary         = 1200
	MaxAttachmentBytes = 768 << 10
	MaxContextPage     = 50
	MaxFrameBytes      = 2 << 20
	MaxQueuedCount     = 64

	MaxCardTitle       = 200
	MaxCardKind        = 64
	MaxCardSummary     = 1000
	MaxCardDetails     = 12
	MaxDetailKey       = 64
	MaxDetailValue     = 512
	MaxCardOptions     = 8
	MaxOptionID        = 64
	MaxOptionName      = 160
	MinCardLifetime    = time.Second
	MaxCardLifetime    = 5 * time.Minute
	MaxPendingRequests = 32

	// Lease is how long an Agent stays seated without a sign of life.
	Lease = 90 * time.Second
)

// Limits that come with the extensions.
const (
	MaxClientKey        = 128            // ExtClientKey
	MaxLongText         = 64_000         // a message (ExtTasks)
	MaxReportBytes      = 512 << 10      // the strings of a Report together (ExtTasks)
	MaxReviewBytes      = 1 << 20        // the strings of a Review together (ExtReview)
	MaxReviewFiles      = 1000           // ExtReview
	MaxReviewOptions    = 32             // options on a card (ExtReview)
	MaxLongCardLifetime = 24 * time.Hour // ExtReview, ExtQuestions
	MaxQuestionText     = 8000           // ExtQuestions
	MaxQuestionFields   = 16             // ExtQuestions
	MaxChoices          = 32             // per Field (ExtQuestions)
	MaxAnswer           = 4096           // per value (ExtQuestions)
	MaxProgressText     = 16_000         // ExtProgress
	MaxProgressLine     = 200            // a tool or plan line (ExtProgress)
	MaxPlanEntries      = 32             // ExtProgress
	MaxSteps            = 100            // of one turn (ExtOutcomes)
	MaxStepText         = 500            // ExtOutcomes
	MaxStepOutput       = 1000           // ExtOutcomes
	MaxCurrency         = 8              // ExtOutcomes
	MaxHandOverFiles    = 16             // ExtOutcomes
)

// Length returns the length of s as the protocol counts it.
func Length(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// Cut shortens s to a Length of at most limit, ending it in "…" if it had to.
func Cut(s string, limit int) string {
	if Length(s) <= limit {
		return s
	}
	for i, r := range s {
		if limit -= utf16.RuneLen(r); limit < 1 {
			return s[:i] + "…"
		}
	}
	return s
}
