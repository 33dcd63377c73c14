package room

import (
	"strings"
	"testing"
)

func TestOnlyAChangeCanBeVerified(t *testing.T) {
	for result, valid := range map[Result]bool{
		{}: true, {Outcome: Changed, Verified: true}: true, {Outcome: Reverted}: true,
		{Outcome: Answered, Verified: true}: false, {Verified: true}: false, {Outcome: "splendid"}: false,
	} {
		args := CollabArgs{RequestID: "task", Summary: "Finished.", Result: result}
		if err := args.Clean(Completed, AllExtensions()); (err == nil) != valid {
			t.Errorf("%+v: %v", result, err)
		}
		if err := args.Clean(Completed, Extensions{ExtTasks}); err != nil || args.Result != (Result{}) {
			t.Errorf("without the extension, %+v is kept as %+v: %v", result, args.Result, err)
		}
	}
}

func TestWorkKeepsToItsLimits(t *testing.T) {
	step := Step{Kind: StepCommand, Status: StepDone, Text: "make", Output: strings.Repeat("x", MaxStepOutput)}
	if err := (&Work{Steps: []Step{step}}).Check(); err != nil {
		t.Error(err)
	}
	step.Output += "x"
	for name, work := range map[string]*Work{
		"long output": {Steps: []Step{step}}, "no kind": {Steps: []Step{{Status: StepDone}}}, "negative cost": {Usage: Usage{Cost: -1}},
	} {
		if args := (TextArgs{Text: "Done.", Work: work}); args.Clean(AllExtensions()) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
