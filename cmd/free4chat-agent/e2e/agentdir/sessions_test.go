package agentdir_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"connectrpc.com/connect"

	v1 "free4chat-agent/harness/agentdir/rpc/agentv1"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

func TestSessionsRememberAndStayApart(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, ""))
	health := call[v1.HealthResponse](s, &v1.HealthRequest{})
	if health.Status != "ok" || health.AgentName != "helper" || health.Model != "local/scripted" || !call[v1.ReadyResponse](s, &v1.ReadyRequest{}).Ready {
		t.Errorf("health = %v", health)
	}
	s.chat("", "one")
	s.chat("other", "apart")
	if got := s.chat("", "two"); got != "one | two" {
		t.Errorf("the model heard %q", got)
	}
	sessions := call[v1.ListSessionsResponse](s, &v1.ListSessionsRequest{}).Sessions
	if len(sessions) != 2 || sessions[0].Id != "" || sessions[0].MessageCount != 4 || sessions[0].LastActive == 0 {
		t.Errorf("sessions = %v", sessions)
	}
	newest := call[v1.ListSessionMessagesResponse](s, &v1.ListSessionMessagesRequest{Limit: 2}).Messages
	if len(newest) != 2 || newest[0].Role != "user" || newest[0].Content != "two" || newest[1].CreatedAt == 0 {
		t.Errorf("messages = %v", newest)
	}
	for range 2 {
		call[v1.DeleteSessionResponse](s, &v1.DeleteSessionRequest{})
	}
	if got := s.chat("", "anew"); got != "anew" {
		t.Errorf("after deleting, the model heard %q", got)
	}
	refused[v1.ChatResponse](s, &v1.ChatRequest{Prompt: " "}, connect.CodeInvalidArgument, "empty")
	refused[v1.ChatResponse](s, &v1.ChatRequest{Prompt: strings.Repeat("x", 1<<20+1)}, connect.CodeInvalidArgument, "1 MiB")
}

func TestStreamShowsEachStepAndRegeneratingKeepsTheOldAnswer(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, ""))
	var got []string
	for _, e := range s.stream(&v1.ChatStreamRequest{Prompt: shell("printf hi")}) {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Type, " ", e.Step, " ", e.Tool, " ", e.Content)), " "))
		if (e.Tool == "") != (e.ToolId == "") {
			t.Errorf("event = %v", e)
		}
	}
	want := []string{
		"step.start 0", `tool.call 0 sh {"args":["-c","printf hi"]}`, "tool.result 0 sh hi", "step.finish 0",
		"step.start 1", "text.delta 0 hi", "step.finish 0 hi", "message.create 0 hi",
	}
	if !slices.Equal(got, want) {
		t.Errorf("events = %q, want %q", got, want)
	}
	s.stream(&v1.ChatStreamRequest{Regenerate: true})
	messages := s.messages("")
	if len(messages) != 2 || messages[1].ActiveBranch != 1 {
		t.Fatalf("messages = %v", messages)
	}
	wantAll(t, messages[1].Content, `[{"kind":"tool"`, `"output":"hi","state":"output-available"`, `{"kind":"text","text":"hi"}]`)
	wantAll(t, messages[1].BranchesJson, `["[{\"kind\":\"tool\"`)
}

