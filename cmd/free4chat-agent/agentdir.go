package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"free4chat-agent/harness/agentdir"
	"free4chat-agent/harness/agentdir/acpagent"
	"free4chat-agent/harness/agentdir/example"
	"free4chat-agent/harness/agentdir/rpc"
	"free4chat-agent/harness/model/provider"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/sandbox"
)

func newAgentDirCommand() *cobra.Command {
	cmd := parent("agentdir", "Run an agent directory: a folder of agent.yaml, context and tools",
		newAgentDirInitCommand(), newAgentDirPromptCommand(), newAgentDirServeCommand(), newAgentDirACPCommand())
	cmd.Example = `  free4chat-agent agentdir init librarian
  free4chat-agent agentdir prompt --root librarian "Where is Flatland?"
  free4chat-agent up --agent-dir librarian`
	return cmd
}

func newAgentDirInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Write a small working example",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := example.Write(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), `✓ Wrote %[1]s. Set your model in %[1]s/etc/agent.yaml, then:

  free4chat-agent agentdir prompt --root %[1]s "Where is Flatland?"
  free4chat-agent up --agent-dir %[1]s
`, plain.Line(args[0]))
			return err
		},
	}
}

// withAgentDir gives cmd the flags that select and tune a directory, and has
// it call run while that is open.
func withAgentDir(cmd *cobra.Command, run func(*agentdir.Agent, []string) error) *cobra.Command {
	runAgentDir(cmd, run)
	return cmd
}

// runAgentDir is withAgentDir for a caller that needs what the flags will say.
func runAgentDir(cmd *cobra.Command, run func(*agentdir.Agent, []string) error) *agentdir.Options {
	opts := agentdir.Options{Connect: provider.Open, Environ: os.Environ()}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.Root, "root", ".", "the agent directory, a `FOLDER`")
	flags.StringVar(&opts.Model, "model", "", "the model, as `PROVIDER/NAME` (default: agent.yaml's)")
	flags.StringVar(&opts.APIKey, "api-key", "", "the provider's `KEY`; its variable <PROVIDER>_API_KEY is safer")
	flags.StringVar(&opts.APIBase, "api-base", "", "the provider's `URL` (default: $<PROVIDER>_API_BASE)")
	flags.StringVar(&opts.Name, "name", "", "the agent's `NAME` (default: agent.yaml's)")
	flags.StringVar(&opts.Tools, "tools", "", "a `JSON` list that replaces agent.yaml's tools")
	flags.StringVar(&opts.Neighbors, "neighbors", "", "a `JSON` list of {name, url, token}: agents that it can message")
	opts.Configs = map[string]string{}
	for _, key := range []string{"max-tokens", "max-iterations", "memory-strategy", "memory-max-messages", "memory-max-tokens"} {
		flags.Func(key, "overrides this `VALUE` of agent.yaml's configs", func(value string) error {
			opts.Configs[key] = value
			return nil
		})
	}
	cmd.Long = cmd.Short + ".\n\nEach flag can also be a variable: --api-base is OTTERS_API_BASE."
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return flagsFromEnv(cmd.LocalFlags(), "OTTERS_") }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Warn = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "warning:", plain.Line(text)) }
		agent, err := agentdir.Open(cmd.Context(), opts)
		if err != nil {
			return err
		}
		return errors.Join(run(agent, args), agent.Close())
	}
	return &opts
}

// flagsFromEnv sets each flag that was not given from its variable.
func flagsFromEnv(flags *pflag.FlagSet, prefix string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := prefix + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s is not a valid value for --%s", name, f.Name)
		}
	})
	return err
}

// addServeFlags is also for prompt, which upstream gives the same flags.
func addServeFlags(cmd *cobra.Command) (addr *string) {
	return cmd.Flags().String("addr", "127.0.0.1:8080", "`HOST:PORT` to listen on")
}

func newAgentDirServeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Serve the agent over gRPC; its tools run without asking", Args: cobra.NoArgs}
	addr := addServeFlags(cmd)
	token := cmd.Flags().String("token", "", "require this bearer `TOKEN` of every caller; OTTERS_TOKEN is safer")
	return withAgentDir(cmd, func(agent *agentdir.Agent, _ []string) error {
		l, err := net.Listen("tcp", *addr)
		if err != nil {
			return fmt.Errorf("%w; choose another --addr", err)
		}
		if !l.Addr().(*net.TCPAddr).IP.IsLoopback() && *token == "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: whoever can reach this port can run the agent's tools; set OTTERS_TOKEN")
		}
		if wantsJSON(cmd) {
			fmt.Fprintf(cmd.OutOrStdout(), "{\"addr\":%q}\n", l.Addr())
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "Serving %s on %s\n", plain.Line(agent.Manifest.Name), l.Addr())
		}
		return rpc.Serve(cmd.Context(), l, agent, *token)
	})
}

func newAgentDirACPCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "acp", Short: "Serve the agent to an ACP client on stdin and stdout", Args: cobra.NoArgs}
	allowed := cmd.Flags().StringSlice("allow-tool", nil, "let the tool with this `NAME` run without asking (repeatable)")
	opts := runAgentDir(cmd, func(agent *agentdir.Agent, _ []string) error {
		outliveBrokenPipe()
		return acpagent.Serve(cmd.Context(), agent, *allowed, cmd.InOrStdin(), cmd.OutOrStdout())
	})
	return withNeeds(cmd, func(project, _ string) (sandbox.Policy, error) { return agentdir.Needs(*opts, project) })
}

// outliveBrokenPipe keeps a write to a reader that has gone from killing the
// process before it has ended its children. Ignore would be inherited by them.
func outliveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func newAgentDirPromptCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "prompt MESSAGE", Short: "Run one turn here; its tools run without asking", Args: cobra.MinimumNArgs(1)}
	addServeFlags(cmd)
	_ = cmd.Flags().MarkHidden("addr") // it exists
	session := cmd.Flags().String("session", "prompt-debug", "`ID` of the conversation to continue")
	return withAgentDir(cmd, func(agent *agentdir.Agent, args []string) error {
		outliveBrokenPipe()
		out, log, prompt := cmd.OutOrStdout(), cmd.ErrOrStderr(), strings.Join(args, " ")
		brief := func(text string) string { return plain.Cut(plain.Line(text), 200) }
		fmt.Fprintf(log, "prompt: %s\nmodel: %s\ntools: %d\n", brief(prompt), brief(agent.Manifest.Model), len(agent.ToolNames()))
		answer, err := agent.Chat(cmd.Context(), agentdir.Turn{Session: *session, Prompt: prompt, Events: func(e agentdir.Event) {
			switch e.Type {
			case agentdir.TextDelta:
				fmt.Fprint(out, plain.Text(e.Content))
			case agentdir.StepStart:
				fmt.Fprintf(log, "[step %d]\n", e.Step)
			case agentdir.ToolCall, agentdir.ToolResult:
				fmt.Fprintf(log, "[%s] %s: %s\n", e.Type, brief(e.Tool), brief(cmp.Or(e.Content, e.Failure)))
			case agentdir.StepFinish:
				if e.Content != "" {
					fmt.Fprintln(out)
				}
			}
		}})
		if answer.StoppedAt != "" {
			fmt.Fprintf(log, "warning: the model was stopped at %s; raise it with --%[1]s\n", answer.StoppedAt)
		}
		return err
	})
}
