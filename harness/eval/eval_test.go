package eval

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

func subject(profile model.Profile) Subject {
	return Subject{Spec: model.Spec{Name: scripted.Name, Profile: profile}}
}

func try(t *testing.T, profile model.Profile, task Task, script func(scripted.Request) scripted.Reply) (result Result) {
	t.Helper()
	for _, program := range task.lang.programs {
		testenv.Program(t, program, "your system's package of "+program)
	}
	if err := subject(profile).runScripted(t.Context(), script, []Task{task}, func(r Result) { result = r }); err != nil {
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
			r := try(t, model.Small, task, func(req scripted.Request) scripted.Reply {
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
	r := try(t, model.Small, task, solver(task, files{"slug.py": "def slugify(title):\n    return 'hello-world'\n"}))
	if total := Totals([]Result{r, {Agent: r.Agent, Model: r.Model, Profile: r.Profile, Skipped: "no"}})[0]; total.FalseCompletions != 1 || total.Solved != 0 || total.Tried != 1 {
		t.Errorf("%v\n%v", r, total)
	}
}

func TestHiddenCheckThatPassesAnywayIsAnError(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	task := named(t, CodingTasks(), "empty-average")
	maps.Copy(task.project, task.reference)
	err := subject(model.Small).runScripted(t.Context(), solver(task, nil), []Task{task}, func(r Result) { t.Errorf("scored: %v", r) })
	if err == nil || !strings.Contains(err.Error(), "passes before any change") {
		t.Errorf("err = %v", err)
	}
}

func TestOnlySourceEditsAndTheTasksOwnCheckAreApproved(t *testing.T) {
	task := named(t, CodingTasks(), "last-chunk")
	fix := scripted.Call("create_file", map[string]string{"path": "more.js", "content": "// more\n"})
	for name, refused := range map[string]scripted.Reply{
		"a command":          scripted.Call("execute_command", map[string]string{"command": "true"}),
		"a second file":      fix.And("replace_file", map[string]string{"path": "package.json", "content": `{"scripts":{"test":"true"}}`}),
		"a move among edits": fix.And("move_file", map[string]string{"from": "package.json", "to": "package.js"}),
	} {
		t.Run(name, func(t *testing.T) {
			r := try(t, model.Medium, task, func(r scripted.Request) scripted.Reply {
				if r.Mentions("Only edit or create .js files") {
					return scripted.Text("Then I cannot.")
				}
				return refused
			})
			if r.Status != response.Blocked || r.Cause != "No files changed." {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestTaskCanBeSolvedAfterARefusal(t *testing.T) {
	task := named(t, CodingTasks(), "empty-average")
	r := try(t, model.Medium, task, func(r scripted.Request) scripted.Reply {
		if r.Results("execute_command") == nil {
			return scripted.Call("execute_command", map[string]string{"command": "ls"})
		}
		return solver(task, task.reference)(r)
	})
	if !r.Solved || slices.Contains(r.Roles, "coder") {
		t.Errorf("%+v", r)
	}
}

func TestTaskWhoseToolchainIsMissingIsSkipped(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var results []Result
	if err := subject(model.Small).runScripted(t.Context(), nil, CodingTasks(), func(r Result) { results = append(results, r) }); err != nil {
		t.Fatal(err)
	}
	if total := Totals(results)[0]; total.Skipped != 12 || total.Tried != 0 {
		t.Error(total)
	}
}

func TestRoutingIsScoredOnWorkAndPathsWithWritesDenied(t *testing.T) {
	tasks := RoutingTasks()
	if len(tasks) != 12 {
		t.Errorf("%d routing tasks", len(tasks))
	}
	editor := solver(tasks[0], files{"shop/prices.py": "TAX_RATE = 0.25\n"})
	talker := func(scripted.Request) scripted.Reply { return scripted.Text("See shop/prices.py.") }
	runner := func(r scripted.Request) scripted.Reply {
		if r.Results("execute_command") == nil {
			return scripted.Call("execute_command", map[string]string{"command": "python3 -m unittest"})
		}
		return scripted.Text("I may not.")
	}
	for _, c := range []struct {
		id     string
		script func(scripted.Request) scripted.Reply
		status response.Status
		misses []string
	}{
		{"change-constant", editor, response.Blocked, nil},
		{"change-constant", talker, response.Completed, []string{"did not try to edit", "did not name shop/prices.py"}},
		{"find-constant", talker, response.Completed, nil},
		{"find-constant", editor, response.Blocked, []string{"tried to edit", "targeted too many files"}},
		{"run-tests", runner, response.Completed, nil},
		{"run-tests", talker, response.Completed, []string{"did not try to run a command"}},
	} {
		for _, profile := range []model.Profile{model.Small, model.Medium} { // with Coder, and alone
			if r := try(t, profile, named(t, tasks, c.id), c.script); !slices.Equal(r.Misses, c.misses) || r.Solved != (c.misses == nil) || r.Status != c.status {
				t.Errorf("%s: %+v", c.id, r)
			}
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
