package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/acp"
	"free4chat-agent/harness/agentdir/manifest"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/resident"
)

// launchFlags are the flags of every command that starts a Harness.
type launchFlags struct {
	daemon.Launch
	// scripted marks the JSON commands, join and create. They assume nothing:
	// the Harness and the name must be given, and the current directory is not
	// the project.
	scripted bool
}

func (f *launchFlags) addHarnessFlags(cmd *cobra.Command, agentUsage string) {
	var ids []string
	for _, l := range acp.Launchers() {
		ids = append(ids, l.ID)
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Agent, "agent", "", agentUsage+", by `ID`: "+strings.Join(ids, ", "))
	complete(cmd, "agent", cobra.FixedCompletions(ids, cobra.ShellCompDirectiveNoFileComp))
	flags.StringVar(&f.AgentCommand, "agent-command", "", "any other ACP `PROGRAM`, run without a shell")
	flags.StringArrayVar(&f.AgentArgs, "agent-arg", nil, "an `ARGUMENT` for that program (repeatable)")
	flags.StringArrayVar(&f.AgentEnv, "agent-env", nil, "pass on the secret variable with this `NAME`, redacted in the Room (repeatable)")
	flags.StringArrayVar(&f.PlainEnv, "agent-plain-env", nil, "pass on the variable with this `NAME`, which is no secret (repeatable)")
	flags.StringVar(&f.Model, "model", "", "the model, as `PROVIDER/NAME`")
	flags.StringVar(&f.Mode, "agent-mode", "", "`ID` of the mode to start in (default: one that asks first)")
	flags.StringVar(&f.TraceFile, "acp-trace", "", "record every ACP message in this `FILE`")
}

func (f *launchFlags) add(cmd *cobra.Command) {
	agent, name, project := "the Harness (default proto, the built-in one)", " (default: the Harness's)", "the current folder"
	if f.scripted {
		agent, name, project = "the Harness", " (required)", "a private, empty workspace"
	}
	f.addHarnessFlags(cmd, agent)
	flags := cmd.Flags()
	flags.StringVar(&f.AgentDir, "agent-dir", "", "run the agent directory in this `FOLDER` as the Harness")
	flags.StringSliceVar(&f.AllowedTools, "allow-tool", nil, "let its tool with this `NAME` run without a card (repeatable)")
	flags.StringVar(&f.Name, "name", "", "the Agent's `NAME` in the Room"+name)
	flags.StringVar(&f.Project, "project", "", "`FOLDER` to work in (default: "+project+")")
	complete(cmd, "project", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	flags.StringArrayVar(&f.Capabilities, "capability", nil, "a `TOKEN` to advertise (repeatable)")
	numberVar(cmd, &f.Lanes, "lanes", "Tasks that may run at once, 1 to 8 (default: 4 in copies, else the Harness's)", 1, resident.MaxLanes)
	flags.DurationVar(&f.ApprovalTimeout, "approval-timeout", resident.DefaultApprovalTimeout, "how long a card waits before it counts as refused")
	numberVar(cmd, &f.MaxAgentTurns, "max-agent-turns", "turns that Agents may start in a row before a pause (default 8)", 1, math.MaxInt32)
	f.addCopyFlags(cmd)
}

// checkUsage finds the mistakes that lie in the flags alone.
func (f *launchFlags) checkUsage() error {
	switch {
	case f.Agent != "" && f.AgentCommand != "":
		return usagef("give --agent or --agent-command, not both")
	case f.AgentDir != "" && (f.Agent != "" || f.AgentCommand != ""):
		return usagef("--agent-dir is a Harness of its own; leave out --agent and --agent-command")
	case f.AgentDir == "" && len(f.AllowedTools) > 0:
		return usagef("--allow-tool goes with --agent-dir")
	case f.AgentCommand == "" && len(f.AgentArgs) > 0:
		return usagef("--agent-arg goes with --agent-command")
	case f.scripted && f.Agent == "" && f.AgentCommand == "" && f.AgentDir == "":
		return usagef("--agent or --agent-command is required")
	case f.scripted && strings.TrimSpace(f.Name) == "":
		return usagef("--name is required")
	}
	return f.checkCopyUsage()
}

// request turns the flags into a request that means the same to a daemon
// with another directory and another environment.
func (f *launchFlags) request() (request daemon.JoinRequest, err error) {
	if err := f.checkUsage(); err != nil {
		return request, err
	}
	if f.ApprovalTimeout < room.MinCardLifetime || f.ApprovalTimeout > room.MaxLongCardLifetime {
		return request, usagef("--approval-timeout must be from 1s to 24h")
	}
	if f.AgentDir != "" {
		if err := f.readAgentDir(); err != nil {
			return request, err
		}
	}
	request = daemon.JoinRequest{Launch: f.Launch, Environ: os.Environ()}
	if request.Project, err = f.project(); err != nil {
		return request, err
	}
	if request.Copies, err = resolveCopies(f.Copies, request.Project); err != nil {
		return request, err
	}
	harness, err := resolve(&request.Launch)
	if err != nil {
		return request, err
	}
	request.Name = cmp.Or(strings.TrimSpace(f.Name), room.Cut(harness.Launcher.Name, room.MaxName))
	if room.Length(request.Name) > room.MaxName {
		return request, fmt.Errorf("the name is longer than %d characters; give a shorter --name", room.MaxName)
	}
	return request, nil
}

// readAgentDir checks the agent directory, and takes from it the Agent's name
// and project, and the variables of its model.
func (f *launchFlags) readAgentDir() error {
	m, err := manifest.Load(f.AgentDir, manifest.Overrides{})
	if err != nil {
		return err
	}
	f.InPlace = f.InPlace || !f.Copies.Sandbox // its tools work in its own folder, whatever the session's is
	f.AgentDir, f.Project, f.Name = m.Root, cmp.Or(f.Project, m.Root), cmp.Or(f.Name, room.Cut(m.Name, room.MaxName))
	key, base := manifest.ProviderVariables(cmp.Or(f.Model, os.Getenv("OTTERS_MODEL"), m.Model))
	for _, name := range []string{key, base} {
		if os.Getenv(name) != "" && !slices.Contains(f.AgentEnv, name) && !slices.Contains(f.PlainEnv, name) {
			f.AgentEnv = append(f.AgentEnv, name)
		}
	}
	return nil
}

// resolve fills in what l takes from this process, and checks it before
// anything is started.
func resolve(l *daemon.Launch) (acp.Config, error) {
	if l.AgentCommand == "" && l.AgentDir == "" {
		l.Agent = cmp.Or(l.Agent, acp.ProtoID)
	}
	l.Settings = daemon.SettingsFrom(os.Environ())
	cwd, err := os.Getwd()
	if err != nil {
		return acp.Config{}, errNoCurrentFolder
	}
	anchor := func(path *string) {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(cwd, *path)
		}
	}
	anchor(&l.TraceFile)
	if strings.Contains(l.AgentCommand, "/") {
		anchor(&l.AgentCommand)
	}
	// "node agent.js" must find its script from another working directory too, such as a copy.
	for i, arg := range l.AgentArgs {
		if info, err := os.Stat(arg); (l.Project != cwd || !l.InPlace) && strings.ContainsAny(arg, "./") && err == nil && info.Mode().IsRegular() {
			anchor(&l.AgentArgs[i])
		}
	}
	return l.Harness(os.Environ())
}

