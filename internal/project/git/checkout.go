package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/project/disk"
)

// Checkout is the state of a repository, apart from its files: enough to give
// a copy of those a repository of its own.
type Checkout struct {
	Branch   string   // "" if HEAD is detached
	Commit   string   // "" before the first
	Objects  []string // the folders that hold its objects
	Excludes string   // the ignore patterns that are in no .gitignore

	repo           *Repo
	format         string
	gitDir, common string
	refs           string // as in packed-refs
	config         map[string]string
}

// ReadCheckout reads the state of a repository.
func ReadCheckout(ctx context.Context, r *Repo) (Checkout, error) {
	c := Checkout{repo: r, config: map[string]string{}}
	run := runner(r.run)
	var asking errgroup.Group
	asking.Go(func() error {
		out, err := run.text(ctx, nil, "", "rev-parse", "--path-format=absolute", "--show-object-format", "--git-dir", "--git-common-dir", "--verify", "--quiet", "HEAD")
		if lines := append(strings.Split(out, "\n"), ""); len(lines) > 3 && (err == nil || saidNo(err)) {
			c.format, c.gitDir, c.common, c.Commit, err = lines[0], lines[1], lines[2], lines[3], nil
		}
		return err
	})
	asking.Go(func() (err error) { c.Branch, err = r.Branch(ctx); return err })
	asking.Go(func() (err error) {
		c.refs, err = r.query(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
		return err
	})
	asking.Go(func() error {
		out, err := r.query(ctx, "config", "--list", "-z")
		for record := range records(out) {
			key, value, given := strings.Cut(record, "\n")
			if c.config[key] = value; !given {
				c.config[key] = "true"
			}
		}
		return err
	})
	if err := asking.Wait(); err != nil {
		return Checkout{}, err
	}
	if c.Branch == c.Commit {
		c.Branch = ""
	}
	c.Objects = withAlternates(nil, c.common+"/objects")
	c.Excludes = textOf(c.globalExcludes()) + "\n" + textOf(c.common+"/info/exclude")
	return c, nil
}

// textOf returns a file that git may do without.
func textOf(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

func (c Checkout) globalExcludes() string {
	home := env.Get(c.repo.env, "HOME")
	name := cmp.Or(c.config["core.excludesfile"], cmp.Or(env.Get(c.repo.env, "XDG_CONFIG_HOME"), home+"/.config")+"/git/ignore")
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return from(c.repo.Top, name)
}

func from(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func withAlternates(found []string, objects string) []string {
	if slices.Contains(found, objects) {
		return found
	}
	found = append(found, objects)
	for line := range strings.Lines(textOf(objects + "/info/alternates")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			found = withAlternates(found, from(objects, line))
		}
	}
	return found
}

// copiedSettings is all that a copy gets of the configuration. None can hold a
// credential or name a program.
var copiedSettings = []string{"core.autocrlf", "core.eol", "core.filemode", "core.ignorecase", "core.precomposeunicode", "core.symlinks", "user.name", "user.email"}

// Imitate gives the folder top a repository at the same branch and commit, with
// the same index, which borrows from the folders objects. If it has one already,
// the other branches and the objects in it stay.
func (c Checkout) Imitate(top string, objects []string) error {
	files := map[string]string{"HEAD": c.Commit + "\n", "objects/info/alternates": strings.Join(objects, "\n") + "\n"}
	if c.Branch != "" {
		files["HEAD"] = "ref: refs/heads/" + c.Branch + "\n"
	}
	outer, at, source := disk.At(top), disk.At(top+"/.git"), disk.At(c.gitDir)
	defer outer.Close()
	defer at.Close()
	defer source.Close()
	if c.Branch != "" && c.Commit != "" {
		files["refs/heads/"+c.Branch] = c.Commit + "\n"
	}
	if shallow := textOf(c.common + "/shallow"); shallow != "" {
		files["shallow"] = shallow
	}
	if _, damaged := outer.Stat(".git/HEAD"); damaged != nil || writeFiles(at, files) != nil {
		at.Close()
		files["packed-refs"], files["info/exclude"] = c.refs, c.Excludes
		if err := cmp.Or(outer.Remove(".git"), outer.MakeFolder(".git"), layOut(top+"/.git", c.format, c.settings(), files)); err != nil {
			return err
		}
	}
	shared, _ := filepath.Glob(c.gitDir + "/sharedindex.*") // the rest of a split index
	var err error
	for _, name := range append(shared, "index") {
		err = cmp.Or(err, at.Remove(path.Base(name)))
		if f, absent := source.Stat(path.Base(name)); absent == nil {
			err = cmp.Or(err, at.Copy(f, source))
		}
	}
	return err
}

func (c Checkout) settings() string {
	// The files keep their sizes and times, so the index is good as it is.
	text := []byte("bare = false\nlogAllRefUpdates = true\ncheckStat = minimal\ntrustctime = false\n")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, key := range copiedSettings {
		if value, set := c.config[key]; set {
			section, name, _ := strings.Cut(key, ".")
			text = fmt.Appendf(text, "[%s]\n%s = \"%s\"\n", section, name, quote.Replace(value))
		}
	}
	return string(text)
}

// Unfilled returns what the working tree, whose files are given, has no real
// content for: submodules, each with a slash, and files whose filter has not run.
func (c Checkout) Unfilled(ctx context.Context, files Entries) ([]string, error) {
	var unfilled []string
	if files.Find(".gitmodules").ID != "" {
		out, _ := c.repo.query(ctx, "config", "-z", "--no-includes", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`) // it may list none
		for record := range records(out) {
			if _, dir, _ := strings.Cut(record, "\n"); filepath.IsLocal(dir) && !files.HasFolder(path.Clean(dir)) && isFolder(c.repo.Dir+"/"+dir) {
				unfilled = append(unfilled, path.Clean(dir)+"/")
			}
		}
	}
	if !slices.ContainsFunc(files, func(f Entry) bool {
		return strings.HasSuffix(f.Path, ".gitattributes") && !f.IsLink() && strings.Contains(textOf(c.repo.Dir+"/"+f.Path), "filter=")
	}) {
		return unfilled, nil
	}
	var names strings.Builder
	for _, f := range files {
		names.WriteString(f.Path + "\x00")
	}
	converted, err := c.repo.converted(ctx, names.String())
	at := disk.At(c.repo.Dir)
	defer at.Close()
	for _, f := range files {
		switch filter := converted[f.Path]; {
		case filter == "filter.lfs":
			f.Size = min(f.Size, 64)
			if head, _ := at.Read(f.File); bytes.HasPrefix(head, []byte("version https://git-lfs.")) {
				unfilled = append(unfilled, f.Path)
			}
		case strings.HasPrefix(filter, "filter.") && c.config[filter+".smudge"]+c.config[filter+".clean"]+c.config[filter+".process"] == "":
			unfilled = append(unfilled, f.Path)
		}
	}
	return unfilled, err
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}
