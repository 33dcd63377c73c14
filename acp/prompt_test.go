package acp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

func TestATurnStreamsInOrderAndKeepsThoughtsOutOfTheReply(t *testing.T) {
	_, s := start(t, scripted(t))
	var seen []string
	see := func(parts ...any) { seen = append(seen, fmt.Sprint(parts...)) }
	result := play(t, s, "think hm && plan a | b && say one && tool Look && restart two", Handler{
		Text: func(c Chunk) { see("text ", c.Text) },
		Plan: func(p []PlanEntry) { see("plan ", p) },
		Tool: func(c ToolCall) { see(c.Title, " ", c.Status) },
	})
	want := []string{"plan [{a in_progress} {b pending}]", "text one", "Look pending", "Look completed", "text \n\ntwo"}
	if !slices.Equal(seen, want) || result.Text != "one\n\ntwo" || result.ToolCalls != 1 || result.Stop != StopEndTurn {
		t.Errorf("saw %q, result %+v", seen, result)
	}
}

func TestTheGraphsStreamIsProvisional(t *testing.T) {
	c := scripted(t)
	c.Self, c.Launcher = c.Launcher.Command, Launcher{ID: ProtoID, builtIn: true}
	_, s := start(t, c)
	var last Chunk
	result := play(t, s, `say draft && restart better && result {"answer":"final"}`, Handler{Text: func(c Chunk) { last = c }})
	if last != (Chunk{Text: "better", Restart: true}) || result.Text != "final" {
		t.Errorf("last chunk %+v, reply %q", last, result.Text)
	}
}

func TestAPromptCarriesImagesAndMeta(t *testing.T) {
	_, s := start(t, scripted(t))
	result, err := s.Prompt(t.Context(), Prompt{
		Text: "look", Images: []Image{{"image/png", []byte{1}}}, Meta: object{"free4chat": object{"text": "prompt"}},
	}, Handler{})
	if err != nil || result.Text != "look\nimages=1" {
		t.Errorf("reply = %q, %v", result.Text, err)
	}
}

func TestAHugeUpdateIsDroppedAndSaidSo(t *testing.T) {
	_, s := start(t, scripted(t))
	result := play(t, s, "huge 12 && say after", Handler{})
	if result.Text != "after" || len(result.Dropped) != 1 || !strings.Contains(result.Dropped[0], "12.0 MiB") {
		t.Errorf("reply %.20q, dropped %q", result.Text, result.Dropped)
	}
	result = play(t, s, "huge 3 && huge 3 && say after", Handler{})
	if len(result.Text) != maxReply || len(result.Dropped) != 1 {
		t.Errorf("a reply of %d bytes, dropped %q", len(result.Text), result.Dropped)
	}
}

type repeated byte

