package cargo_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/project/cargo"
)

func TestOnlyABuildFolderOutsideTheCopyIsReplaced(t *testing.T) {
	const own, operators = "copies/1/.cargo/config.toml", "home/.cargo/config.toml"
	for name, c := range map[string]struct {
		variable, file, text string
		replaced             bool
	}{
		"nothing set":          {},
		"a variable":           {variable: "CARGO_TARGET_DIR=/builds", replaced: true},
		"its other spelling":   {variable: "CARGO_BUILD_TARGET_DIR=../builds", replaced: true},
		"a variable within":    {variable: "CARGO_TARGET_DIR=ROOT/copies/1/out"},
		"the operator's":       {file: operators, text: "\ufeff[build]\r\ntarget-dir = 'builds'\r\n", replaced: true},
		"another home":         {variable: "CARGO_HOME=ROOT/rust", file: "rust/config", text: `build.build-dir = "/builds"`, replaced: true},
		"a folder above":       {file: "copies/.cargo/config.toml", text: `build = { "target-dir" = "builds" }`, replaced: true},
		"an included file":     {file: operators, text: `include = ["more.toml"]`, replaced: true},
		"a comment":            {file: operators, text: "[build]\n# target-dir = \"/builds\"\njobs = 2"},
		"the project's within": {file: own, text: "[build]\ntarget-dir = \"out\"\nbuild-dir = \"{workspace-root}/work\""},
		"the project's beside": {file: own, text: "[build]\ntarget-dir = \"../out\"", replaced: true},
		"in cargo's home":      {file: own, text: "[build]\nbuild-dir = \"{cargo-cache-home}/work\"", replaced: true},
	} {
		root := t.TempDir()
		if file := filepath.Join(root, c.file); c.file != "" && (os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, []byte(c.text), 0o644) != nil) {
			t.Fatal("the settings could not be written")
		}
		got := cargo.Apart([]string{"HOME=" + root + "/home", strings.ReplaceAll(c.variable, "ROOT", root)}, root+"/copies/1")
		if replaced := env.Get(got, "CARGO_TARGET_DIR") == root+"/copies/1/target"; replaced != c.replaced || env.Get(got, "CARGO_BUILD_TARGET_DIR") != "" {
			t.Errorf("%s: the environment is %q", name, got)
		}
	}
}
