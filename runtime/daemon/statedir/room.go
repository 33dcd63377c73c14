package statedir

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"free4chat-agent/internal/safefile"
)

const (
	maxRoomsAtOnce = 16 // of one project
	// roomPatience rides out an up command that is still stopping.
	roomPatience = 500 * time.Millisecond
	projectFile  = "project.json"
	firstRoom    = "room.db"
)

// RoomFile is a claim on the file that keeps a project's Room.
type RoomFile struct {
	Path    string
	Second  bool // the project's usual file is claimed by another process
	Release func()
}

// project is what a folder of Room files says of whose they are.
type project struct {
	Path  string `json:"path"`
	Inode uint64 `json:"inode"`
}

func identify(path string) (project, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return project{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return project{}, err
	}
	return project{path, info.Sys().(*syscall.Stat_t).Ino}, nil
}

// folder is the project's own among the Rooms, relative to the state directory.
func (p project) folder() string {
	sum := sha256.Sum256([]byte(p.Path))
	return filepath.Join("rooms", fmt.Sprintf("%.40s-%x", strings.Trim(filepath.Base(p.Path), "/."), sum[:8]))
}

// ClaimRoom claims the first of a project's Room files that no other process
// has. The file need not exist yet.
func (d Dir) ClaimRoom(ctx context.Context, projectPath string) (RoomFile, error) {
	p, err := identify(projectPath)
	if err != nil {
		return RoomFile{}, err
	}
	about, _ := json.Marshal(p) // of a string and a number
	if err := safefile.Write(d.path(p.folder(), projectFile), about); err != nil {
		return RoomFile{}, unusable(err)
	}
	name, patience := firstRoom, roomPatience
	for n := 1; n <= maxRoomsAtOnce; n++ {
		file := filepath.Join(p.folder(), name)
		if release, err := d.lock(ctx, file+".lock", patience, nil); !errors.Is(err, ErrLocked) {
			return RoomFile{d.path(file), n > 1, release}, err
		}
		name, patience = fmt.Sprintf("room-%d.db", n+1), 0
	}
	return RoomFile{}, fmt.Errorf("%d Rooms of this project are open already; end one with Ctrl-C, or add --temporary", maxRoomsAtOnce)
}

// SetAside gives the file another name, which it returns, or "" if there is no file.
func (f RoomFile) SetAside(now time.Time) (string, error) {
	aside := strings.TrimSuffix(f.Path, ".db") + now.Format("-until-2006-01-02-150405.000.db")
	switch err := os.Rename(f.Path, aside); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", unusable(err)
	}
	return aside, nil
}

// FormerRoom looks for the Room of a project that is gone, and that may have
// been moved to projectPath. That is only a guess: inodes are used again.
func (d Dir) FormerRoom(projectPath string) (file, formerPath string) {
	now, err := identify(projectPath)
	if err != nil {
		return "", ""
	}
	folders, _ := os.ReadDir(d.path("rooms")) // missing before the first Room
	for _, folder := range folders {
		var was project
		about, _ := os.ReadFile(d.path("rooms", folder.Name(), projectFile))
		if json.Unmarshal(about, &was) != nil || was.Inode != now.Inode && filepath.Base(was.Path) != filepath.Base(now.Path) {
			continue
		}
		if file := d.path("rooms", folder.Name(), firstRoom); !exists(was.Path) && exists(file) {
			return file, was.Path
		}
	}
	return "", ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
