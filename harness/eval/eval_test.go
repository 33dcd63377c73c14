package eval

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

func try(t *testing.T, task Task, script func(scripted.Request) scripted.Reply) (result Result) {
	t.Helper()
	for _, program := range task.lang.programs {
		testenv.Program(t, program, "your system's package of "+program)
	}
	if err := runScripted(t.Context(), "scripted", script, false, []Task{task}, func(r Result) { result = r }); err != nil {
		t.Fatal(err)
	}
	return result
}

func named(t *testing.T, tasks []Task, id string) Task {
	t.Helper()
	found, err := Select(tasks, id, 0)
	if err != nil {
		t.Fatal(err)
	}
	return found[0]
}

// A run is solved only if its hidden check also fails on the untouched project.
func TestEachHiddenCheckFailsBeforeAndPassesAfterTheReferenceFix(t *testing.T) {
	languages := map[string]int{}
	for _, task := range CodingTasks() {
		languages[task.Language]++
		t.Run(task.ID, func(t *testing.T) {
			solve := solver(task, task.reference)
			r := try(t, task, func(req scripted.Request) scripted.Reply {
				for name := range task.hidden {
					if req.Mentions(name) {
						t.Errorf("the model was shown %s", name)
					}
				}
				return solve(req)
			})
			if !r.Solved || r.InputTokens == 0 {
				t.Errorf("%+v", r)
			}
		})
	}
	if diff := cmp.Diff(map[string]int{"go": 4, "python": 4, "javascript": 4}, languages); diff != "" {
		t.Error(diff)
	}
}

func TestFixThatOnlyPleasesTheVisibleTestIsAFalseCompletion(t *testing.T) {
	task := named(t, CodingTasks(), "whitespace-slug")
	r := try(t, task, solver(task, files{"slug.py": "def slugify(title):\n    return 'hello-world'\n"}))
	if total := Totals([]Result{r, {Agent: r.Agent, Model: r.Model, Profile: r.Profile, Skipped: "no"}})[0]; total.FalseCompletions != 1 || total.Solved != 0 || total.Tried != 1 {
		t.Errorf("%v\n%v", r, total)
	}
}

func TestHiddenCheckThatPassesAnywayIsAnError(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	task := named(t, CodingTasks(), "empty-average")
	maps.Copy(task.project, task.reference)
	err := runScripted(t.Context(), "scripted", solver(task, nil), false, []Task{task}, func(r Result) { t.Errorf("scored: %v", r) })
	if err == nil || !strings.Contains(err.Error(), "passes before any change") {
		t.Errorf("err = %v", err)
	}
}

func TestOnlySourceEditsAndTheTasksOwnCheckAreApproved(t *testing.T) {
	task := named(t, CodingTasks(), "last-chunk")
	command := func(scripted.Request) scripted.Reply {
		return scripted.Call("execute_command", map[string]any{"argv": []string{"/bin/sh", "-c", "true"}})
	}
	for _, script := range []func(scripted.Request) scripted.Reply{command, solver(task, files{"package.json": `{"scripts":{"test":"true"}}`})} {
		if r := try(t, task, script); r.Status != response.Blocked || !strings.Contains(r.Cause, "not approved") {
			t.Errorf("%+v", r)
		}
	}
}

func TestTaskWhoseToolchainIsMissingIsSkipped(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var results []Result
	if err := runScripted(t.Context(), "scripted", nil, false, CodingTasks(), func(r Result) { results = append(results, r) }); err != nil {
		t.Fatal(err)
	}
	if total := Totals(results)[0]; total.Skipped != 12 || total.Tried != 0 {
		t.Error(total)
	}
}

func TestRoutingIsScoredOnRolesAndPathsWithWritesDenied(t *testing.T) {
	tasks := RoutingTasks()
	if len(tasks) != 12 {
		t.Errorf("%d routing tasks", len(tasks))
	}
	editor := solver(tasks[0], files{"shop/prices.py": "TAX_RATE = 0.25\n"})
	talker := func(scripted.Request) scripted.Reply { return scripted.Text("See shop/prices.py.") }
	for _, c := range []struct {
		id     string
		script func(scripted.Request) scripted.Reply
		misses []string
	}{
		{"change-constant", editor, nil},
		{"change-constant", talker, []string{"did not use coder", "did not name shop/prices.py"}},
		{"find-constant", talker, nil},
		{"find-constant", editor, []string{"used coder", "targeted too many files"}},
	} {
		r := try(t, named(t, tasks, c.id), c.script)
		if !slices.Equal(r.Misses, c.misses) || r.Solved != (c.misses == nil) {
			t.Errorf("%s: %+v", c.id, r)
		}
		if slices.Contains(r.Roles, "coder") && r.Status != response.Blocked {
			t.Errorf("%s: a write was not denied: %+v", c.id, r)
		}
	}
}

func TestSelfTestRunsTwoScriptedCasesTwice(t *testing.T) {
	var solved []bool
	if err := SelfTest(t.Context(), func(r Result) { solved = append(solved, r.Solved) }); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(solved, []bool{true, true, false, false}) {
		t.Errorf("solved = %v", solved)
	}
}
