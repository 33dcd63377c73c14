package room

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// The Clean methods trim a value in place, as a Room does, and return a
// *Refusal if it breaks a limit. Those that take Extensions first drop what
// the sender did not negotiate.

// Limits that only validation needs.
const (
	maxID           = 64
	maxCapabilities = 8
	maxCapability   = 48
	maxCollabDetail = 16
	maxCollabFiles  = 3
	maxFileName     = 256
)

// IsRequestID reports whether s can name a Task or a card.
func IsRequestID(s string) bool {
	return len(s) >= 4 && len(s) <= maxID && isAlnum(rune(s[0])) && isIDText(s)
}

func isAlnum(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

func isIDText(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune("._:-", r) })
}

// IsImage reports whether mimeType is an image type that a Room accepts.
func IsImage(mimeType string) bool {
	return mimeType == "image/png" || mimeType == "image/jpeg" || mimeType == "image/webp"
}

// FileTypes returns the types that an attachment may have.
func FileTypes() []string {
	return []string{"image/jpeg", "image/png", "image/webp", "text/plain", "text/markdown", "text/csv", "application/json", "text/yaml"}
}

// Trim trims *s, and refuses it with code unless its Length is within bounds.
func Trim(s *string, least, most int, code Code, what string) error {
	*s = strings.TrimSpace(*s)
	switch n := Length(*s); {
	case n < least:
		return code.Because("%s is missing or too short.", what)
	case n > most:
		return code.Because("%s has %d characters; the limit is %d.", what, n, most)
	}
	return nil
}

func atMost(n, most int, code Code, what string) error {
	if n > most {
		return code.Because("There are %d %s; the limit is %d.", n, what, most)
	}
	return nil
}

func cleanClientKey(key *string, x Extensions) error {
	if !x.Has(ExtClientKey) {
		*key = ""
	}
	return Trim(key, 0, MaxClientKey, CodeInvalidRequest, "clientKey")
}

// CleanName checks the name of a participant.
func CleanName(name *string) error {
	if err := Trim(name, 1, MaxName, CodeInvalidRequest, "The name"); err != nil {
		return err
	}
	if strings.ContainsFunc(*name, unicode.IsControl) {
		return CodeInvalidRequest.Because("The name holds a control character.")
	}
	return nil
}

// CleanCapabilities returns the tokens in lower case, each once.
func CleanCapabilities(tokens []string) ([]string, error) {
	if err := atMost(len(tokens), maxCapabilities, CodeInvalidRequest, "capabilities"); err != nil {
		return nil, err
	}
	var clean []string
	for _, token := range tokens {
		if err := Trim(&token, 1, maxCapability, CodeInvalidRequest, "A capability"); err != nil {
			return nil, err
		}
		token = strings.ToLower(token)
		for word := range strings.SplitSeq(strings.NewReplacer("_", ".", "-", ".").Replace(token), ".") {
			if word == "" || strings.ContainsFunc(word, func(r rune) bool { return !isAlnum(r) }) {
				return nil, Refuse("invalid_capabilities", "A capability is letters and digits, joined by single dots, dashes or underscores.")
			}
		}
		if !slices.Contains(clean, token) {
			clean = append(clean, token)
		}
	}
	return clean, nil
}

// Clean checks the host of an Agent that was granted those extensions.
func (h *RuntimeHost) Clean(granted Extensions) error {
	if len(h.ID) < 8 || len(h.ID) > maxID || !isIDText(h.ID) {
		return CodeInvalidRequest.Because("runtimeHostId must be 8 to 64 letters, digits or ._:- signs.")
	}
	return h.checkOffer(granted)
}

// Clean checks all but the RoomID, and keeps the extensions among offered.
func (a *JoinArgs) Clean(offered Extensions) (err error) {
	asked := a.Extensions
	a.Extensions = slices.DeleteFunc(slices.Clone(offered), func(e Extension) bool { return !asked.Has(e) })
	if !a.Extensions.Has(ExtResume) {
		a.ResumeProof, a.ResumeOnly = "", false
	}
	a.Owned = a.Owned && offered.Has(ExtRoles)
	if a.ResumeProof != "" {
		err = Trim(&a.ResumeProof, 32, 128, CodeInvalidRequest, "resumeProof")
	}
	if err == nil && a.RuntimeHost != nil {
		err = a.RuntimeHost.Clean(a.Extensions)
	}
	if err == nil {
		a.Capabilities, err = CleanCapabilities(a.Capabilities)
	}
	return cmp.Or(CleanName(&a.Name), err)
}

