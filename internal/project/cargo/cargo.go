// Package cargo keeps the builds of a project and of its copies apart.
//
// Cargo goes by the times of files and not by where they are. So in a build folder
// that the two share, it takes one's build for the other's, and tests that.
package cargo

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/textfile"
)

const maxSettingsBytes = 1 << 20

// Apart returns the environment for a program in the copy at dir. If the variables
// or cargo's settings name a build folder outside it, cargo builds in the copy's
// own target instead.
func Apart(environ []string, dir string) []string {
	variables := []string{"CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"}
	named := slices.ContainsFunc(variables, func(name string) bool { return leaves(dir, dir, env.Get(environ, name)) })
	if !named && !setOutside(environ, dir) {
		return environ
	}
	return append(env.Without(environ, variables...), "CARGO_TARGET_DIR="+filepath.Join(dir, "target"), "CARGO_BUILD_BUILD_DIR={workspace-root}/target")
}

// setOutside looks where cargo does: in dir, in the folders above it and in its home.
func setOutside(environ []string, dir string) bool {
	homes := []string{cmp.Or(env.Get(environ, "CARGO_HOME"), env.Get(environ, "HOME")+"/.cargo")}
	for above, below := dir, ""; above != below; above, below = filepath.Dir(above), above {
		homes = append(homes, filepath.Join(above, ".cargo"))
	}
	for _, home := range homes {
		for _, name := range []string{"config.toml", "config"} {
			text, err := textfile.Read(filepath.Join(home, name), maxSettingsBytes)
			if err != nil { // most have none
				continue
			}
			setting := regexp.MustCompile(`(?m)^[^#\n]*\b(?:target|build)-dir["']?\s*=\s*["']+([^"'\n]*)|^\s*include\s*=`)
			for _, found := range setting.FindAllStringSubmatch(string(text), -1) {
				if found[1] == "" || leaves(dir, filepath.Dir(home), found[1]) { // an included file may set anything
					return true
				}
			}
		}
	}
	return false
}

// leaves reports whether a setting, which may be relative to base, leads out of dir.
func leaves(dir, base, folder string) bool {
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(base, folder)
	}
	rel, err := filepath.Rel(dir, folder)
	return err != nil || !filepath.IsLocal(rel) || strings.Contains(folder, "{cargo-cache-home}")
}