var errNoCurrentFolder = errors.New("the current folder no longer exists; change to another one")

// project returns the absolute project folder, or "" for a private workspace.
func (f *launchFlags) project() (string, error) {
	if f.Project == "" && f.scripted {
		return "", nil
	}
	home, _ := os.UserHomeDir()
	path, err := expand(f.Project)
	if err != nil {
		return "", errNoCurrentFolder
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return "", fmt.Errorf("the project %s is not a folder; give --project an existing one", path)
	}
	for _, broad := range []string{home, "/"} {
		if other, err := os.Stat(broad); f.Project == "" && err == nil && os.SameFile(info, other) {
			return "", fmt.Errorf("the Agent would work in all of %s; change to a project's folder, or name one with --project", path)
		}
	}
	return path, nil
}

// endpointFlag is the --endpoint flag.
type endpointFlag string

func (e *endpointFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(e), "endpoint", "",
		"`URL` of the Room server (default: the link's, else $FREE4CHAT_MCP_URL, else the hosted service)")
}

// locate reads a Room id or link, which may be empty, and picks the endpoint.
func (e endpointFlag) locate(target string) (endpoint string, link room.Link, err error) {
	link.RoomID = strings.TrimSpace(target)
	if room.IsLink(target) {
		if link, err = room.ParseLink(target); err != nil {
			return "", link, err
		}
		endpoint = link.Endpoint()
	} else if strings.Contains(target, "?id=") || strings.Contains(target, "#key=") {
		// Taken for an id, it would send the key to the default server.
		return "", link, errors.New("that looks like part of a Room link; copy the whole link, from http on, and put it in quotes")
	}
	if room.Length(link.RoomID) > room.MaxRoomID {
		return "", link, fmt.Errorf("a Room id has at most %d characters; check it, or give the Room's link", room.MaxRoomID)
	}
	fromEnv := strings.TrimSpace(os.Getenv("FREE4CHAT_MCP_URL"))
	return cmp.Or(string(e), endpoint, fromEnv, room.HostedEndpoint), link, nil
}
