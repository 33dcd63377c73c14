package work_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

type args = map[string]any

// player lets a test play the model, one reply after another.
type player struct {
	tb    testing.TB
	turns chan turn
	turn  *turn // the request that awaits a reply, if it has come
	// meanwhile is called while the next request is awaited.
	meanwhile func()
}

type turn struct {
	scripted.Request
	reply chan scripted.Reply
}

func newPlayer(tb testing.TB) *player {
	return &player{tb: tb, turns: make(chan turn), meanwhile: func() {}}
}

// script is the player's side of a scripted server.
func (p *player) script(r scripted.Request) scripted.Reply {
	t := turn{r, make(chan scripted.Reply, 1)}
	for {
		select {
		case p.turns <- t:
		case reply := <-t.reply:
			return reply
		case <-r.Context.Done():
			return scripted.Reply{}
		}
	}
}

// hear returns the request that awaits a reply.
func (p *player) hear() scripted.Request {
	p.tb.Helper()
	testenv.Eventually(p.tb, "a request to the model", func() bool {
		if p.turn == nil {
			p.meanwhile()
			select {
			case t := <-p.turns:
				p.turn = &t
			default:
			}
		}
		return p.turn != nil
	})
	return p.turn.Request
}

func (p *player) send(reply scripted.Reply) {
	p.tb.Helper()
	p.hear()
	p.turn.reply <- reply
	p.turn = nil
}

// say replies in words alone.
func (p *player) say(text string) {
	p.tb.Helper()
	p.send(scripted.Text(text))
}

// do replies with calls, and returns their results.
func (p *player) do(reply scripted.Reply) []string {
	p.tb.Helper()
	p.send(reply)
	var results []string
	for _, m := range slices.Backward(p.hear().Messages) {
		if m.Role == model.Assistant {
			break
		}
		if m.Role == model.ToolResult {
			results = slices.Insert(results, 0, m.Text)
		}
	}
	if len(results) != len(reply.Calls) {
		p.tb.Fatalf("%d calls got these results: %q", len(reply.Calls), results)
	}
	return results
}

// call replies with one call, and returns its result.
func (p *player) call(tool string, a args) string {
	p.tb.Helper()
	return p.do(scripted.Call(tool, a))[0]
}

func (p *player) shell(line string) string {
	p.tb.Helper()
	return p.call("execute_command", args{"command": line})
}

// spot returns the groups of a pattern's first match in what the model was told.
func (p *player) spot(pattern, told string) []string {
	p.tb.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(told)
	if match == nil {
		p.tb.Fatalf("the model looked for %s, and was told:\n%s", pattern, told)
	}
	return match[1:]
}

// filesWith searches the project, and returns the files that match.
func (p *player) filesWith(pattern string) (files []string) {
	p.tb.Helper()
	for line := range strings.Lines(p.call("search_regex", args{"pattern": pattern, "output": "files"})) {
		if words := strings.Fields(line); len(words) == 1 {
			files = append(files, words[0])
		}
	}
	return files
}

// wantSilence ends the test if the model, which has finished, is asked for more.
func (p *player) wantSilence() {
	p.tb.Helper()
	select {
	case t := <-p.turns:
		p.tb.Fatalf("the model had finished, and was told:\n%s", t.Last().Text)
	default:
	}
}
