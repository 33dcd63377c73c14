package resident

import (
	"fmt"
	"testing"

	"free4chat-agent/runtime/store"
	"free4chat-agent/runtime/task"
)

func TestAFullShelfForgetsItsOldestTaskWithItsChange(t *testing.T) {
	var s shelf
	s.set(store.Files("0"), []byte("[]"))
	for n := range maxShelved + 1 {
		s.put(&task.Task{ID: fmt.Sprint(n), Title: "kept"})
	}
	if oldest, next := s.take("0"), s.take("1"); oldest.Title != "" || next.Title != "kept" || s.unsaved[store.Files("0")] != nil {
		t.Errorf("the oldest is %+v, and the next %+v", oldest, next)
	}
}
