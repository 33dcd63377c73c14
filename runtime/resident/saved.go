package resident

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const maxSavedFiles = 32 // in each folder

// savedFiles are the files from the Room that a resident has written to its
// workspace. It removes only those, and only while they are as it wrote them.
// It is safe for concurrent use.
type savedFiles struct {
	mu       sync.Mutex
	byFolder map[string][]fs.FileInfo // oldest first
}

// write saves a file, and removes the oldest of its folder if they are too many.
func (s *savedFiles) write(path string, data []byte) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err == nil {
		removeUnchanged(folder, s.add(folder, info))
	}
	return err
}

func (s *savedFiles) add(folder string, info fs.FileInfo) (surplus []fs.FileInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byFolder == nil {
		s.byFolder = map[string][]fs.FileInfo{}
	}
	files := append(slices.DeleteFunc(s.byFolder[folder], func(f fs.FileInfo) bool { return f.Name() == info.Name() }), info)
	n := max(0, len(files)-maxSavedFiles)
	s.byFolder[folder] = files[n:]
	return files[:n]
}

func (s *savedFiles) removeAll() {
	s.mu.Lock()
	all := s.byFolder
	s.byFolder = nil
	s.mu.Unlock()
	for folder, files := range all {
		removeUnchanged(folder, files)
	}
}

func removeUnchanged(folder string, files []fs.FileInfo) {
	for _, was := range files {
		path := filepath.Join(folder, was.Name())
		if now, err := os.Lstat(path); err == nil && now.Size() == was.Size() && now.ModTime().Equal(was.ModTime()) {
			_ = os.Remove(path) // what stays is reported with the workspace
		}
	}
}
