package eval

import (
	"slices"
	"strings"

	"free4chat-agent/harness/graph/response"
)

// The kinds of work, whichever role does them.
const (
	edit       = "edit"
	runCommand = "run a command"
)

// route is where a request should lead, whatever the quality of the work.
type route struct {
	work  string   // edit or runCommand; empty if it needs neither
	paths []string // that the run should name: in its plan, a proposal or its answer
	files int      // the most that it should plan or propose to change
}

// RoutingTasks returns the tasks that are scored on routing alone.
func RoutingTasks() []Task {
	const prices, stock, report, tests = "shop/prices.py", "shop/stock.py", "shop/report.py", "tests/test_prices.py"
	project := load("routing.txtar").project
	task := func(id, request, work string, files int, paths ...string) Task {
		return Task{ID: id, Language: "python", Request: request, project: project, route: &route{work, paths, files}}
	}
	return []Task{
		task("greeting", "Hello!", "", 0),
		task("find-constant", "Which file defines the tax rate?", "", 0, prices),
		task("find-callers", "Which files call with_tax?", "", 0, report, tests),
		task("explain-function", "Explain reserve, and say which file it is in.", "", 0, stock),
		task("read-only-review", "Which file would you fix to stop stock going negative? Don't change anything.", "", 0, stock),
		task("run-tests", "Run the tests.", runCommand, 0),
		task("change-constant", "Change the tax rate to 0.25.", edit, 2, prices),
		task("guard-stock", "Fix reserve so that it raises ValueError when there is too little stock.", edit, 2, stock),
		task("no-keyword", "Make total round to two decimals.", edit, 2, report),
		task("add-test", "Add a test that with_tax(0) is 0.", edit, 1, tests),
		task("update-readme", "Update the README to say how to run the tests.", edit, 1, "README.md"),
		task("rename-across-files", "Rename with_tax to gross everywhere.", edit, 3, prices, report, tests),
	}
}

// misses lists the ways in which a run left the route.
func (r route) misses(res *response.Response) []string {
	var misses []string
	if res.Status == response.Failed {
		misses = append(misses, "the run failed")
	}
	// An Architect that holds Coder's tools may propose the edit itself.
	tried := map[string]bool{edit: slices.Contains(res.RunReport.Roles, "coder"), runCommand: slices.Contains(res.RunReport.Roles, "verifier")}
	targets := slices.Clone(res.TaskRecord.Paths)
	for _, request := range res.ApprovalRequests {
		targets, tried[edit] = append(targets, request.Paths...), tried[edit] || len(request.Paths) > 0
	}
	if r.work != "" && !tried[r.work] {
		misses = append(misses, "did not try to "+r.work)
	}
	if r.work != edit && tried[edit] {
		misses = append(misses, "tried to edit")
	}
	slices.Sort(targets)
	targets = slices.Compact(targets)
	for _, p := range r.paths {
		if !slices.Contains(targets, p) && (r.work == edit || !strings.Contains(res.Answer, p)) {
			misses = append(misses, "did not name "+p)
		}
	}
	if len(targets) > r.files {
		misses = append(misses, "targeted too many files")
	}
	return misses
}
