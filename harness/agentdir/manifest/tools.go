package manifest

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"free4chat-agent/internal/proc"
)

const (
	maxTools     = 96 // with the built-in ones and neighbours, under the providers' 128
	maxNeighbors = 16
)

// Tool is a program that the model may run.
type Tool struct {
	Name        string
	Description string
	Binary      string   // absolute, once loaded
	Args        []string // come before the model's
	Usage       string   // a document that is added to the description

	line int
}

// UnmarshalYAML reads a mapping, or just the name of a program in usr/bin.
func (t *Tool) UnmarshalYAML(node *yaml.Node) error {
	if t.line = node.Line; node.Kind == yaml.ScalarNode {
		return node.Decode(&t.Name)
	}
	type mapping Tool
	return node.Decode((*mapping)(t))
}

// Neighbor is another agent that can be sent a message.
type Neighbor struct{ Name, URL, Token string }

// unfit reports whether providers refuse r in the name of a tool.
func unfit(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// toolName spells a name as every provider takes it: "fetch.sh" is "fetch_sh".
func toolName(name string) string {
	name = strings.Join(strings.FieldsFunc(name, unfit), "_")
	return name[:min(len(name), 56)]
}

func (m *Manifest) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.Root, path)
}

// readTools takes the listed tools, or with no list all of usr/bin.
func (m *Manifest) readTools(listed *[]Tool) error {
	const folder = "usr/bin"
	var tools []Tool
	if listed != nil {
		tools = *listed
	} else {
		files, _ := os.ReadDir(m.abs(folder)) // without it there are none
		for _, f := range files {
			if !f.IsDir() && !strings.HasPrefix(f.Name(), ".") {
				tools = append(tools, Tool{Name: f.Name()})
			}
		}
	}
	if len(tools) > maxTools {
		return fmt.Errorf("there are %d tools; list at most %d under tools in agent.yaml", len(tools), maxTools)
	}
	for _, t := range tools {
		t.Binary, t.Name = m.abs(cmp.Or(t.Binary, folder+"/"+t.Name)), toolName(t.Name)
		if t.Name == "" || slices.ContainsFunc(m.Tools, func(other Tool) bool { return other.Name == t.Name }) {
			if listed == nil {
				return fmt.Errorf("%s needs a name of its own; list the tools in agent.yaml", t.Binary)
			}
			return fmt.Errorf("tools, line %d: each tool needs a name of its own", t.line)
		}
		if _, found := proc.LookPath(t.Binary, m.Root, nil); !found {
			m.Warnings = append(m.Warnings, fmt.Sprintf("The tool %s is left out: its program is missing or not executable (chmod +x).", t.Name))
			continue
		}
		t.Description = cmp.Or(strings.TrimSpace(t.Description), "Runs the program "+t.Name+".")
		if t.Usage != "" {
			if usage, _ := readText(m.abs(t.Usage)); strings.TrimSpace(usage) != "" { // it is optional
				t.Description += "\n\n## Usage\n\n" + strings.TrimSpace(usage)
			}
		}
		m.Tools = append(m.Tools, t)
	}
	return nil
}

func (m *Manifest) readNeighbors(list string) error {
	if decodeYAML(list, &m.Neighbors) != nil || len(m.Neighbors) > maxNeighbors { // the error could quote a token
		return fmt.Errorf(`--neighbors takes up to %d entries, as in [{"name":"scribe","url":"http://127.0.0.1:8081"}]`, maxNeighbors)
	}
	for i, n := range m.Neighbors {
		u, err := url.Parse(n.URL)
		if n.Name == "" || n.Name != toolName(n.Name) || err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil {
			return fmt.Errorf("--neighbors: entry %d needs a name of letters, digits, _ and -, and an http or https url with no password", i+1)
		}
	}
	return nil
}
