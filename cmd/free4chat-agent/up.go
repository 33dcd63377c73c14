package main

import (
	"os"

	"github.com/spf13/cobra"

	"free4chat-agent/cmd/free4chat-agent/up"
	"free4chat-agent/runtime/daemon/statedir"
)

func newUpCommand() *cobra.Command {
	var flags launchFlags
	var options up.Options
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Open a Room for the project in this folder, with an Agent in it",
		Long: `Serve a Room from this machine, bring an Agent into it to work on the project in
the current folder, and open it in the browser. Ctrl-C stops both. The Room is
kept: the next up in this project has the same links, people and conversations.`,
		Example: `  free4chat-agent up --demo                   a sample project and a scripted model
  free4chat-agent up                          the built-in Harness, with the model it finds
  free4chat-agent up --model ollama/qwen3     the same, with a model of your choice
  free4chat-agent up --agent claude --lan     Claude, with approvals from your phone
  free4chat-agent up --fresh                  a new Room, with new links`,
		Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) (err error) {
			switch data := options.Host.Data != ""; {
			case options.Temporary && (data || options.Fresh):
				return usagef("--temporary keeps nothing; leave out --data and --fresh")
			case options.Fresh && data:
				return usagef("--fresh replaces the project's own Room; for a new Room in a file, give --data another file")
			}
			if options.Demo {
				for _, name := range []string{"project", "model", "agent", "agent-command", "agent-dir"} {
					if cmd.Flags().Changed(name) {
						return usagef("--demo brings its own project, model and Harness; leave out --%s", name)
					}
				}
				flags.Project = os.TempDir() // so that the current folder, which is not used, may be any
			}
			if options.Agent, err = flags.request(); err != nil {
				return err
			}
			if !options.Demo {
				if err := checkModel(cmd, options.Agent); err != nil {
					return err
				}
			}
			options.State, options.Open, options.JSON = dir, !noOpen, wantsJSON(cmd)
			return up.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	cmd.Flags().BoolVar(&options.Demo, "demo", false, "try it on a sample project, with a scripted model")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "start a new Room, and set the project's last one aside")
	cmd.Flags().BoolVar(&options.Temporary, "temporary", false, "keep nothing: the Room ends with the command")
	cmd.Flags().BoolVar(&options.Host.LAN, "lan", false, "serve the local network too, and show a one-use approver QR code")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "do not open the browser")
	flags.add(cmd)
	options.Host.AddFlags(cmd)
	cmd.Flag("data").Usage = "keep the Room in this `FILE` (default: the project's own, in the state directory)"
	return cmd
}
