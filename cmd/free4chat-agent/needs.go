package main

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/sandbox"
)

// withNeeds prepares the command of a built-in Harness for a sandbox. The Runtime
// first runs it outside with --needs, which prints a policy and does no more.
func withNeeds(cmd *cobra.Command, needs func(project, adopts string) (sandbox.Policy, error)) *cobra.Command {
	adopts := cmd.Flags().String("needs", "", "print what a sandbox must have, with this saved `SESSION` if there is one")
	cmd.Flags().Lookup("needs").Hidden = true
	serve := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("needs") {
			if err := sandbox.Conceal(); err != nil {
				return err
			}
			return serve(cmd, args)
		}
		project, err := os.Getwd()
		if err != nil {
			return err
		}
		policy, err := needs(project, *adopts)
		if err != nil {
			return err
		}
		return json.NewEncoder(cmd.OutOrStdout()).Encode(policy)
	}
	return cmd
}