func TestHistorySurvivesSIGKILLAndItsLeftoverToolIsEnded(t *testing.T) {
	m := newDirectory(t, obedient, "")
	s := serve(t, m)
	s.chat("kept", "before")
	go func() {
		_, _ = try[v1.ChatResponse](t.Context(), s, &v1.ChatRequest{SessionId: "kept", Prompt: shell("echo $$ > pid; mv pid began; exec sleep 600")})
	}()
	testenv.Eventually(t, "the tool to start", func() bool { return exists(m, "began") })
	if err := syscall.Kill(s.Pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.Wait()

	wantAll(t, serve(t, m).chat("kept", "after"), "before | use sh", "The call was interrupted", "| after")
	if pid, _ := strconv.Atoi(strings.TrimSpace(m.ReadFile("began"))); proc.Alive(pid) {
		t.Error("the tool of the killed server is still running")
	}
}

func TestTurnsOfOneSessionRunOneAtATimeAndAHundredSessionsTogether(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, ""))
	var turns sync.WaitGroup
	for i := range 108 {
		session := fmt.Sprint(min(i, 100))
		turns.Go(func() {
			if _, err := try[v1.ChatResponse](t.Context(), s, &v1.ChatRequest{SessionId: session, Prompt: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		})
	}
	turns.Wait()
	var heard []string
	for pair := range slices.Chunk(s.messages("100"), 2) {
		if heard = append(heard, pair[0].Content); pair[1].Content != strings.Join(heard, " | ") {
			t.Errorf("after %q the model heard %q", heard, pair[1].Content)
		}
	}
	if len(heard) != 8 {
		t.Errorf("the session has the requests %q", heard)
	}
}

func TestSlidingKeepsTheNewestMessages(t *testing.T) {
	s := serve(t, newDirectory(t, obedient, "configs: {memory-strategy: sliding}"), "--memory-max-messages", "4")
	for _, prompt := range []string{"a", "b", "c"} {
		s.chat("", prompt)
	}
	if got := s.chat("", "d"); got != "b | c | d" {
		t.Errorf("the model heard %q", got)
	}
}

func TestSummaryReplacesOldMessagesAndAFailedOneLosesNothing(t *testing.T) {
	var broken atomic.Bool
	s := serve(t, newDirectory(t, func(r scripted.Request) scripted.Reply {
		if broken.Load() && r.Mentions("Summarize") {
			return scripted.Fail(http.StatusBadRequest, "no")
		}
		return obedient(r)
	}, ""))
	broken.Store(true)
	for i := range 11 {
		s.chat("", fmt.Sprint(i))
	}
	if got := len(s.messages("")); got != 22 {
		t.Errorf("after a failed summary there are %d messages", got)
	}
	s.WaitFor("was not compacted")

	broken.Store(false)
	s.chat("", "11")
	if got := s.messages(""); len(got) != 11 || got[0].Role != "system" {
		t.Errorf("messages = %v", got)
	}
	if got, want := s.chat("", "12"), "[Conversation summary]: 7 requests | 7 | 8 | 9 | 10 | 11 | 12"; got != want {
		t.Errorf("the model heard %q, want %q", got, want)
	}
}

func TestFailedTurnKeepsItsRequestAndSaysWhatToDo(t *testing.T) {
	s := serve(t, newDirectory(t, func(scripted.Request) scripted.Reply { return scripted.Fail(http.StatusUnauthorized, "no") }, ""))
	refused[v1.ChatResponse](s, &v1.ChatRequest{Prompt: "hello"}, connect.CodeUnknown, "LOCAL_API_KEY")
	if got := s.messages(""); len(got) != 1 || got[0].Content != "hello" {
		t.Errorf("messages = %v", got)
	}
}

func TestObjectIsValidatedAgainstItsSchema(t *testing.T) {
	s := serve(t, newDirectory(t, func(r scripted.Request) scripted.Reply {
		if r.Mentions("not valid") && !r.Mentions("stubborn") && r.System == "" && len(r.Tools) == 0 {
			return scripted.Text("```json\n{\"n\": 3}\n```")
		}
		return scripted.Text(`{"n":30}`)
	}, ""))
	schema := []byte(`{"type":"object","properties":{"n":{"type":"integer","maximum":9}},"required":["n"]}`)
	if got := call[v1.PromptObjectResponse](s, &v1.PromptObjectRequest{Prompt: "count", SchemaJson: schema}); string(got.ObjectJson) != `{"n":3}` || !strings.HasPrefix(got.RawText, "```") {
		t.Errorf("got %v", got)
	}
	refused[v1.PromptObjectResponse](s, &v1.PromptObjectRequest{Prompt: "stubborn", SchemaJson: schema}, connect.CodeUnknown, "does not fit the schema")
	for _, bad := range []string{"", "{}", `{"type":"object","$ref":"file:///no/such.json"}`} {
		refused[v1.PromptObjectResponse](s, &v1.PromptObjectRequest{Prompt: "count", SchemaJson: []byte(bad)}, connect.CodeInvalidArgument, "schema_json")
	}
}

func TestStoppingLetsARunningTurnFinish(t *testing.T) {
	m := newDirectory(t, obedient, "")
	s := serve(t, m)
	answered := make(chan string)
	go func() {
		res, err := try[v1.ChatResponse](t.Context(), s, &v1.ChatRequest{Prompt: shell("touch began; until [ -e go ]; do sleep 0.05; done; echo done")})
		answered <- fmt.Sprint(res.GetResponse(), err)
	}()
	testenv.Eventually(t, "the tool to start", func() bool { return exists(m, "began") })
	if err := syscall.Kill(s.Pid(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "new calls to be refused", func() bool {
		_, err := try[v1.ReadyResponse](t.Context(), s, &v1.ReadyRequest{})
		return err != nil
	})
	m.WriteFile("go", "")
	wantAll(t, <-answered, "done")
	if r := s.Wait(); r.Code != 0 {
		t.Errorf("%+v", r)
	}
}

// The file was written by the build of commit fb89c65.
func TestTheMemoryOfTheReleasedBuildOpensWhole(t *testing.T) {
	m := newDirectory(t, obedient, "")
	m.Restore("testdata/released-memory.bolt.gz", m.Project+"/var/lib/memory.bolt")
	s := serve(t, m)
	if got := s.chat("", "three"); got != "one | two | three" {
		t.Errorf("the model heard %q", got)
	}
	messages := s.messages("tools")
	if len(messages) != 2 || messages[1].ActiveBranch != 1 {
		t.Fatalf("messages = %v", messages)
	}
	wantAll(t, messages[1].Content, `"output":"hi"`)
	wantAll(t, messages[1].BranchesJson, `["hi"]`)
	if note := call[v1.GetNoteResponse](s, &v1.GetNoteRequest{Key: "colour"}).Note; note.Content != "green" {
		t.Errorf("the note is %v", note)
	}
}
