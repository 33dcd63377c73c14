package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/sandbox/inside"
)

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// resolver follows links as far as a path exists, and remembers those that it
// met. The sandbox gets the same ones, so that a folder has the same names there.
type resolver map[string]string

func (links resolver) resolve(path string) string {
	at, rest := "/", strings.Split(path, "/")
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		to, err := os.Readlink(next)
		if err != nil || followed == maxLinks {
			at = next
			continue
		}
		if links[next], rest, followed = to, append(strings.Split(to, "/"), rest...), followed+1; filepath.IsAbs(to) {
			at = "/"
		}
	}
	return at
}

func realPath(path string) string { return resolver{}.resolve(path) }

// settled returns the mounts by their real paths, parents first, with one for
// each path and each with a Source.
func (p Policy) settled() ([]Mount, error) {
	links, byPath := resolver{}, map[string]Mount{"/tmp": {Kind: memory, Path: "/tmp"}}
	for _, m := range p.Mounts {
		if !filepath.IsAbs(m.Path) || m.Source != "" && !filepath.IsAbs(m.Source) {
			return nil, fmt.Errorf("the sandbox needs an absolute path, not %q", cmp.Or(m.Source, m.Path))
		}
		switch bound := m.Kind == readOnly || m.Kind == writable; {
		case bound && m.Source == "" && !exists(m.Path): // a Source is no guess, so one that is missing is an error
			continue
		case m.Kind == link:
			if to, err := os.Readlink(m.Path); err == nil {
				links[m.Path] = to
			}
			continue
		case m.Kind == hidden || m.Kind == absent:
			m.Path = realPath(m.Path)
		case m.Kind == file || m.Source != "": // a link at the path itself is replaced
			m.Path = filepath.Join(links.resolve(filepath.Dir(m.Path)), filepath.Base(m.Path))
		default:
			m.Path = links.resolve(m.Path)
		}
		m.Source = cmp.Or(m.Source, m.Path)
		byPath[m.Path] = m
	}
	for path, to := range links {
		if _, taken := byPath[path]; !taken {
			byPath[path] = Mount{Kind: link, Path: path, Source: to}
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b Mount) int { return strings.Compare(a.Path, b.Path) }), nil
}

// layer returns the folder of scratch that keeps a mount's writes.
func (m Mount) layer(scratch string) string {
	return filepath.Join(scratch, fmt.Sprintf("%s-%.8x", m.Kind, sha256.Sum256([]byte(m.Path))))
}

// plan returns the steps that carry out p, and their mounts by path. The Source of
// a Receive step is the lower layer of its overlay, if it has one.
func (p Policy) plan(scratch string) (steps []inside.Step, placed map[string]Mount, err error) {
	mounts, err := p.settled()
	if err != nil {
		return nil, nil, err
	}
	placed = map[string]Mount{}
	for _, m := range mounts {
		var holder Mount // the nearest above m
		for dir := m.Path; holder.Kind == "" && dir != "/"; holder = placed[dir] {
			dir = filepath.Dir(dir)
		}
		if m.Kind == absent && holder.Kind == overlay {
			holder.without = append(holder.without, strings.TrimPrefix(m.Path, holder.Path))
			placed[holder.Path] = holder
			continue
		} else if m.Kind == absent { // a link has led out of it
			m.Kind = hidden
		}
		step, needed := m.step(holder)
		if !needed {
			continue
		}
		if m.Kind == private {
			step.Source = m.layer(scratch)
			if err := os.MkdirAll(step.Source, 0o700); err != nil {
				return nil, nil, err
			}
		}
		placed[m.Path], steps = m, append(steps, step)
	}
	return steps, placed, nil
}

// step returns what puts m in place within holder, if anything has to.
func (m Mount) step(holder Mount) (step inside.Step, needed bool) {
	bound := holder.Kind == readOnly || holder.Kind == writable
	beneath := filepath.Join(holder.Source, strings.TrimPrefix(m.Path, holder.Path)) // what holder shows there
	step = inside.Step{Path: m.Path, Source: m.Source, Data: m.Data, Own: !bound}
	needed = holder.Kind != readOnly || exists(beneath) // or there is nothing to mount on
	switch m.Kind {
	case readOnly:
		step.Op, needed = inside.BindReadOnly, needed && (holder.Kind != readOnly || beneath != m.Source)
	case writable, private:
		step.Op = inside.BindWritable
	case overlay:
		step.Op = inside.Receive
	case bare:
		step.Op, step.Source = inside.Receive, ""
	case memory:
		step.Op = inside.Memory
	case hidden:
		step.Op, needed = inside.Cover, (bound || holder.Kind == overlay) && exists(beneath)
		// In a copy, the cover also keeps the mounts within it from leaving files.
		needed = needed || holder.Kind == writable && holder.Source != holder.Path
	case file:
		step.Op, needed = inside.Write, !bound
	case seed:
		step.Op, needed = inside.WriteOnce, !bound
	case link:
		step.Op, needed = inside.Symlink, !bound && holder.Kind != overlay
	}
	return step, needed
}
