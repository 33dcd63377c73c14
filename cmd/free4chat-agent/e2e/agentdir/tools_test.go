package agentdir_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	v1 "free4chat-agent/harness/agentdir/rpc/agentv1"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

func TestProgramGetsArgvWithNoShellInEitherForm(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, "capabilities: []"))
	for prompt, want := range map[string]string{
		`use sh {"args":["-c","printf '<%s>' \"$@\"; cat","sh","$HOME; x",""],"stdin":"in"}`: "<$HOME; x><>in",
		`use sh {"input":"-c 'printf \"<%s>\" \"$@\"' sh a\"b c\" '' $x 'open end"}`:         "<ab c><$x><open end>",
		shell("true"):                           "(exit 0, no output)",
		shell("echo note >&2"):                  "(exit 0, no stdout; stderr: note)",
		shell("echo out; echo why >&2; exit 3"): "execution error: exit status 3\nwhy\nstdout:\nout",
		`use sh {}`:                             "nothing was run",
		`use sh {"args":7}`:                     "args must be a JSON array",
		`use note_list {}`:                      `no tool "note_list". Your tools are: sh.`,
	} {
		wantAll(t, s.chat(prompt, prompt), want)
	}
}

func TestProgramSeesOnlyItsDeclaredVariables(t *testing.T) {
	m := newDirectory(t, obedient, "envs: [CITY, SHOP_TOKEN]\ncapabilities: [env_list]")
	m.Setenv("CITY", "Oslo")
	m.Setenv("SHOP_TOKEN", "dummy-shop-token")
	m.Setenv("LOCAL_API_KEY", "dummy-model-key")
	m.Setenv("CANARY", "1")
	got := serve(t, m).chat("", shell("env; pwd")+"\nuse env_list {}")
	wantAll(t, got, "CITY=Oslo", "SHOP_TOKEN=[REDACTED]", "PATH="+m.Project+"/usr/bin:", "\n"+m.Project+"\n", "CITY\nSHOP_TOKEN")
	if strings.Contains(got, "CANARY") || strings.Contains(got, "API_KEY") {
		t.Errorf("the tool saw:\n%s", got)
	}
}

func TestSecretIsHiddenWhenCutShortOrSpeltAsJSON(t *testing.T) {
	m := newDirectory(t, obedient, "envs: [SHOP_TOKEN]\ncapabilities: [job_submit, job_wait]\nconfigs: {tool-max-output-bytes: 300}")
	m.Setenv("SHOP_TOKEN", "dummy-shop&token")
	got := serve(t, m).chat("", `use job_submit {"bin":"sh","args":["-c","echo $SHOP_TOKEN"]}`+"\nuse job_wait JOB\n"+shell(`printf '%290s%s' '' $SHOP_TOKEN`))
	if wantAll(t, got, `"stdout":"[REDACTED]`, "[16 more bytes"); strings.Contains(got, "dummy") {
		t.Errorf("the model was given:\n%s", got)
	}
}

func waitUntilEnded(t *testing.T, m *rig.Machine, pidFile string) {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(m.ReadFile(pidFile)))
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the process to end", func() bool { return !proc.Alive(pid) })
}

func TestProgramIsBoundedInTimeAndOutput(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, "configs: {tool-timeout-seconds: 1, tool-max-output-bytes: 300}"))
	got := s.chat("", shell("yes"))
	if wantAll(t, got, "timed out after 1s"); len(got) > 500 {
		t.Errorf("the model was given %d bytes", len(got))
	}
}

func TestProgramsChildrenEndWithItAndWithItsCall(t *testing.T) {
	m := newDirectory(t, obedient, "capabilities: [job_submit]")
	s := serve(t, m)
	s.chat("", shell("sleep 600 & echo $! > child"))
	waitUntilEnded(t, m, "child")

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = try[v1.ChatResponse](ctx, s, &v1.ChatRequest{Prompt: shell("sleep 600 & echo $! > pid; mv pid call; wait")})
	}()
	testenv.Eventually(t, "the tool to start", func() bool { return exists(m, "call") })
	cancel()
	waitUntilEnded(t, m, "call")

	s.chat("", `use job_submit {"bin":"sh","args":["-c","sleep 600 & echo $! > pid; mv pid job; wait"]}`)
	testenv.Eventually(t, "the job to start", func() bool { return exists(m, "job") })
	s.Interrupt()
	waitUntilEnded(t, m, "job")
}

func TestJobRunsBesideTheConversation(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, "capabilities: [job_submit, job_status, job_wait]"))
	got := s.chat("", strings.Join([]string{
		`use job_submit {"bin":"sh","args":["-c","until [ -e go ]; do sleep 0.05; done; echo built; exit 2"]}`,
		"use job_status JOB", shell("touch go"), "use job_wait JOB",
		`use job_submit {"bin":"/bin/rm"}`, `use job_status {"job_id":"x"}`,
	}, "\n"))
	wantAll(t, got, `{"status":"running"`, `{"status":"done","exit_code":2,"stdout":"built\n"`, "bin must be the name", "no such job")
}

