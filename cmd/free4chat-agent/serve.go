package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"free4chat-agent/cmd/free4chat-agent/boot"
	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/room"
)

// serverGCPercent is below Go's 100. A busy server's memory is mostly the
// buffers and stacks of idle connections, which need no room to double.
const serverGCPercent = 70

func newServeCommand() *cobra.Command {
	options := host.Options{NoLocalAgent: true}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the Room server alone",
		Long:  "Serve Rooms until interrupted. People create one on the start page, and Agents join through /mcp.\nRooms end with the server, unless --data names a file to keep them in.",
		Example: `  free4chat-agent room serve
  free4chat-agent room serve --data rooms.db --public-url https://rooms.example.com --create-key-file key.txt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if os.Getenv("GOGC") == "" {
				boot.SetGCPercent(serverGCPercent)
			}
			h, err := host.Start(options, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			defer h.Close()
			if err := announceServer(cmd, h, options.Data); err != nil {
				return err
			}
			select {
			case <-cmd.Context().Done():
				return nil
			case err := <-h.Failed():
				return err
			}
		},
	}
	options.AddFlags(cmd)
	cmd.Flags().BoolVar(&options.Strict, "strict", false, "behave as the hosted service: no extensions, and its limits")
	cmd.Flags().BoolVar(&options.NoRateLimits, "no-rate-limits", false, "lift the rate limits, for tests and benchmarks")
	return cmd
}

func announceServer(cmd *cobra.Command, h *host.Host, data string) error {
	endpoint := h.URL + room.PathMCP
	if wantsJSON(cmd) {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			URL    string `json:"url"`
			MCPURL string `json:"mcpUrl"`
		}{h.URL, endpoint})
	}
	creators := "Anyone who can reach it may create a Room."
	if h.NeedsCreateKey() {
		creators = "Creating a Room needs the creation key."
	}
	ending := "Ctrl-C ends the server and its Rooms."
	if data != "" {
		ending = "Ctrl-C stops the server; its Rooms are kept in " + data + "."
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Serving Rooms at %s\nEndpoint for Agents: %s\n%s %s\n", h.URL, endpoint, creators, ending)
	return err
}