func (r repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

func TestAHugeLineTakesBoundedMemoryAndKeepsItsAddress(t *testing.T) {
	const size = 10 * maxLine
	input := io.MultiReader(
		strings.NewReader(`{"params":{"update":{"content":[{"a":"\"}]\\"}],"title":"`), io.LimitReader(repeated('x'), size),
		strings.NewReader(`","toolCallId":"c"},"sessionId":"s"},"id":7}`+"\nnext\n"))
	r := bufio.NewReaderSize(input, 64<<10)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	line, oversize, _ := readLine(r)
	runtime.ReadMemStats(&after)
	const want = `{"params":{"update":{"content":[],"title":"","toolCallId":"c"},"sessionId":"s"},"id":7}` + "\n"
	if string(line) != want || oversize < size {
		t.Errorf("outline = %.200s of %d bytes", line, oversize)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size*3/4 {
		t.Errorf("reading allocated %d MiB", allocated>>20)
	}
	if line, _, _ := readLine(r); string(line) != "next\n" {
		t.Errorf("the next line is %q", line)
	}
}

func TestAHugeRequestIsRefusedAndTheTurnGoesOn(t *testing.T) {
	_, s := start(t, scripted(t))
	if err := os.WriteFile(filepath.Join(s.Cwd, "big"), []byte(strings.Repeat("x", maxLine)), 0o600); err != nil {
		t.Fatal(err)
	}
	result := play(t, s, "edit big small", Handler{Permission: choose(AllowOnce)})
	if result.Text != "cancelled big" || len(result.Dropped) == 0 {
		t.Errorf("reply %q, dropped %q", result.Text, result.Dropped)
	}
}

func TestABurstOfChunksArrivesWhole(t *testing.T) {
	_, s := start(t, scripted(t))
	words := strings.Fields(play(t, s, "chunks 5000", Handler{}).Text)
	if len(words) != 5000 {
		t.Fatalf("%d chunks arrived", len(words))
	}
	for i, word := range words {
		if word != fmt.Sprint(i+1) {
			t.Fatalf("chunk %d is %q", i+1, word)
		}
	}
}

func TestAStalledHandlerHoldsBackAFlood(t *testing.T) {
	_, s := start(t, scripted(t))
	updates := 0
	result := play(t, s, "flood 20000 && touch flooded && say done", Handler{Tool: func(ToolCall) {
		if updates++; updates == 1 {
			time.Sleep(300 * time.Millisecond) // the stall
			if _, err := os.Stat(filepath.Join(s.Cwd, "flooded")); err == nil {
				t.Error("the whole flood was buffered")
			}
		}
	}})
	if updates != 20002 || result.Text != "done" || result.ToolCalls != 1 {
		t.Errorf("%d updates, result %+v", updates, result)
	}
}

func TestAReplyJustBeforeExitIsNotLost(t *testing.T) {
	for range 20 {
		h, s := start(t, scripted(t))
		if got := play(t, s, "chunks 20 && exit", Handler{}); got.Stop != StopEndTurn || !strings.HasSuffix(got.Text, "20") {
			t.Fatalf("result = %+v", got)
		}
		<-h.Done()
	}
}

func TestFailedTurnsAreToldApart(t *testing.T) {
	for script, want := range map[string]Code{
		"silent":                               CodeEmptyTurn,
		"error -32000 Authentication required": CodeSignIn,
		"error -32603 Please run /login":       CodeSignIn,
		"error -32603 You need to sign in":     CodeSignIn,
		"error -32603 cannot assign in a loop": CodeRefused,
		"error -32099 any code is its own":     CodeRefused,
		"crash":                                CodeExited,
	} {
		t.Run(script, func(t *testing.T) {
			c := scripted(t)
			c.Launcher.signIn = "run `agent login`"
			_, s := start(t, c)
			_, err := s.Prompt(t.Context(), Prompt{Text: script}, Handler{})
			wantError(t, err, want)
			if advises := strings.Contains(err.Error(), "agent login"); advises != (want == CodeSignIn || want == CodeEmptyTurn) {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestACrashReportsTheToolCallsBeforeIt(t *testing.T) {
	_, s := start(t, scripted(t))
	result, err := s.Prompt(t.Context(), Prompt{Text: "tool Write && crash"}, Handler{})
	wantError(t, err, CodeExited, "exit status 3")
	if result.ToolCalls != 1 {
		t.Errorf("ToolCalls = %d, want 1", result.ToolCalls)
	}
}

func TestAnInterruptLeavesTheSessionUsable(t *testing.T) {
	_, s := start(t, scripted(t))
	for range 50 { // also when the interrupt races the prompt
		ctx, interrupt := context.WithCancel(t.Context())
		go interrupt()
		if result, err := s.Prompt(ctx, Prompt{Text: "block"}, Handler{}); err != nil || result.Stop != StopCancelled || result.Killed {
			t.Fatalf("result = %+v, %v", result, err)
		}
	}
	wantText(t, play(t, s, "hello", Handler{}).Text, "You said: hello")
}

func TestAHarnessThatIgnoresAnInterruptIsKilledFirst(t *testing.T) {
	c := scripted(t)
	c.CancelGrace = 50 * time.Millisecond
	h, s := start(t, c)
	ctx, interrupt := context.WithCancel(t.Context())
	var turn sync.WaitGroup
	defer turn.Wait()
	defer interrupt()
	turn.Go(func() {
		result, err := s.Prompt(ctx, Prompt{Text: "stubborn out"}, Handler{})
		if err != nil || !result.Killed || result.Stop != StopCancelled || proc.Alive(h.Pid()) || h.Err() == nil {
			t.Errorf("result = %+v, %v; alive = %v", result, err, proc.Alive(h.Pid()))
		}
	})
	testenv.Eventually(t, "the agent to write", func() bool {
		_, err := os.Stat(filepath.Join(s.Cwd, "out"))
		return err == nil
	})
	_, err := s.Prompt(t.Context(), Prompt{Text: "second"}, Handler{})
	wantError(t, err, CodeBusy)
}

func TestCommandsThatOutliveACancelEndWithTheirSession(t *testing.T) {
	c := scripted(t, "--sessions", t.TempDir(), "--style=codex")
	c.Launcher.commandsOutliveCancel, c.Model = true, "large"
	_, s := start(t, c)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	result, err := s.Prompt(ctx, Prompt{Text: "run true"}, Handler{Tool: func(ToolCall) { interrupt() }})
	if err != nil || result.Killed {
		t.Fatalf("result = %+v, %v", result, err)
	}
	wantText(t, play(t, s, "session", Handler{}).Text, "loaded=true mode=ask model=large")
}

func TestAHarnessThatAFailedCancelLeavesStuckIsEnded(t *testing.T) {
	for _, stuck := range []bool{false, true} {
		c := scripted(t)
		c.Launcher.stuckAfterFailedCancel = stuck
		h, s := start(t, c)
		ctx, interrupt := context.WithCancel(t.Context())
		result, err := s.Prompt(ctx, Prompt{Text: "both error -32603 oops ;; tool Look ;; block"}, Handler{Tool: func(ToolCall) { interrupt() }})
		if interrupt(); err != nil || result.Stop != StopCancelled || result.Killed != stuck || (h.Err() != nil) != stuck {
			t.Errorf("stuck = %v: result %+v, %v; Err = %v", stuck, result, err, h.Err())
		}
	}
}

func TestAnInterruptWaitsForCommandsThatAreStillEnding(t *testing.T) {
	c := scripted(t)
	c.Launcher.answersCancelEarly = true
	h, s := start(t, c)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := s.Prompt(ctx, Prompt{Text: "exec sleep 0.3 >/dev/null 2>&1 &\ntool Run\nblock"}, Handler{Tool: func(ToolCall) { interrupt() }})
	if left := h.Usage().Descendants; err != nil || left > 0 {
		t.Errorf("error %v, and %d processes are left", err, left)
	}
}

func TestTurnsHaveTimeLimits(t *testing.T) {
	c := scripted(t)
	c.TurnTimeout = 20 * time.Millisecond
	_, s := start(t, c)
	_, err := s.Prompt(t.Context(), Prompt{Text: "block"}, Handler{})
	wantError(t, err, CodeTimeout, "FREE4CHAT_ACP_TURN_TIMEOUT_MS")

	c.TurnTimeout, c.SilenceTimeout = 0, 20*time.Millisecond
	_, s = start(t, c)
	_, err = s.Prompt(t.Context(), Prompt{Text: "block"}, Handler{})
	wantError(t, err, CodeTimeout, "silence")
}

func BenchmarkChunks(b *testing.B) {
	_, s := start(b, scripted(b))
	for b.Loop() {
		play(b, s, "chunks 1000", Handler{})
	}
	b.ReportMetric(float64(1000*b.N)/b.Elapsed().Seconds(), "chunks/s")
}
