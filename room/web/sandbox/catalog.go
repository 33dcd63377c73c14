package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/textfile"
	"free4chat-agent/room"
)

const (
	catalogFile     = "catalog.json"
	catalogVersion  = 1
	maxCatalogBytes = 64 << 10
	maxPageBytes    = 4 << 20
	maxApps         = 32
	maxID           = 32
	maxLabel        = 64
)

// listing is an App in catalog.json.
type listing struct {
	ID             string `json:"id"`
	Label          string `json:"label"`
	Path           string `json:"path"`
	Status         string `json:"status"`
	ClipboardWrite bool   `json:"clipboardWrite"`
}

// Catalog returns the built-in Room Apps and, unless dir is empty, those of its
// catalog.json. A listing with the id of a built-in App replaces or disables it.
func Catalog(dir string) ([]room.CatalogApp, error) {
	const checklist = "Checklist"
	apps := []room.CatalogApp{{
		ID: "checklist", Label: checklist,
		Page: document(checklist, "", source("checklist.css"), source("checklist.html"), source("checklist.js")),
	}}
	if dir == "" {
		return apps, nil
	}
	file := filepath.Join(dir, catalogFile)
	data, err := textfile.Read(file, maxCatalogBytes)
	if err != nil {
		return nil, fmt.Errorf("read the catalog of Room Apps: %w", err)
	}
	listings, err := parseCatalog(file, data)
	if err != nil {
		return nil, err
	}
	for _, l := range listings {
		apps = slices.DeleteFunc(apps, func(a room.CatalogApp) bool { return a.ID == l.ID })
		if l.Status == "disabled" {
			continue
		}
		page, err := readPage(dir, l.Path)
		if err != nil {
			return nil, fmt.Errorf("%s: App %s: %w", file, l.ID, err)
		}
		apps = append(apps, room.CatalogApp{ID: l.ID, Label: l.Label, ClipboardWrite: l.ClipboardWrite, Page: string(page)})
	}
	if len(apps) > maxApps {
		return nil, fmt.Errorf("%s: there are %d Apps with the built-in ones, and the limit is %d", file, len(apps), maxApps)
	}
	return apps, nil
}

func parseCatalog(file string, data []byte) ([]listing, error) {
	const shape = `it must look like {"version": 1, "apps": [{"id": "poll", "label": "Poll", "path": "poll.html"}]}`
	var catalog struct {
		Version int       `json:"version"`
		Apps    []listing `json:"apps"`
	}
	err := json.Unmarshal(data, &catalog)
	if catalog.Version > catalogVersion {
		return nil, fmt.Errorf("%s has version %d, and this program reads version %d; upgrade the program", file, catalog.Version, catalogVersion)
	}
	if err == nil { // again, to catch a misspelt key
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&catalog)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; %s", textfile.ExplainJSON(file, data, err), shape)
	}
	if catalog.Version != catalogVersion || catalog.Apps == nil {
		return nil, fmt.Errorf("%s: %s", file, shape)
	}
	for i := range catalog.Apps {
		l := &catalog.Apps[i]
		l.ID, l.Label, l.Path = strings.TrimSpace(l.ID), strings.TrimSpace(l.Label), strings.TrimSpace(l.Path)
		l.Status = cmp.Or(strings.ToLower(strings.TrimSpace(l.Status)), "active")
		if err := l.check(catalog.Apps[:i]); err != nil {
			return nil, fmt.Errorf("%s: entry %d: %w", file, i+1, err)
		}
	}
	return catalog.Apps, nil
}

func (l listing) check(earlier []listing) error {
	switch {
	case !room.IsAppInstanceID(l.ID) || len(l.ID) > maxID || strings.Contains(l.ID, ":"):
		return fmt.Errorf("id must be 1 to %d lower-case letters, digits or dashes, and not start with a dash", maxID)
	case l.ID == "generated":
		return errors.New("the id generated is kept for Generated Apps; choose another")
	case slices.ContainsFunc(earlier, func(other listing) bool { return other.ID == l.ID }):
		return fmt.Errorf("an earlier App has the id %s", l.ID)
	case l.Status == "disabled":
		return nil
	case l.Status != "active":
		return errors.New("status must be active or disabled")
	case !room.IsLabel(l.Label, maxLabel):
		return fmt.Errorf("label must be one line of 1 to %d characters", maxLabel)
	case l.Path == "":
		return errors.New("path must name an HTML file in this folder, or a folder with an index.html")
	}
	return nil
}

// readPage reads the document at a path, which is relative to dir even if it
// starts with a slash.
func readPage(dir, name string) ([]byte, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !fs.ValidPath(name) {
		return nil, errors.New("path must stay within the catalog's folder")
	}
	name = filepath.Join(dir, name)
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		name = filepath.Join(name, "index.html")
	}
	return textfile.Read(name, maxPageBytes)
}
