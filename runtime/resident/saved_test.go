package resident

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyUnchangedFilesFromTheRoomAreRemoved(t *testing.T) {
	var saved savedFiles
	dir := t.TempDir()
	err := os.WriteFile(filepath.Join(dir, "mesh.obj"), nil, 0o600)
	for n := range maxSavedFiles + 5 {
		err = errors.Join(err, saved.write(filepath.Join(dir, fmt.Sprint(n)), []byte("image")))
	}
	if all, _ := os.ReadDir(dir); err != nil || len(all) != maxSavedFiles+1 {
		t.Fatalf("%d files, %v", len(all), err)
	}
	err = os.WriteFile(filepath.Join(dir, "7"), []byte("image, marked up"), 0o600)
	saved.removeAll()
	if left, _ := os.ReadDir(dir); err != nil || len(left) != 2 || left[0].Name() != "7" || left[1].Name() != "mesh.obj" {
		t.Errorf("left: %v, %v", left, err)
	}
}
