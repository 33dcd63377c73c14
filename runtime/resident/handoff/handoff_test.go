package handoff

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
)

var now = time.Unix(1_800_000_000, 0)

func request(sequence int64, from, task string) room.Event {
	return room.Event{Sequence: sequence, Participant: room.Author{ID: from}, Collab: &room.Collab{RequestID: task}}
}

func TestPagesListEachSessionOnceAndTokensAreOneHumans(t *testing.T) {
	var d Choices
	var listing Listing
	for n := range 23 {
		listing.Sessions = append(listing.Sessions, acp.SessionInfo{ID: fmt.Sprint(n), Title: fmt.Sprint(n), Cwd: "/src/calc"})
	}
	var entries []room.SessionEntry
	for c := (&room.SessionControl{HumanParticipantID: "ada"}); len(entries) == 0 || c.PageToken != ""; {
		query, err := d.Query(now, c)
		if err != nil {
			t.Fatal(err)
		}
		page := d.Page(now, "ada", query, listing)
		entries, c.PageToken = append(entries, page.Sessions...), page.NextPageToken
	}
	if len(entries) != 23 || entries[22].Title != "22" || entries[22].ProjectLabel != "calc" {
		t.Fatalf("entries = %+v", entries)
	}

	pick := func(at time.Time, human string) (Choice, error) {
		return d.Select(at, &room.SessionControl{HumanParticipantID: human, TaskRequestID: "t", SessionToken: entries[3].Token})
	}
	_, foreign := pick(now, "bob")
	_, late := pick(now.Add(tokenLife), "ada")
	choice, err := pick(now, "ada")
	_, again := pick(now, "ada")
	if choice.SessionID != "3" || err != nil || !errors.Is(foreign, Expired) || !errors.Is(late, Expired) || !errors.Is(again, Expired) {
		t.Errorf("own: %+v, %v; foreign: %v; late: %v; again: %v", choice, err, foreign, late, again)
	}
}

func TestLateTaskFailsRatherThanStartsElsewhere(t *testing.T) {
	var d Choices
	d.Reserve(now, "t", Choice{Cwd: "/src/calc"})
	if _, err := d.Claim(now.Add(reservationLife), request(1, "ada", "t"), nil); !errors.Is(err, Expired) {
		t.Errorf("Claim: %v", err)
	}
}

func TestArmedSessionGoesOnlyToTheIntendedHuman(t *testing.T) {
	ada, bob := room.RosterEntry{Author: room.Author{ID: "ada", Kind: room.Human}}, room.RosterEntry{Author: room.Author{ID: "bob", Kind: room.Human}}
	for _, c := range []struct {
		human    string
		sequence int64
		roster   []room.RosterEntry
		want     string
	}{
		{"", 6, []room.RosterEntry{ada}, "s"},
		{"", 5, []room.RosterEntry{ada}, ""},
		{"", 6, []room.RosterEntry{ada, bob}, ""},
		{"ada", 6, []room.RosterEntry{ada, bob}, "s"},
		{"bob", 6, []room.RosterEntry{ada}, ""},
	} {
		var d Choices
		if err := d.Arm(Choice{SessionID: "s"}, c.human, 5); err != nil {
			t.Fatal(err)
		}
		if got, _ := d.Claim(now, request(c.sequence, "ada", "t"), c.roster); got.SessionID != c.want {
			t.Errorf("%+v: got %q", c, got.SessionID)
		}
	}
}
