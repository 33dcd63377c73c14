package response

import (
	"encoding/json"
	"strings"
)

// maxBytes is what a response may take as JSON, to fit one ACP message.
const maxBytes = 6 << 20

// Fit drops the older half of the run's records, and at last its diff, until
// the response can be sent. The status and the summaries stay.
func (r *Response) Fit() {
	for round := range 20 {
		if data, _ := json.Marshal(r); len(data) <= maxBytes {
			return
		}
		if round == 0 {
			r.Warning = strings.TrimSpace(r.Warning + " The record of this run is too large, so its older part is left out.")
		}
		r.Events, r.RunEvents, r.Timeline = newer(r.Events), newer(r.RunEvents), newer(r.Timeline)
		r.ApprovalRequests, r.ApprovalDecisions = newer(r.ApprovalRequests), newer(r.ApprovalDecisions)
		r.RunReport.Commands, r.Trace = newer(r.RunReport.Commands), strings.ToValidUTF8(r.Trace[len(r.Trace)/2:], "")
		if review := r.ChangeReview; review != nil {
			review.Files = review.Files[:min(len(review.Files), 1000)]
		}
		if round == 8 {
			r.Diff, r.Patch, r.ApprovalRequests, r.Warning = "", "", r.ApprovalRequests[:0], r.Warning+" So is its diff."
		}
	}
}

func newer[T any](list []T) []T { return list[len(list)/2:] }
