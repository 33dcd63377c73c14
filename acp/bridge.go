package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"free4chat-agent/internal/proc"
)

const (
	installTimeout   = 10 * time.Minute // the packages weigh up to 450 MB
	progressInterval = 15 * time.Second
)

// bridge is an npm package that puts ACP in front of an agent.
type bridge struct{ pkg, version, bin string }

func (b bridge) String() string { return b.pkg + "@" + b.version }

func (b bridge) dir(stateDir string) string {
	return filepath.Join(stateDir, "bridges", b.pkg, b.version)
}

// entry checks the installation in dir and returns the script to run.
func (b bridge) entry(dir string) (string, error) {
	root := filepath.Join(dir, "node_modules", b.pkg)
	data, err := os.ReadFile(filepath.Join(root, "package.json"))
	if err != nil {
		return "", err
	}
	var manifest struct {
		Name, Version string
		Bin           map[string]string
	}
	if err := json.Unmarshal(data, &manifest); err != nil {
		return "", fmt.Errorf("read its package.json: %w", err)
	}
	script := manifest.Bin[b.bin]
	if manifest.Name != b.pkg || manifest.Version != b.version || !filepath.IsLocal(script) {
		return "", fmt.Errorf("it is %s@%s with the entry %q", manifest.Name, manifest.Version, script)
	}
	entry := filepath.Join(root, script)
	_, err = os.Stat(entry)
	return entry, err
}

// prepareBridge returns the bridge's entry script. It installs into a staging
// folder and renames that, so a half-finished install is never run.
func (c Config) prepareBridge(ctx context.Context, env []string) (string, error) {
	b := c.Launcher.bridge
	dir := b.dir(c.StateDir)
	if entry, err := b.entry(dir); err == nil {
		return entry, nil
	}
	unwritable := func(err error) error {
		return &Error{Code: CodeBridgeCache, Detail: err.Error(), Text: fmt.Sprintf("Cannot store %s. Check the permissions and free space of the state directory.", b)}
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", unwritable(err)
	}
	removeStaleStaging(filepath.Dir(dir))
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".staging-")
	if err != nil {
		return "", unwritable(err)
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := c.npmInstall(ctx, staging, env); err != nil {
		return "", err
	}
	if _, err := b.entry(staging); err != nil {
		return "", &Error{Code: CodeBridgeInvalid, Detail: err.Error(), Text: fmt.Sprintf("What npm installed is not %s. Try again for a clean install.", b)}
	}
	if entry, err := b.entry(dir); err == nil {
		return entry, nil // another join was quicker
	}
	moved := errors.Join(os.RemoveAll(dir), os.Rename(staging, dir))
	entry, err := b.entry(dir)
	if err != nil {
		return "", unwritable(errors.Join(moved, err))
	}
	return entry, nil
}

// removeStaleStaging reclaims the space of installs that a crash cut short.
func removeStaleStaging(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name()[0] == '.' && time.Since(info.ModTime()) > 2*installTimeout {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}

func (c Config) npmInstall(ctx context.Context, staging string, env []string) error {
	b := c.Launcher.bridge
	npm, found := proc.LookPath("npm", "", env)
	if !found {
		return &Error{Code: CodeNoNpm, Text: fmt.Sprintf("%s has to be installed first, and npm is not on PATH. Install Node.js 22 or later, with npm.", b)}
	}
	output := &stderrLog{secrets: c.Secrets}
	tree, err := proc.Start(proc.Spec{
		Argv: []string{npm, "install", "--prefix", staging, "--ignore-scripts", "--no-audit", "--no-fund", "--no-progress", "--loglevel=error", b.String()},
		Dir:  staging, Env: env, Stdout: output, Stderr: output, Ledger: c.Ledger, Grace: endGrace,
	})
	if err == nil {
		err = c.awaitInstall(ctx, tree)
		tree.End()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Code: CodeBridgeTimeout, Text: fmt.Sprintf("Installing %s took over %s. Check the network and try again.", b, installTimeout)}
	}
	return &Error{Code: CodeBridgeInstall, Detail: output.tail(), Text: fmt.Sprintf("npm could not install %s (%v). Check the network and try again.", b, err)}
}

func (c Config) awaitInstall(ctx context.Context, npm *proc.Tree) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	began := time.Now()
	c.Progress(fmt.Sprintf("Installing %s with npm; this happens once and can take a few minutes.", c.Launcher.bridge))
	for {
		select {
		case <-npm.Done():
			return npm.Wait()
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			c.Progress(fmt.Sprintf("Still installing (%s).", time.Since(began).Round(time.Second)))
		}
	}
}
