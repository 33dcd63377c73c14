package agentdir

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

// introspectionTools let the model read what its directory declares.
func (a *Agent) introspectionTools() []tool {
	m := a.Manifest
	listing := func(name, description, text string) tool {
		return builtIn(name, description, func(context.Context, struct{}) (string, error) { return cmp.Or(text, "(none)"), nil })
	}
	var sections []string
	for _, s := range m.Context {
		sections = append(sections, strings.TrimSuffix(s.Name+": "+s.Description, ": "))
	}
	type reference struct {
		Name string `json:"name"`
	}
	return []tool{
		listing("context_list", "Lists your context files.", strings.Join(sections, "\n")),
		listing("env_list", "Lists the names of the variables that your tools get.", strings.Join(m.Variables, "\n")),
		listing("mount_list", "Lists the mounts that your directory declares.", m.Mounts),
		builtIn("context_show", "Returns one of your context files.", func(_ context.Context, ref reference) (string, error) {
			for _, s := range m.Context {
				if strings.EqualFold(s.Name, ref.Name) {
					return s.Text, nil
				}
			}
			return "", errors.New("there is no such context file; there are:\n" + strings.Join(sections, "\n"))
		}),
	}
}
