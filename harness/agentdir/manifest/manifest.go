// Package manifest reads an agent directory: etc/agent.yaml in either of its
// generations, the context files and the tools that it names.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// Manifest is an agent directory as it was when read.
type Manifest struct {
	Root  string // absolute
	Name  string
	Model string
	Settings

	Context      []Section
	Tools        []Tool
	Neighbors    []Neighbor
	Capabilities []string // the built-in tools that it may use
	Variables    []string // passed to tools, if set
	Mounts       string   // as YAML; only described, never made

	// Declarative marks the newer generation, which lists its context and
	// capabilities, and in which a tool call needs some input.
	Declarative bool
	// Warnings are about what was skipped.
	Warnings []string
}

// Section is one context file.
type Section struct{ Name, Description, Text string }

// Prompt returns the system prompt.
func (m *Manifest) Prompt() string {
	var sections []string
	for _, s := range m.Context {
		sections = append(sections, "## "+s.Name+"\n\n"+s.Text+"\n")
	}
	return strings.Join(sections, "\n\n---\n\n")
}

// ProviderVariables names the variables that hold the key and the address of a
// model, which is given as PROVIDER/NAME.
func ProviderVariables(model string) (key, base string) {
	provider, _, _ := strings.Cut(strings.ToUpper(model), "/")
	return provider + "_API_KEY", provider + "_API_BASE"
}

// Overrides are the operator's flags, which win over agent.yaml.
type Overrides struct {
	Name, Model      string
	Configs          map[string]string
	Tools, Neighbors string // lists, as JSON or YAML
}

// file is agent.yaml. A nil list is one whose key is absent.
type file struct {
	Name, Model  string
	Configs      map[string]yaml.Node
	Tools        *[]Tool
	Context      *[]entry
	Capabilities *[]entry
	Envs         []entry
	Mounts       any
}

// entry is a list item, written as a mapping or as just its name.
type entry struct{ Name, Key, File, Description string }

func (e *entry) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Name)
	}
	type mapping entry
	return node.Decode((*mapping)(e))
}

// Load reads the directory at root. Having no agent.yaml is no error.
func Load(root string, flags Overrides) (*Manifest, error) {
	root, err := filepath.Abs(root)
	if info, statErr := os.Stat(root); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; make an agent directory with: free4chat-agent agentdir init DIR", root)
	}
	m := &Manifest{Root: root, Settings: defaults}
	var f file
	if path := findManifest(root); path != "" {
		if err := m.decode(path, &f); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for key, value := range flags.Configs {
		if err := m.set(key, value); err != nil {
			return nil, fmt.Errorf("--%w", err)
		}
	}
	if flags.Name == defaultName { // upstream's launcher always passes it
		flags.Name = ""
	}
	m.Name = cmp.Or(flags.Name, strings.TrimSpace(f.Name), defaultName)
	m.Model = strings.TrimSpace(cmp.Or(flags.Model, f.Model))
	m.Declarative = f.Context != nil || f.Capabilities != nil
	if f.Capabilities != nil {
		m.Capabilities = names(*f.Capabilities)
	}
	m.Variables = names(f.Envs)
	if f.Mounts != nil {
		mounts, _ := yaml.Marshal(f.Mounts) // it came from YAML
		m.Mounts = string(mounts)
	}
	if flags.Tools != "" {
		if err := decodeYAML(flags.Tools, &f.Tools); err != nil {
			return nil, fmt.Errorf("--tools: %w", err)
		}
	}
	return m, cmp.Or(m.readContext(f.Context), m.readTools(f.Tools), m.readNeighbors(flags.Neighbors))
}

const defaultName = "agent"

func names(entries []entry) (list []string) {
	for _, e := range entries {
		list = append(list, strings.TrimSpace(cmp.Or(e.Key, e.Name)))
	}
	return list
}

func findManifest(root string) string {
	entries, _ := os.ReadDir(filepath.Join(root, "etc")) // without it there is none
	for _, name := range []string{"agent.yaml", "agent.yml"} {
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
			return filepath.Join(root, "etc", entries[i].Name())
		}
	}
	return ""
}

