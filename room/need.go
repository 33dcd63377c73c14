package room

// Need is what an Agent waits for from people. The inbox, a push and the
// operator's notification all go by it.
type Need string

// The needs.
const (
	NeedApproval Need = "approval"
	NeedQuestion Need = "question"
	NeedRequest  Need = "request" // a Task for one person
	NeedChange   Need = "change"
)

// For reports whether a person can settle n. askedID is whom a request was put to.
func (n Need) For(person Author, askedID string) bool {
	switch n {
	case NeedRequest:
		return person.ID == askedID
	case NeedQuestion:
		return person.Kind == Human && person.Role != Viewer
	}
	return person.CanApprove()
}
