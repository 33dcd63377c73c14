package acp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"free4chat-agent/internal/plain"
)

// Choice is one offered value: of a mode, an option or a form field.
type Choice struct{ Value, Name, Description string }

// Option is a setting of a session with a fixed set of values.
type Option struct {
	ID, Name, Description string
	Category              string // "mode", "model", "thought_level" or the Harness's own
	Current               string
	Choices               []Choice
}

// Command is a slash command that a Harness has advertised.
type Command struct {
	Name        string `json:"name"` // without the slash
	Description string `json:"description"`
}

// Controls is what can be chosen in a session. Its slices are read-only.
type Controls struct {
	Mode     string
	Modes    []Choice // whether the Harness offers them as modes or as an option
	Options  []Option
	Commands []Command

	modeOption string // the id of the option that stands in for modes, if one does
	// models stands in for a model option, in a Harness that has session/set_model instead.
	models *Option
}

// IsCommand reports whether text starts with an advertised slash command.
func (c Controls) IsCommand(text string) bool {
	for word := range strings.FieldsSeq(text) {
		return slices.ContainsFunc(c.Commands, func(cmd Command) bool { return "/"+cmd.Name == word })
	}
	return false
}

func (c Controls) option(match func(Option) bool) (Option, bool) {
	if i := slices.IndexFunc(c.Options, match); i >= 0 {
		return c.Options[i], true
	}
	return Option{}, false
}

type wireControls struct {
	Modes struct {
		CurrentModeID  string
		AvailableModes []struct{ ID, Name, Description string }
	}
	Models struct {
		CurrentModelID  string
		AvailableModels []struct{ ModelID, Name, Description string }
	}
	ConfigOptions []wireOption
}

type wireOption struct {
	ID, Name, Description, Category, Type, CurrentValue string
	Options                                             []struct {
		Choice
		Options []Choice // set for a group of values
	}
}

func (w wireControls) controls(commands []Command) Controls {
	c := Controls{Mode: w.Modes.CurrentModeID, Commands: commands}
	for _, m := range w.Modes.AvailableModes {
		c.Modes = append(c.Modes, Choice{m.ID, m.Name, m.Description})
	}
	c.setOptions(w.ConfigOptions)
	if _, has := c.option(isModel); !has && len(w.Models.AvailableModels) > 0 {
		c.models = &Option{ID: "model", Name: "Model", Category: "model"}
		for _, m := range w.Models.AvailableModels {
			c.models.Choices = append(c.models.Choices, Choice{m.ModelID, m.Name, m.Description})
		}
		c.setModel(w.Models.CurrentModelID)
	}
	return c
}

func isModel(o Option) bool { return o.Category == "model" || o.ID == "model" }

func (c *Controls) setModel(id string) {
	models := *c.models
	models.Current = id
	c.models, c.Options = &models, append(slices.DeleteFunc(slices.Clone(c.Options), isModel), models)
}

func (c *Controls) setOptions(options []wireOption) {
	c.Options = nil
	for _, w := range options {
		if w.Type != "select" {
			continue
		}
		o := Option{ID: w.ID, Name: w.Name, Description: w.Description, Category: w.Category, Current: w.CurrentValue}
		for _, entry := range w.Options {
			if o.Choices = append(o.Choices, entry.Options...); entry.Options == nil {
				o.Choices = append(o.Choices, entry.Choice)
			}
		}
		c.Options = append(c.Options, o)
		if o.Category != "mode" {
			continue
		}
		if len(c.Modes) == 0 || c.modeOption == o.ID {
			c.Modes, c.modeOption = o.Choices, o.ID
		}
		if offered(c.Modes, o.Current) {
			c.Mode = o.Current
		}
	}
	if c.models != nil {
		c.setModel(c.models.Current)
	}
}

func (u wireUpdate) isControl() bool {
	return u.Kind == "available_commands_update" || u.Kind == "current_mode_update" || u.Kind == "config_option_update"
}

func (c *Controls) apply(u wireUpdate) {
	switch u.Kind {
	case "available_commands_update":
		c.Commands = u.AvailableCommands
	case "current_mode_update":
		c.Mode = u.CurrentModeID
	case "config_option_update":
		c.setOptions(u.ConfigOptions)
	}
}

func offered(choices []Choice, value string) bool {
	return slices.ContainsFunc(choices, func(c Choice) bool { return c.Value == value })
}

// Controls returns the session's present controls.
func (s *Session) Controls() Controls {
	s.h.mu.Lock()
	defer s.h.mu.Unlock()
	return s.controls
}

// configure puts a session that has just opened into its first mode and model.
// An asking mode that is no longer offered is an error, not a reason to go on
// without asking.
func (s *Session) configure(ctx context.Context) error {
	c := s.h.config
	if mode := c.firstMode(); mode != "" {
		if err := s.SetMode(ctx, mode); err != nil {
			return err
		}
	}
	if c.Model == "" || c.Launcher.modelVariable != "" {
		return nil
	}
	model, ok := s.Controls().option(isModel)
	if !ok {
		return s.h.errorf(CodeControl, "offers no choice of model. Leave out --model and set it in its own configuration.")
	}
	return s.SetOption(ctx, model.ID, c.Model)
}

// SetMode changes to one of the offered modes.
func (s *Session) SetMode(ctx context.Context, id string) error {
	c := s.Controls()
	switch {
	case !offered(c.Modes, id):
		return s.notOffered("mode", id, c.Modes)
	case c.Mode == id:
		return nil
	case c.modeOption != "":
		return s.SetOption(ctx, c.modeOption, id)
	}
	if err := s.h.request(ctx, "session/set_mode", object{"sessionId": s.ID, "modeId": id}, nil); err != nil {
		return err
	}
	s.h.mu.Lock()
	defer s.h.mu.Unlock()
	s.controls.Mode = id
	return nil
}

// SetOption gives an offered option one of its offered values.
func (s *Session) SetOption(ctx context.Context, id, value string) error {
	c := s.Controls()
	o, _ := c.option(func(o Option) bool { return o.ID == id })
	if !offered(o.Choices, value) {
		return s.notOffered(id, value, o.Choices)
	}
	if c.models != nil && isModel(o) {
		return s.setModel(ctx, value)
	}
	var changed wireControls
	err := s.h.request(ctx, "session/set_config_option", object{"sessionId": s.ID, "configId": id, "value": value}, &changed)
	if err == nil && changed.ConfigOptions != nil {
		s.h.mu.Lock()
		defer s.h.mu.Unlock()
		s.controls.setOptions(changed.ConfigOptions)
	}
	return err
}

func (s *Session) setModel(ctx context.Context, id string) error {
	if err := s.h.request(ctx, "session/set_model", object{"sessionId": s.ID, "modelId": id}, nil); err != nil {
		return err
	}
	s.h.mu.Lock()
	defer s.h.mu.Unlock()
	if s.controls.models != nil { // it may have been loaded again meanwhile
		s.controls.setModel(id)
	}
	return nil
}

func (s *Session) notOffered(what, value string, choices []Choice) error {
	const most = 12
	values := make([]string, 0, most+1)
	for _, c := range choices[:min(len(choices), most)] {
		values = append(values, c.Value)
	}
	if len(choices) > most {
		values = append(values, "…")
	}
	return s.h.errorf(CodeControl, "does not offer the %s %q. It offers: %s.", what, value, plain.Line(cmp.Or(strings.Join(values, ", "), "none")))
}
