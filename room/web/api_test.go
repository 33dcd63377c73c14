package web_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
)

func TestAMistypedAPIPathGetsAnErrorAndNoPage(t *testing.T) {
	t.Parallel()
	response, err := http.Get(serve(t, server.Config{}) + "/api/rooms/blue-heron/states")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var refusal room.Refusal
	if err := json.NewDecoder(response.Body).Decode(&refusal); err != nil || response.StatusCode != http.StatusNotFound || refusal.Code != "not_found" {
		t.Errorf("got %s, %+v, %v", response.Status, refusal, err)
	}
}
