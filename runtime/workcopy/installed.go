package workcopy

import (
	"context"
	"path"
	"slices"

	"free4chat-agent/internal/project/disk"
)

// installed is the dependency folders that a stage takes from a copy.
type installed struct {
	top     string // the copy's
	folders map[string]bool
}

func (in installed) has(name string) bool { return in.folders[name] || below(name, in.folders) }

// takeInstalled plans the folders that lie beside a manifest in the copy at top,
// in place of the project's.
func (f *filler) takeInstalled(ctx context.Context, top string) error {
	beside := map[string][]string{
		"package.json": {"node_modules"}, "pyproject.toml": {".venv", "venv"}, "setup.py": {".venv", "venv"}, "requirements.txt": {".venv", "venv"},
	}
	f.installed = installed{top, map[string]bool{}}
	at := disk.At(top)
	defer at.Close()
	var files []disk.File
	for _, own := range f.own {
		for _, name := range beside[path.Base(own.Path)] {
			dir := path.Join(path.Dir(own.Path), name)
			folder, err := at.Stat(dir)
			if err != nil || !folder.Mode.IsDir() || f.own.HasFolder(dir) || f.installed.has(dir) {
				continue
			}
			inside, err := (&sorter{project: &original{top: top}}).walk(ctx, dir, func(string) bool { return true })
			if err != nil {
				return err
			}
			f.installed.folders[dir], files = true, append(append(files, folder), inside...)
		}
	}
	f.extras = append(slices.DeleteFunc(f.extras, func(x disk.File) bool { return f.installed.has(x.Path) }), files...)
	slices.SortFunc(f.extras, disk.ByPath)
	return nil
}
