package manifest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"free4chat-agent/harness/agentdir/manifest"
)

// directory writes files, those under usr/bin as executables.
func directory(tb testing.TB, files map[string]string) string {
	tb.Helper()
	root := tb.TempDir()
	for name, content := range files {
		path, mode := filepath.Join(root, name), os.FileMode(0o644)
		if strings.HasPrefix(name, "usr/bin/") && !strings.HasSuffix(name, ".txt") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			tb.Fatal(err)
		}
	}
	return root
}

func load(t *testing.T, files map[string]string, flags manifest.Overrides) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Load(directory(t, files), flags)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func toolNames(m *manifest.Manifest) (names []string) {
	for _, t := range m.Tools {
		names = append(names, t.Name)
	}
	return names
}

func TestBareFolderOffersItsContextFilesAndPrograms(t *testing.T) {
	m := load(t, map[string]string{
		"etc/context/a.md": "lower\r\ncase\r\n", "etc/context/Z.MD": "\ufeff upper ", "etc/context/empty.md": "\n", "etc/context/x.txt": "no",
		"usr/bin/jq": "", "usr/bin/fetch.sh": "", "usr/bin/notes.txt": "", "usr/bin/.hidden": "",
	}, manifest.Overrides{})
	if got, want := m.Prompt(), "## Z.MD\n\nupper\n\n\n---\n\n## a.md\n\nlower\ncase\n"; got != want {
		t.Errorf("prompt = %q, want %q", got, want)
	}
	if got := toolNames(m); !slices.Equal(got, []string{"fetch_sh", "jq"}) || len(m.Warnings) != 1 || m.Name != "agent" || m.Declarative {
		t.Errorf("tools %q, warnings %q, name %q", got, m.Warnings, m.Name)
	}
}

const declarative = `name: librarian
model: ollama/qwen3
id: written-by-a-daemon
configs: {memory-strategy: sliding, max-iterations: "8", temperature: 0, theirs: [1]}
context:
  - {name: SOUL, file: /etc/context/b.md, description: Tone}
  - {name: OUTSIDE, file: ../../../../../etc/passwd}
  - a
tools:
  - {name: jq, description: Filter JSON, binary: usr/bin/jq, usage: etc/data/jq.md}
capabilities: [note_save, {name: note_list}]
envs: [ONE, {key: TWO, description: A second}]
`

func TestDeclaredListsAreTakenExactlyHoweverTheFileWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(declarative)
	for name, text := range map[string]string{
		"etc/agent.yaml": declarative,
		"etc/Agent.YML":  "\ufeff\r\n" + strings.NewReplacer("\n", "\r\n\r\n", "name:", "Name:", "max-iterations", "MAX_ITERATIONS").Replace(declarative),
		"etc/agent.yml":  utf16,
		"etc/Agent.yaml": strings.NewReplacer(": ", ":\u00a0", "  ", "\u00a0\u00a0").Replace(declarative),
	} {
		m := load(t, map[string]string{
			name: text, "etc/context/a.md": "A", "etc/context/b.md": "B", "etc/context/c.md": "C",
			"usr/bin/jq": "", "usr/bin/unlisted": "", "etc/data/jq.md": " jq FILTER\n",
		}, manifest.Overrides{Name: "agent"})
		if got, want := m.Prompt(), "## SOUL\n\nB\n\n\n---\n\n## a\n\nA\n"; got != want {
			t.Errorf("%s: prompt = %q, want %q", name, got, want)
		}
		if len(m.Tools) != 1 || m.Tools[0].Description != "Filter JSON\n\n## Usage\n\njq FILTER" {
			t.Errorf("%s: tools = %+v", name, m.Tools)
		}
		if m.Name != "librarian" || m.Summarize || m.MaxIterations != 8 || m.Sampling.Temperature == nil || m.Sampling.TopP != nil ||
			!slices.Equal(m.Capabilities, []string{"note_save", "note_list"}) || !slices.Equal(m.Variables, []string{"ONE", "TWO"}) {
			t.Errorf("%s: %+v", name, m)
		}
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	m := load(t, map[string]string{"etc/agent.yaml": declarative, "usr/bin/jq": ""}, manifest.Overrides{
		Name: "other", Model: "openai/x", Configs: map[string]string{"max-iterations": "2"},
		Tools: `[{"name":"count","binary":"usr/bin/jq","args":["length"]}]`,
	})
	if m.Name != "other" || m.Model != "openai/x" || m.MaxIterations != 2 || len(m.Tools) != 1 || !slices.Equal(m.Tools[0].Args, []string{"length"}) {
		t.Errorf("%+v", m)
	}
}

func TestEmptyListOfToolsOffersNone(t *testing.T) {
	for _, text := range []string{"tools: []\ncontext: []", "tools:\n#  - jq\ncontext:\n#  - a\n"} {
		m := load(t, map[string]string{"etc/agent.yaml": text, "usr/bin/jq": "", "etc/context/a.md": "A"}, manifest.Overrides{})
		if len(m.Tools)+len(m.Context) != 0 {
			t.Errorf("%q: tools %+v, context %+v", text, m.Tools, m.Context)
		}
	}
}

func TestFilesSavedInLatin1KeepTheirLetters(t *testing.T) {
	m := load(t, map[string]string{"etc/agent.yaml": "name: Zo\xeb", "etc/context/a.md": "5 \x80 a caf\xe9"}, manifest.Overrides{})
	if m.Name != "Zoë" || m.Context[0].Text != "5 € a café" {
		t.Errorf("name %q, context %+v", m.Name, m.Context)
	}
}

func TestBrokenFileIsAnErrorThatGivesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nmodel: b\n\ttools: []\n":           "line 3",
		"name: a\ntools: jq\n":                       "line 2: this value has the wrong shape",
		"name: a\nconfigs:\n  max-iterations: ten\n": `line 3: max-iterations must be a whole number from 1 to 1000, not "ten"`,
		"tools:\n  - jq\n  - name: jq\n":             "line 3: each tool needs a name of its own",
		"tools:\n\t- jq\n":                           "line 2: indent with spaces",
		"```yaml\nname: a\n```":                      "line 1: ",
		"name: a: b\n":                               "line 1: ",
		"name: a\ntools: [jq\n":                      "line ",
		"name: \"a\n":                                "line ",
		"name: a\nName: b\n":                         "line 2",
	} {
		_, err := manifest.Load(directory(t, map[string]string{"etc/agent.yaml": text, "usr/bin/jq": ""}), manifest.Overrides{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want %q", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(declarative)
	f.Add("tools: [~]\ncontext: [~]\nconfigs: {a: &x [*x]}")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := manifest.Load(directory(t, map[string]string{"etc/agent.yaml": text}), manifest.Overrides{}); err == nil && (m.Name == "" || m.MaxIterations < 1) {
			t.Errorf("%+v", m)
		}
	})
}
