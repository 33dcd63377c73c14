package main

import (
	"os"

	"github.com/spf13/cobra"

	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/acpagent"
	"free4chat-agent/harness/model/provider"
	"free4chat-agent/internal/sandbox"
)

func newCodeACPCommand() *cobra.Command {
	opts := graph.Options{Connect: provider.Open, Environ: os.Environ()}
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve the coding agent to an ACP client on stdin and stdout",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			outliveBrokenPipe()
			return acpagent.Serve(cmd.Context(), opts, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Model, "model", "", "the model, as `PROVIDER/NAME`")
	flags.BoolVar(&opts.Terminal, "terminal", false, "the client is your own terminal: use the project's saved approval mode and send live events")
	flags.BoolVar(&opts.SingleAgent, "single-agent", false, "use one agent with all the tools, as a baseline for the graph")
	return withNeeds(cmd, func(project, adopts string) (sandbox.Policy, error) {
		engine, err := graph.New(opts)
		if err != nil {
			return sandbox.Policy{}, err
		}
		return engine.Needs(cmd.Context(), project, adopts)
	})
}
