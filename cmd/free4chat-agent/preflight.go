package main

import (
	"github.com/spf13/cobra"

	"free4chat-agent/acp"
	"free4chat-agent/harness/graph"
	"free4chat-agent/runtime/daemon"
)

// checkModel tells the operator of a model that the built-in Harness could not
// use, before anyone gives it a Task.
func checkModel(cmd *cobra.Command, request daemon.JoinRequest) error {
	if launcher, _ := request.Launcher(); launcher.ID != acp.ProtoID {
		return nil
	}
	engine, err := graph.New(graph.Options{Environ: request.Environ, Model: request.Model})
	if err != nil {
		return err
	}
	defer engine.Close()
	warning, err := engine.Preflight(cmd.Context())
	if warning != "" && err == nil {
		remark(cmd, "Warning: "+warning)
	}
	return err
}