// Clean checks a message.
func (a *TextArgs) Clean(x Extensions) error {
	limit := MaxLongText
	if !x.Has(ExtTasks) {
		limit, a.Notice, a.Report = MaxText, false, nil
	}
	if !x.Has(ExtOutcomes) {
		a.Work = nil
	}
	return cmp.Or(
		a.Work.Check(),
		Trim(&a.Text, 1, limit, CodeInvalidRequest, "text"),
		Trim(&a.TaskRequestID, 0, maxID, CodeInvalidRequest, "taskRequestId"),
		atMost(len(a.TargetParticipantIDs), MaxTargets, CodeInvalidRequest, "targets"),
		atMost(a.Report.Size(), MaxReportBytes, CodeInvalidRequest, "bytes in the report"),
		cleanClientKey(&a.ClientKey, x),
	)
}

// Size returns the bytes in the strings of r, which may be nil.
func (r *Report) Size() int {
	if r == nil {
		return 0
	}
	n := len(r.Status) + len(r.Cause) + len(r.Verification.Status) + len(r.Verification.Line) + len(r.Note) + len(r.Diff) + len(r.Patch) + len(r.Trace)
	for _, f := range r.Files {
		n += max(1, len(f.Path)+len(f.Note))
	}
	for _, e := range r.Timeline {
		n += max(1, len(e.Kind)+len(e.Agent)+len(e.Text))
	}
	return n
}

// Clean checks a collab step of the given kind.
func (a *CollabArgs) Clean(kind CollabKind, x Extensions) error {
	a.Interrupted = a.Interrupted && kind == Failed && x.Has(ExtTasks)
	if kind != Completed && kind != Failed || !x.Has(ExtOutcomes) {
		a.Result = Result{}
	}
	a.RequestID = strings.TrimSpace(a.RequestID)
	least := 1
	if kind == Accepted || kind == Declined {
		least, a.Details, a.AttachmentIDs = 0, nil, nil
	}
	var badID error
	switch {
	case IsRequestID(a.RequestID):
	case kind != Requested:
		badID = Refuse("invalid_request_id", "requestId must name a Task.")
	case a.RequestID != "":
		badID = CodeInvalidRequest.Because("requestId must be 4 to 64 letters, digits or ._:- signs.")
	}
	return cmp.Or(
		Trim(&a.Summary, least, MaxSummary, CodeInvalidRequest, "summary"),
		badID,
		a.Result.Check(),
		cleanDetails(a.Details, maxCollabDetail, "too_many_details", "invalid_detail_entry"),
		atMost(len(a.AttachmentIDs), maxCollabFiles, CodeInvalidRequest, "attachments"),
		cleanClientKey(&a.ClientKey, x),
	)
}

func cleanDetails(details map[string]string, most int, tooMany, invalid Code) error {
	if err := atMost(len(details), most, tooMany, "details"); err != nil {
		return err
	}
	for key, value := range details {
		if strings.TrimSpace(key) == "" || Length(key) > MaxDetailKey || Length(value) > MaxDetailValue {
			return invalid.Because("A detail has a key of 1 to %d characters and a value of at most %d.", MaxDetailKey, MaxDetailValue)
		}
	}
	return nil
}

// Clean checks a file.
func (u *Upload) Clean(x Extensions) error {
	switch {
	case !slices.Contains(FileTypes(), u.MimeType):
		return CodeInvalidRequest.Because("A file must be one of: %s.", strings.Join(FileTypes(), ", "))
	case len(u.Data) == 0:
		return Refuse("invalid_attachment", "The file is empty.")
	case len(u.Data) > MaxAttachmentBytes:
		return Refuse("attachment_too_large", "A file may have at most %d KiB.", MaxAttachmentBytes>>10)
	}
	return cmp.Or(Trim(&u.FileName, 1, maxFileName, CodeInvalidRequest, "The file name"), cleanClientKey(&u.ClientKey, x))
}

