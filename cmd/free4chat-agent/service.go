package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"free4chat-agent/cmd/free4chat-agent/service"
	"free4chat-agent/runtime/daemon/statedir"
)

func newServiceCommand() *cobra.Command {
	var room, dryRun bool
	install := &cobra.Command{
		Use:   "install [--room [-- FLAGS OF room serve]]",
		Short: "Keep the daemon, or a Room server, running from login",
		Example: `  free4chat-agent service install
  free4chat-agent service install --room -- --data rooms.db --public-url https://rooms.example.com`,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, args []string) error {
			m, err := describeService(dir, room, args)
			if err != nil {
				return err
			}
			if dryRun {
				_, err = fmt.Fprint(cmd.OutOrStdout(), m.Content)
				return err
			}
			if err := m.Install(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "✓ Installed %s\nSee how it is doing with: %s\n", m.Path, m.Status)
			return err
		}),
	}
	install.Flags().BoolVar(&dryRun, "print", false, "print the service's file, and change nothing")

	uninstall := &cobra.Command{
		Use:   "uninstall [--room]",
		Short: "Stop the service and remove its file; no data is deleted",
		Args:  cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			m, err := describeService(dir, room, nil)
			if err != nil {
				return err
			}
			switch found, err := m.Uninstall(cmd.Context()); {
			case err != nil:
				return err
			case found:
				fmt.Fprintln(cmd.OutOrStdout(), "✓ Removed", m.Path)
			default:
				fmt.Fprintln(cmd.OutOrStdout(), "That service is not installed.")
			}
			return nil
		}),
	}
	cmd := parent("service", "Run under systemd or launchd", install, uninstall)
	cmd.PersistentFlags().BoolVar(&room, "room", false, "the Room server, instead of the daemon")
	return cmd
}

func describeService(dir statedir.Dir, room bool, serveFlags []string) (service.Manager, error) {
	self, err := os.Executable()
	cwd, cwdErr := os.Getwd()
	if err := errors.Join(err, cwdErr); err != nil {
		return service.Manager{}, err
	}
	s := service.Service{
		Name: "free4chat-agent", Description: "free4chat-agent daemon", Argv: []string{self, "daemon"}, Dir: "/",
		Env: map[string]string{"PATH": os.Getenv("PATH"), "FREE4CHAT_AGENT_DIR": string(dir)},
	}
	switch serve := newServeCommand(); {
	case !room && len(serveFlags) > 0:
		return service.Manager{}, usagef("only --room takes further flags")
	case !room:
	case serve.ParseFlags(serveFlags) != nil || serve.Flags().NArg() > 0:
		return service.Manager{}, usagef("what follows -- must be flags of room serve; see: free4chat-agent room serve --help")
	default:
		s.Name, s.Description, s.Dir = "free4chat-room", "free4chat-agent Room server", cwd
		s.Argv = append([]string{self, "room", "serve"}, serveFlags...)
	}
	return service.For(runtime.GOOS, s)
}
