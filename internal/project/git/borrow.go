package git

import (
	"bytes"
	"context"
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// lend gives tracked files, whose paths start with prefix, the versions that
// the index has for them. It settles those that are sure to be the file's very
// bytes: git saw the file with these times, and converted nothing. A change of
// line ends shows in the size, and any other conversion in the attributes.
func (r *Repo) lend(ctx context.Context, prefix string, versions []*Version) error {
	wanted := make(map[string]*Version, len(versions))
	var names strings.Builder
	for _, v := range versions {
		wanted[v.Path[len(prefix):]] = v
		names.WriteString(v.Path[len(prefix):] + "\x00")
	}
	var (
		asking    errgroup.Group
		converted map[string]string
		written   time.Time
		entries   []indexEntry
	)
	asking.Go(func() (err error) { converted, err = r.converted(ctx, names.String()); return err })
	asking.Go(func() (err error) { written, err = r.indexTime(ctx); return err })
	asking.Go(func() (err error) { entries, err = r.index(ctx); return err })
	if err := asking.Wait(); err != nil {
		return err
	}
	for _, e := range entries {
		if v := wanted[e.path]; v != nil && e.size == v.Size && len(e.id) == 2*sha1.Size {
			v.ID, v.lender, v.copies = e.id, r, nil
			v.settled = e.saw(v.File) && v.Changed < written.UnixNano() && converted[e.path] == ""
		}
	}
	return nil
}

// stillLent tries one version of each lender, which may have been removed or made anew.
func stillLent(ctx context.Context, versions []Version) bool {
	tried := map[string]bool{}
	for _, v := range versions {
		if v.lender == nil || tried[v.lender.Dir] {
			continue
		}
		if _, err := v.lender.query(ctx, "cat-file", "-e", v.ID); err != nil {
			return false
		}
		tried[v.lender.Dir] = true
	}
	return true
}

type indexEntry struct {
	path, id string
	size     int64  // of the object; -1 if the repository lacks it
	stat     string // of the file, as git ls-files --debug prints it
}

func (e indexEntry) saw(f File) bool {
	const second = int64(time.Second)
	return strings.HasPrefix(e.stat, fmt.Sprintf("  ctime: %d:%d\n  mtime: %d:%d\n", f.Changed/second, f.Changed%second, f.ModTime/second, f.ModTime%second)) &&
		strings.Contains(e.stat, "size: "+strconv.FormatInt(f.Size, 10)+"\t") // git zeroes it when in doubt
}

func (r *Repo) index(ctx context.Context) ([]indexEntry, error) {
	out, err := r.query(ctx, "ls-files", "-z", "--stage", "--debug")
	if err != nil {
		return nil, err
	}
	var entries []indexEntry
	var ids, sizes strings.Builder
	for out != "" { // "MODE ID STAGE\tPATH\0", then lines up to one with flags
		var e indexEntry
		_, out, _ = strings.Cut(out, " ")
		e.id, out, _ = strings.Cut(out, " ")
		_, out, _ = strings.Cut(out, "\t")
		e.path, out, _ = strings.Cut(out, "\x00")
		e.stat, out, _ = strings.Cut(out, "flags: ")
		_, out, _ = strings.Cut(out, "\n")
		entries = append(entries, e)
		ids.WriteString(e.id + "\n")
	}
	err = r.run(ctx, Command{Args: catFile("--batch-check=%(objectsize)"), Stdin: strings.NewReader(ids.String()), Stdout: &sizes})
	out = sizes.String()
	for i := range entries {
		var line string
		var missing error
		line, out, _ = strings.Cut(out, "\n")
		if entries[i].size, missing = strconv.ParseInt(line, 10, 64); missing != nil {
			entries[i].size = -1
		}
	}
	return entries, err
}

func catFile(mode string) []string {
	return []string{"--no-replace-objects", "cat-file", "--buffer", mode}
}

func (r *Repo) indexTime(ctx context.Context) (time.Time, error) {
	name, err := r.query(ctx, "rev-parse", "--git-path", "index")
	if name = strings.TrimSuffix(name, "\n"); !filepath.IsAbs(name) {
		name = filepath.Join(r.Dir, name)
	}
	if err != nil {
		return time.Time{}, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// converted returns those of the names, each ended by NUL, that have a filter
// or an encoding, each with "filter.NAME" or "working-tree-encoding.NAME".
func (r *Repo) converted(ctx context.Context, names string) (map[string]string, error) {
	var out strings.Builder
	err := r.run(ctx, Command{Args: []string{"check-attr", "-z", "--stdin", "--all"}, Env: []string{"GIT_FLUSH=0"}, Stdin: strings.NewReader(names), Stdout: &out})
	converted := map[string]string{}
	for fields := strings.Split(out.String(), "\x00"); len(fields) >= 3; fields = fields[3:] { // path, attribute, value
		if fields[2] != "unset" && (fields[1] == "filter" || fields[1] == "working-tree-encoding" && converted[fields[0]] == "") {
			converted[fields[0]] = fields[1] + "." + fields[2]
		}
	}
	return converted, err
}

// Contents returns the bytes of versions by their IDs, or a link's target. It
// lacks those that were not kept, or that the repository has lost since.
func Contents(ctx context.Context, versions []Version) map[string][]byte {
	contents := map[string][]byte{}
	borrowed := map[*Repo][]string{}
	for _, v := range versions {
		switch {
		case v.lender != nil:
			borrowed[v.lender] = append(borrowed[v.lender], v.ID)
		case v.copies != nil:
			data := make([]byte, v.Size)
			if _, err := v.copies.file.ReadAt(data, v.offset); err == nil {
				contents[v.ID] = data
			}
		}
	}
	for r, ids := range borrowed {
		var out bytes.Buffer
		_ = r.run(ctx, Command{Args: catFile("--batch=%(objectsize)"), Stdin: strings.NewReader(strings.Join(ids, "\n")), Stdout: &out})
		for _, id := range ids {
			line, _ := out.ReadString('\n')
			if size, err := strconv.Atoi(strings.TrimSpace(line)); err == nil && size < out.Len() {
				contents[id] = out.Next(size + 1)[:size:size]
			}
		}
	}
	return contents
}
