package main

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/model/provider"
	"free4chat-agent/harness/terminal"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/internal/version"
)

const codeRunHelp = `Carry out one task. In a terminal you approve each action and answer questions.
With stdin or stdout redirected nobody is asked: what the approval mode does
not accept is denied, and questions are skipped.

Exit codes: 0 completed, 1 failed, 2 usage, 3 incomplete, 4 unverified,
5 blocked, 6 input required, 7 uncertain, 8 no model, 130 canceled.`

func newCodeCommand() *cobra.Command {
	code := parent("code", "Work with the built-in coding agent in this terminal")
	code.Example = `  free4chat-agent code                       open the full-screen terminal
  free4chat-agent code run "fix the tests"   carry out one task
  free4chat-agent code check                 test the model's set-up`
	for _, c := range command.All() {
		code.AddCommand(terminalCommand(c))
	}
	code.AddCommand(newCodeACPCommand(), newCodeEvalCommand())

	// With no command, code is its own start.
	start, _ := command.Find("start")
	alone, unknown := terminalCommand(start), code.RunE
	code.Flags().AddFlagSet(alone.Flags())
	code.Version = version.Number
	code.Flags().BoolP("version", "V", false, "print the version")
	code.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknown(cmd, args)
		}
		return alone.RunE(cmd, nil)
	}
	return code
}

func terminalCommand(c command.Command) *cobra.Command {
	var shell terminal.Shell
	var offset int
	cmd := &cobra.Command{
		Use: strings.TrimSpace(c.Name + " " + c.Hint), Aliases: c.Aliases, Short: c.Summary,
		ValidArgs: c.Words(), Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("offset") {
				args = append(args, "--offset", strconv.Itoa(offset))
			}
			// A reader that has gone must not kill the process before it has ended its commands.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			shell.Agent.Connect, shell.Agent.Environ = provider.Open, os.Environ()
			shell.In, shell.Out, shell.Err, shell.JSON = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr(), wantsJSON(cmd)
			switch code, err := shell.Run(cmd.Context(), c, strings.Join(args, " ")); {
			case errors.Is(err, command.ErrUsage) && len(args) == 0:
				return usagef("%s needs an argument", c.Name)
			case errors.Is(err, command.ErrUsage):
				return usagef("%s does not take those arguments", c.Name)
			case errors.Is(err, syscall.EPIPE):
				return &exitError{code: exitFailure}
			case err == nil && code != 0:
				return &exitError{code: code}
			default:
				return err
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&shell.Project, "project", "", "work in `DIR`, in place of the saved project or the current folder")
	flags.StringVar(&shell.Agent.Model, "model", "", "the model, as `PROVIDER/NAME`")
	switch c.Name {
	case "run":
		cmd.Long = codeRunHelp
		flags.BoolVarP(&shell.Quiet, "quiet", "q", false, "print only the answer and the diff")
		flags.BoolVar(&shell.ExpectChange, "expect-change", false, "end as incomplete if no file changes")
		flags.Func("mode", "the approval `MODE` of this run alone: read, ask, edits or auto", func(name string) (err error) {
			shell.Mode, err = approval.ParseMode(name)
			return err
		})
		fallthrough
	case "start":
		flags.BoolVar(&shell.Fresh, "new", false, "start a new session, in place of the project's last")
	case "mcp":
		flags.IntVar(&offset, "offset", 0, "with tools: skip the first `N`")
	}
	return cmd
}
