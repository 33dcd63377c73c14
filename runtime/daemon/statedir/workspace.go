package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Workspaces returns the folder that holds every workspace.
func (d Dir) Workspaces() string { return d.path("workspaces") }

// Workspace returns the path of a resident's private folder.
func (d Dir) Workspace(instanceID string) string { return filepath.Join(d.Workspaces(), instanceID) }

// CreateWorkspace makes a resident's private folder if it is missing.
func (d Dir) CreateWorkspace(instanceID string) error {
	if err := os.MkdirAll(d.Workspace(instanceID), 0o700); err != nil {
		return unusable(err)
	}
	return nil
}

// PruneWorkspace removes a workspace unless it holds a file, and reports
// whether it is gone.
func (d Dir) PruneWorkspace(instanceID string) bool { return prune(d.Workspace(instanceID)) }

// PruneWorkspaces prunes every workspace but those that inUse claims.
func (d Dir) PruneWorkspaces(inUse func(instanceID string) bool) {
	entries, _ := os.ReadDir(d.Workspaces()) // missing before the first join
	for _, e := range entries {
		if e.IsDir() && !inUse(e.Name()) {
			d.PruneWorkspace(e.Name())
		}
	}
}

// prune removes a tree of empty folders. It uses rmdir alone, so it cannot
// take a file, not even one that appears while it runs.
func prune(root string) bool {
	var folders []string
	err := filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			return fs.ErrExist
		}
		folders = append(folders, path)
		return err
	})
	for i := len(folders) - 1; i >= 0 && err == nil; i-- {
		err = syscall.Rmdir(folders[i])
	}
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