func (m *Manifest) decode(path string, f *file) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	if err := decodeYAML(text, f); err != nil {
		return err
	}
	for key, node := range f.Configs {
		if err := m.set(key, node.Value); err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
	}
	return nil
}

// decodeYAML reads keys in any letter case. Its errors give the line.
func decodeYAML(text string, v any) error {
	text = strings.ReplaceAll(text, "\u00a0", " ") // as copied from a web page
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return locate(text, err)
	}
	if document.IsZero() {
		return nil
	}
	var fold func(*yaml.Node)
	fold = func(n *yaml.Node) {
		for i, child := range n.Content {
			if n.Kind == yaml.MappingNode && i%2 == 0 {
				child.Value = strings.ToLower(child.Value)
				// A list whose entries are all commented out is empty. Were it
				// absent, it would stand for everything in its folder.
				if value := n.Content[i+1]; value.Tag == "!!null" && (child.Value == "tools" || child.Value == "context") {
					value.Kind, value.Tag = yaml.SequenceNode, "!!seq"
				}
			}
			fold(child)
		}
	}
	fold(&document)
	err := document.Decode(v)
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		// The library's own words name Go types.
		if first := wrong.Errors[0]; strings.Contains(first.Error(), "cannot unmarshal") {
			return fmt.Errorf("line %d: this value has the wrong shape; name and model are text, configs is a mapping, and tools, context and capabilities are lists", first.Line)
		}
		return wrong.Errors[0]
	}
	return err
}

// locate gives a syntax error its line. The library leaves out line 1, and
// puts the commonest error on the line before.
func locate(text string, err error) error {
	tabbed := slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "\t") })
	switch cause := strings.TrimPrefix(err.Error(), "yaml: "); {
	case tabbed >= 0 && (strings.Contains(cause, "tab character") || strings.HasPrefix(cause, fmt.Sprintf("line %d: found character", tabbed+1))):
		return fmt.Errorf("line %d: indent with spaces, not tabs", tabbed+1)
	case strings.HasPrefix(cause, "found character"), strings.HasPrefix(cause, "mapping values"):
		return errors.New("line 1: " + cause)
	default:
		return errors.New(cause)
	}
}

// readText returns a file as UTF-8 with plain newlines, however it was saved.
func readText(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", fmt.Errorf("%s must be a file of at most 1 MiB", filepath.Base(path))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	unmarked := unicode.UTF8
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// readContext takes the listed files, or with no list all of etc/context.
func (m *Manifest) readContext(listed *[]entry) error {
	const folder = "etc/context"
	var entries []entry
	if listed != nil {
		entries = *listed
	} else {
		files, _ := os.ReadDir(filepath.Join(m.Root, folder)) // sorted; without it there are none
		for _, f := range files {
			if name := f.Name(); !f.IsDir() && strings.EqualFold(filepath.Ext(name), ".md") && !strings.HasPrefix(name, "._") {
				entries = append(entries, entry{Name: name})
			}
		}
	}
	for _, e := range entries {
		switch {
		case e.File != "":
		case strings.Contains(e.Name, "/"):
			e.File, e.Name = e.Name, ""
		case strings.EqualFold(filepath.Ext(e.Name), ".md"):
			e.File = folder + "/" + e.Name
		default:
			e.File = folder + "/" + e.Name + ".md"
		}
		// Even a leading slash or ".." stays under the root.
		text, err := readText(filepath.Join(m.Root, filepath.Clean("/"+e.File)))
		if errors.Is(err, fs.ErrNotExist) {
			m.Warnings = append(m.Warnings, fmt.Sprintf("The context file %s is missing.", e.File))
		} else if err != nil {
			return fmt.Errorf("read the context: %w", err)
		}
		if text = strings.TrimSpace(text); text != "" {
			m.Context = append(m.Context, Section{cmp.Or(e.Name, filepath.Base(e.File)), e.Description, text})
		}
	}
	return nil
}