func TestInterruptingAWaitCancelsItsJob(t *testing.T) {
	m := newDirectory(t, obedient, "capabilities: [job_submit, job_status, job_wait]")
	s := serve(t, m)
	id := s.chat("", `use job_submit {"bin":"sh","args":["-c","sleep 600 & echo $! > pid; mv pid job; wait"]}`)
	testenv.Eventually(t, "the job to start", func() bool { return exists(m, "job") })

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wait := connect.NewRequest(&v1.ChatStreamRequest{SessionId: "waits", Prompt: "use job_wait " + id})
	stream, err := method[v1.ChatStreamRequest, v1.ChatStreamEvent](s, "ChatStream").CallServerStream(ctx, wait)
	if err != nil {
		t.Fatal(err)
	}
	for stream.Receive() {
		if stream.Msg().Type == "tool.call" {
			cancel()
		}
	}
	waitUntilEnded(t, m, "job")
	wantAll(t, s.chat("waits", "use job_status "+id), `"status":"cancelled"`)
}

func TestTurnEndsAtItsLimitOfSteps(t *testing.T) {
	m := newDirectory(t, func(scripted.Request) scripted.Reply {
		return scripted.Call("sh", `{"args":["-c","printf x >> count"]}`)
	}, "configs: {max-iterations: 3}")
	serve(t, m).chat("", "loop")
	if got := m.ReadFile("count"); got != "xxx" {
		t.Errorf("count = %q", got)
	}
}

func TestNotesAreSharedByTheModelAndTheAPI(t *testing.T) {
	m := newDirectory(t, obedient, `configs: {notes-max-count: 2, notes-prompt-section: above}
context: [ROLE]
capabilities: [note_save, note_list, note_show, note_pin, note_unpin, note_delete, context_show]`)
	m.WriteFile("etc/context/ROLE.md", "Be kind.")
	s := serve(t, m)
	s.chat("", `use note_save {"key":"tea","content":"Green.","pin":true}`)
	for _, overwrote := range []bool{false, true} {
		if got := call[v1.SaveNoteResponse](s, &v1.SaveNoteRequest{Key: "cake", Content: "Lemon\ndrizzle"}); got.Overwrote != overwrote || got.Note.Preview != "Lemon drizzle" {
			t.Errorf("saved %v", got)
		}
	}
	refused[v1.SaveNoteResponse](s, &v1.SaveNoteRequest{Key: "third"}, connect.CodeFailedPrecondition, "2 notes")
	refused[v1.SaveNoteResponse](s, &v1.SaveNoteRequest{Key: "tea", Content: "long", MaxBytes: 2}, connect.CodeFailedPrecondition, "4 bytes")
	refused[v1.SaveNoteResponse](s, &v1.SaveNoteRequest{Key: "No Good"}, connect.CodeInvalidArgument, "small letters")
	refused[v1.GetNoteResponse](s, &v1.GetNoteRequest{Key: "pie"}, connect.CodeNotFound, "[cake, tea]")

	if system := s.chat("other", "system"); !strings.HasPrefix(system, "## Notes") || !strings.HasSuffix(system, "Be kind.\n\n## Pinned note: tea\n\nGreen.\n") {
		t.Errorf("system prompt:\n%s", system)
	}
	if all := call[v1.ListNotesResponse](s, &v1.ListNotesRequest{}).Notes; len(all) != 2 || all[0].Key != "cake" || all[0].Content != "" {
		t.Errorf("notes = %v", all)
	}
	call[v1.SetNoteInContextResponse](s, &v1.SetNoteInContextRequest{Key: "cake", InContext: true})
	wantAll(t, s.chat("", `use note_unpin {"key":"tea"}`+"\nuse note_list {}\n"+`use note_show {"key":"cake"}`+"\n"+`use context_show {"name":"role"}`),
		"| tea |", "Lemon\ndrizzle", "Be kind.")
	if pinned := call[v1.ListNotesResponse](s, &v1.ListNotesRequest{OnlyInContext: true}).Notes; len(pinned) != 1 || pinned[0].Key != "cake" {
		t.Errorf("pinned = %v", pinned)
	}
	if got := call[v1.GetNoteResponse](s, &v1.GetNoteRequest{Key: "tea"}).Note; got.Content != "Green." || got.InContext {
		t.Errorf("note = %v", got)
	}
	s.chat("", `use note_delete {"key":"tea"}`)
	for key, want := range map[string]bool{"tea": false, "cake": true} {
		if got := call[v1.DeleteNoteResponse](s, &v1.DeleteNoteRequest{Key: key}).Deleted; got != want {
			t.Errorf("deleted %s: %v", key, got)
		}
	}
}

func TestNeighbourNeedsItsTokenAndWebPagesAreTurnedAway(t *testing.T) {
	m := newDirectory(t, obedient, "")
	m.Setenv("OTTERS_TOKEN", "dummy-bearer")
	scribe := serve(t, m)
	refused[v1.HealthResponse](scribe, &v1.HealthRequest{}, connect.CodeUnauthenticated, "token")

	neighbors := fmt.Sprintf(`[{"name":"scribe","url":%q,"token":"dummy-bearer"},{"name":"stranger","url":%[1]q}]`, scribe.url)
	s := serve(t, newDirectory(t, obedient, ""), "--neighbors", neighbors)
	wantAll(t, s.chat("", `use message_scribe {"message":"hello there"}`+"\n"+`use message_stranger {"message":"hi"}`), "hello there\nstranger gave no reply (HTTP 401)")
	scribe.token = "dummy-bearer"
	if got := scribe.messages("neighbor:scribe"); len(got) != 2 {
		t.Errorf("messages = %v", got)
	}

	req, _ := http.NewRequest(http.MethodPost, s.url+"/v1/chat", strings.NewReader(`{"prompt":"hi"}`))
	req.Header.Set("Origin", "http://page.example")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusForbidden {
		t.Errorf("a web page got HTTP %d", resp.StatusCode)
	}
}
