package resident

import (
	"encoding/json"
	"slices"

	"free4chat-agent/runtime/store"
	"free4chat-agent/runtime/task"
)

// maxShelved is as many Tasks as a Room keeps.
const maxShelved = 1024

// shelf is what the store holds of Tasks beside the record, so that a commit
// need not write it again: the change of each, and the old Tasks themselves.
type shelf struct {
	IDs []string `json:"ids,omitempty"` // of the old Tasks, in the order of their coming

	load    func(store.TaskPart) (json.RawMessage, error)
	unsaved map[store.TaskPart]json.RawMessage // for the next store.Change
}

// IsZero keeps an empty shelf out of the record.
func (s shelf) IsZero() bool { return len(s.IDs) == 0 }

// set has a part stored with the next commit, or with nil forgotten.
func (s *shelf) set(part store.TaskPart, data json.RawMessage) {
	if s.unsaved == nil {
		s.unsaved = map[store.TaskPart]json.RawMessage{}
	}
	s.unsaved[part] = data
}

func (s *shelf) put(t *task.Task) {
	s.trim(maxShelved - 1)
	data, _ := json.Marshal(t) // plain data
	s.IDs = append(s.IDs, t.ID)
	s.set(store.Shelved(t.ID), data)
}

// trim forgets all but the newest n Tasks.
func (s *shelf) trim(n int) {
	for ; len(s.IDs) > n; s.IDs = s.IDs[1:] {
		s.set(store.Shelved(s.IDs[0]), nil)
		s.set(store.Files(s.IDs[0]), nil)
	}
}

// take returns the Task that was put there. For any other, and for one that
// cannot be read, it returns a Task of which nothing is known.
func (s *shelf) take(id string) *task.Task {
	t := &task.Task{ID: id}
	if i := slices.Index(s.IDs, id); i >= 0 {
		data, ok := s.unsaved[store.Shelved(id)]
		if !ok {
			data, _ = s.load(store.Shelved(id))
		}
		_ = json.Unmarshal(data, t)
		s.IDs = slices.Delete(s.IDs, i, i+1)
		s.set(store.Shelved(id), nil)
	}
	return t
}