// Check refuses an Activity that contradicts itself.
func (a *Activity) Check() error {
	switch {
	case a.ScopeID != RoomScope && !IsRequestID(TaskID(a.ScopeID)):
		return Refuse("invalid_activity_scope", `scopeId must be "room" or "task:ID".`)
	case a.State != nil && !slices.Contains([]ActivityState{Working, WaitingApproval, Queued}, *a.State):
		return Refuse("invalid_activity_state", "activity must be working, waiting_approval, queued or null.")
	case a.TurnSequence < 0 || (a.State == nil) != (a.TurnSequence == 0):
		return Refuse("invalid_activity_turn", "turnSequence must be positive, or 0 when clearing.")
	}
	return nil
}

// CodeInvalidExecution refuses any fault in an Execution.
const CodeInvalidExecution Code = "invalid_task_execution"

// Check refuses an Execution that contradicts itself.
func (e *Execution) Check() error {
	var ok bool
	switch e.Phase {
	case PhaseRunning, PhaseInterrupting:
		ok = e.CurrentTurnSequence > 0
	case PhaseQueued, PhaseRetrying:
		ok = e.CurrentTurnSequence == 0 && e.QueuedCount > 0
	case "":
		ok = e.CurrentTurnSequence == 0
	}
	if !ok || e.QueuedCount < 0 || e.QueuedCount > MaxQueuedCount ||
		!slices.Contains([]string{"", OutcomeInterrupted}, e.LastOutcome) ||
		!slices.Contains([]string{"", SessionLost, ControlUnavailable, NeedsAttention}, e.Availability) {
		return CodeInvalidExecution.Because("The phase, turn, queue length, outcome and availability do not fit together.")
	}
	return nil
}

// Clean cuts a page of sessions to its limits, and refuses one whose tokens
// or lists are unusable.
func (r *SessionResult) Clean() error {
	ok := len(r.Sessions) <= 10 && len(r.Projects) <= 24 && (r.NextPageToken == "" || IsToken(r.NextPageToken))
	for i := range r.Sessions {
		s := &r.Sessions[i]
		s.Title, s.ProjectLabel = Cut(s.Title, 256), Cut(s.ProjectLabel, 256)
		ok = ok && IsToken(s.Token) && IsToken(s.ProjectToken) && len(s.UpdatedAt) <= maxID
	}
	for i := range r.Projects {
		p := &r.Projects[i]
		p.Label = Cut(p.Label, 256)
		ok = ok && IsToken(p.Token)
	}
	if !ok || (r.Controls != nil && !r.Controls.clean()) {
		return Refuse("session_continuation_unavailable", "The Agent sent a list of sessions that cannot be used.")
	}
	r.HasMore = r.NextPageToken != ""
	return nil
}

func (c *HarnessControls) clean() bool {
	ok := len(c.Modes) <= 32 && len(c.ConfigOptions) <= 16
	entry := func(id string, name, description *string) {
		*name, *description = Cut(*name, 128), Cut(*description, 256)
		ok = ok && IsLabel(id, 128)
	}
	for i := range c.Modes {
		m := &c.Modes[i]
		entry(m.ID, &m.Name, &m.Description)
	}
	for i := range c.ConfigOptions {
		o := &c.ConfigOptions[i]
		entry(o.ID, &o.Name, &o.Description)
		o.Category, o.Type, o.CurrentValue = Cut(o.Category, 64), Cut(o.Type, 64), Cut(o.CurrentValue, 128)
		ok = ok && len(o.Options) <= 32
		for j := range o.Options {
			v := &o.Options[j]
			entry(v.Value, &v.Name, &v.Description)
		}
	}
	return ok
}

// IsToken reports whether s can stand for a session, a project or a page.
func IsToken(s string) bool { return IsLabel(s, maxID) && !strings.ContainsFunc(s, unicode.IsSpace) }

// IsLabel reports whether s has 1 to most characters, none of them a control.
func IsLabel(s string, most int) bool {
	return s != "" && Length(s) <= most && !strings.ContainsFunc(s, unicode.IsControl)
}
