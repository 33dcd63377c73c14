package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/eval"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/model/provider"
)

func newCodeEvalCommand() *cobra.Command {
	tasks := &cobra.Command{
		Use: "tasks", Short: "List the tasks", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return printJSON(cmd, map[string][]eval.Task{"coding": eval.CodingTasks(), "profiles": eval.RoutingTasks()})
			}
			listEvalTasks(cmd.OutOrStdout(), "eval coding", eval.CodingTasks())
			listEvalTasks(cmd.OutOrStdout(), "\neval profiles", eval.RoutingTasks())
			return nil
		},
	}
	harness := &cobra.Command{
		Use: "harness", Short: "Try the harness itself on scripted models, offline", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return reportEval(cmd, func(report func(eval.Result)) error { return eval.SelfTest(cmd.Context(), report) })
		},
	}
	coding := evalSuite{tasks: eval.CodingTasks, agents: "both", profiles: []model.Profile{""}}
	codingCmd := coding.command("coding", "Score a model on small fixes with hidden checks; --live runs its code unattended")
	codingCmd.Flags().StringVar(&coding.agents, "agents", coding.agents, "graph, single (the one-agent baseline) or both")
	routing := evalSuite{tasks: eval.RoutingTasks, agents: "graph", profiles: []model.Profile{model.Small, model.Medium, model.Large, model.API}}
	return parent("eval", "Measure the coding agent", tasks, harness, codingCmd,
		routing.command("profiles", "Score a model's routing under each prompt profile, with every write denied"))
}

// evalSuite is `eval coding` or `eval profiles`, with its flags.
type evalSuite struct {
	tasks    func() []eval.Task
	profiles []model.Profile // the empty one is whatever the config says

	agents, model, profile, task string
	limit                        int
	timeout                      time.Duration
	live                         bool
}

func (s *evalSuite) command(use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: s.run}
	flags := cmd.Flags()
	flags.Bool("plan", false, "only show what would run (the default)")
	flags.BoolVar(&s.live, "live", false, "run the tasks against the model")
	flags.StringVar(&s.model, "model", "", "the model, as `PROVIDER/NAME`")
	flags.StringVar(&s.profile, "profile", "", "only this prompt profile: auto, small, medium, large or api")
	flags.StringVar(&s.task, "task", "", "only the task with this `ID`")
	flags.IntVar(&s.limit, "limit", 0, "only the first `N` tasks")
	flags.DurationVar(&s.timeout, "timeout", 0, "the time limit of each task, such as 5m")
	cmd.MarkFlagsMutuallyExclusive("plan", "live")
	return cmd
}

func (s *evalSuite) run(cmd *cobra.Command, _ []string) error {
	singles := map[string][]bool{"graph": {false}, "single": {true}, "both": {false, true}}[s.agents]
	if singles == nil {
		return usagef("--agents must be graph, single or both")
	}
	if s.limit < 0 || s.timeout < 0 {
		return usagef("--limit and --timeout cannot be negative")
	}
	if s.profile != "" {
		profile, err := config.ParseProfile(s.profile)
		if err != nil {
			return usagef("%v", err)
		}
		s.profiles = []model.Profile{profile}
	}
	tasks, err := eval.Select(s.tasks(), s.task, s.limit)
	if err != nil {
		return err
	}
	if runs := len(tasks) * len(s.profiles) * len(singles); !s.live {
		if wantsJSON(cmd) {
			return printJSON(cmd, map[string]any{"runs": runs, "tasks": tasks})
		}
		listEvalTasks(cmd.OutOrStdout(), fmt.Sprintf("With --live, %d runs of these tasks", runs), tasks)
		return nil
	}
	var subjects []eval.Subject
	for _, profile := range s.profiles {
		spec, err := s.choose(cmd, profile)
		if err != nil {
			return err
		}
		for _, single := range singles {
			subjects = append(subjects, eval.Subject{Spec: spec, Connect: provider.Open, Single: single, Environ: os.Environ(), Timeout: s.timeout})
		}
	}
	return reportEval(cmd, func(report func(eval.Result)) error {
		for _, subject := range subjects {
			if err := subject.Run(cmd.Context(), tasks, report); err != nil {
				return err
			}
		}
		return nil
	})
}

// choose finds the model, and fails now rather than score one that is not there.
func (s *evalSuite) choose(cmd *cobra.Command, profile model.Profile) (model.Spec, error) {
	dir, err := config.Dir(os.Getenv)
	if err != nil {
		return model.Spec{}, err
	}
	cfg, err := config.Load(dir)
	if err != nil {
		return model.Spec{}, err
	}
	if profile != "" {
		cfg.Profile = profile
	}
	spec, err := catalog.Choose(cmd.Context(), cfg, s.model, os.Getenv)
	if err != nil {
		return spec, err
	}
	return spec, catalog.Preflight(cmd.Context(), spec)
}

func listEvalTasks(out io.Writer, heading string, tasks []eval.Task) {
	fmt.Fprintln(out, heading+":")
	for _, t := range tasks {
		fmt.Fprintf(out, "  %-20s %-10s %s\n", t.ID, t.Language, t.Request)
	}
}

// reportEval prints each result as it comes, and the totals even of a run that
// was cut short. With --json the former go to stderr.
func reportEval(cmd *cobra.Command, run func(report func(eval.Result)) error) error {
	progress := cmd.OutOrStdout()
	if wantsJSON(cmd) {
		progress = cmd.ErrOrStderr()
	}
	results := []eval.Result{}
	err := run(func(r eval.Result) {
		results = append(results, r)
		fmt.Fprintln(progress, r)
	})
	totals := eval.Totals(results)
	if wantsJSON(cmd) {
		return cmp.Or(err, printJSON(cmd, map[string]any{"results": results, "totals": totals}))
	}
	for _, total := range totals {
		fmt.Fprintln(progress, total)
	}
	return err
}
