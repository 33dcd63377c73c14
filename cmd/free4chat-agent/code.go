package main

import "github.com/spf13/cobra"

func newCodeCommand() *cobra.Command {
	return parent("code", "Work with the built-in coding agent", newCodeACPCommand(), newCodeEvalCommand())
}
