package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/terminal/render"
)

func (c call) spec(ctx context.Context) (model.Spec, error) {
	cfg, err := config.Load(c.configDir)
	if err != nil {
		return model.Spec{}, err
	}
	return catalog.Choose(ctx, cfg, c.opts.Agent.Model, c.getenv)
}

func (c call) modelCommand(ctx context.Context, name string) (Output, error) {
	if name != "" || c.OnScreen {
		return c.setModel(ctx, name)
	}
	spec, err := c.spec(ctx)
	return Output{
		Block: render.Stack(render.Text(render.Bold.Of(spec.Label())),
			hint("%s changes it, and %s offers a list.", c.spell("model PROVIDER/NAME"), c.spell("models choose"))),
		Data: map[string]string{"provider": spec.Provider, "model": spec.Name, "profile": string(spec.Profile)},
	}, err
}

// offer is what one provider has.
type offer struct {
	Provider string   `json:"provider"`
	Models   []string `json:"models"`
	Problem  string   `json:"problem,omitempty"`
}

// offers asks the providers side by side. A hosted one without a key is not contacted.
func (c call) offers(ctx context.Context, providers []catalog.Provider) ([]offer, error) {
	cfg, err := config.Load(c.configDir)
	if err != nil {
		return nil, err
	}
	offers := make([]offer, len(providers))
	var asking sync.WaitGroup
	for i, p := range providers {
		asking.Go(func() {
			o := offer{Provider: p.ID}
			spec, err := p.Spec(cfg, "", c.getenv)
			switch {
			case p.Hosted && spec.APIKey == "":
				err = fmt.Errorf("no key: %s", c.spell("key "+p.ID))
			case p.KeyVariable == "" && spec.Name == "": // it has no server, only a file
				err = fmt.Errorf("no file: %s", c.spell("model "+p.ID+"/FILE.gguf"))
			}
			if err == nil {
				o.Models, err = catalog.List(ctx, spec)
			}
			if err != nil {
				o.Problem = err.Error()
			}
			offers[i] = o
		})
	}
	asking.Wait()
	return offers, ctx.Err()
}

func (c call) models(ctx context.Context, args string) (Output, error) {
	providers := catalog.Providers()
	switch verb, rest := cut(args); {
	case verb == "choose" || verb == "set" || verb == "select":
		return c.setModel(ctx, rest)
	case verb != "":
		p, err := catalog.Lookup(args)
		if err != nil {
			return Output{}, err
		}
		providers = []catalog.Provider{p}
	}
	offers, err := c.offers(ctx, providers)
	var rows []render.Row
	for _, o := range offers {
		if o.Problem == "" && len(o.Models) == 0 {
			o.Problem = "no models"
		}
		rows = append(rows, row(o.Provider, strings.Join(o.Models, "\n"), render.Muted.Of(o.Problem)))
	}
	return Output{Block: render.Spaced(render.Table(render.Cyan, rows...), hint("%s chooses one.", c.spell("model PROVIDER/NAME"))), Data: offers}, err
}

func (c call) pickModel(ctx context.Context) (string, error) {
	offers, err := c.offers(ctx, catalog.Providers())
	if err != nil {
		return "", err
	}
	var choices []Choice
	for _, o := range offers {
		for _, name := range o.Models {
			choices = append(choices, Choice{Value: label(o.Provider, name), Current: label(o.Provider, name) == c.model})
		}
	}
	if len(choices) == 0 {
		return "", fmt.Errorf("no provider offers a model: start a local server, or store a key with %s; %s says what each one lacks", c.spell("key"), c.spell("models"))
	}
	return c.ui.Pick(ctx, "Choose a model", choices)
}

func (c call) setModel(ctx context.Context, name string) (Output, error) {
	cfg, err := config.Load(c.configDir)
	if err == nil && name == "" {
		name, err = c.pickModel(ctx)
	}
	if err != nil {
		return Output{}, err
	}
	spec, err := catalog.Choose(ctx, cfg, name, c.getenv)
	if err != nil {
		return Output{}, err
	}
	if err := c.update(func(cfg *config.Config) {
		cfg.ActiveProvider = spec.Provider
		cfg.EditProvider(spec.Provider, func(p *config.Provider) { p.Model = spec.Name })
	}); err != nil {
		return Output{}, err
	}
	out := say("The model is now %s.", spec.Label())
	if c.getenv("PROTOAGENT_MODEL") != "" {
		out.Block = render.Stack(out.Block, render.Warning("PROTOAGENT_MODEL is set, and beats the saved choice at each start."))
	}
	// The agent restarts, so that the choice also beats how it was started.
	c.opts.Agent.Model, c.model = label(spec.Provider, spec.Name), spec.Label()
	return out, c.Close()
}

func knownProvider(name string) string {
	p, _ := catalog.Lookup(name)
	return p.ID
}

// key never repeats its arguments, in case one of them is the key.
func (c call) key(ctx context.Context, id string) (_ Output, err error) {
	if id == "" {
		var choices []Choice
		for _, p := range catalog.Providers() {
			if p.KeyVariable != "" {
				choices = append(choices, Choice{Value: p.ID, Detail: p.KeyVariable})
			}
		}
		if id, err = c.ui.Pick(ctx, "Store a key for", choices); errors.Is(err, ErrNoTerminal) {
			return Output{}, ErrUsage
		} else if err != nil {
			return Output{}, err
		}
	}
	p, err := catalog.Lookup(id)
	if err != nil || p.KeyVariable == "" {
		return Output{}, fmt.Errorf("name only a provider that takes a key, as in %s; the key is asked for next, and not shown", c.spell("key openai"))
	}
	key, err := c.ui.Secret(ctx, "API key for "+p.ID)
	if err != nil {
		return Output{}, err
	}
	if key = strings.TrimSpace(strings.TrimPrefix(key, "\ufeff")); key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return Output{}, errors.New("nothing was stored: a key is one word of ASCII characters")
	}
	if err := c.update(func(cfg *config.Config) { cfg.EditProvider(p.ID, func(p *config.Provider) { p.APIKey = key }) }); err != nil {
		return Output{}, err
	}
	if spec, err := c.spec(ctx); err == nil {
		c.model = spec.Label()
	}
	return say("Stored the %s key %s in %s. %s tests it.", p.ID, config.Mask(key), c.short(config.Path(c.configDir)), c.spell("check")), nil
}

func (c call) check(ctx context.Context, _ string) (Output, error) {
	type finding struct {
		Name   string `json:"name"`
		OK     bool   `json:"ok"`
		Detail string `json:"detail"`
	}
	var findings []finding
	var rows []render.Row
	note := func(name, detail string, err error) {
		mark := render.Green.Of("✓ ")
		if err != nil {
			mark, detail = render.Red.Of("✗ "), err.Error()
		}
		findings = append(findings, finding{name, err == nil, detail})
		rows = append(rows, render.Row{Label: name, Value: []render.Span{mark, render.Plain.Of(detail)}})
	}
	_, err := folder(c.project)
	note("project", c.short(c.project), err)
	_, err = config.Load(c.configDir)
	if note("settings", c.short(config.Path(c.configDir)), err); err == nil {
		spec, err := c.spec(ctx)
		if err == nil {
			err = catalog.Preflight(ctx, spec)
		}
		note("model", spec.Label(), err)
	}
	failed := slices.ContainsFunc(findings, func(f finding) bool { return !f.OK })
	return Output{Block: render.Table(render.Cyan, rows...), Data: map[string]any{"ready": !failed, "checks": findings}, Failed: failed}, ctx.Err()
}

func (c call) dashboard(ctx context.Context, _ string) (Output, error) {
	cfg, err := config.Load(c.configDir)
	if err == nil {
		err = c.connect(ctx)
	}
	if err != nil {
		return Output{}, err
	}
	status, title := c.Status(), "new"
	_, sessions, err := c.sessionChoices()
	if i := slices.IndexFunc(sessions, func(s Choice) bool { return s.Current }); i >= 0 {
		title = sessions[i].Label
	}
	var rows []render.Row
	data := map[string]string{}
	for _, fact := range [][2]string{
		{"project", status.Project}, {"model", status.Model}, {"approvals", status.Mode}, {"session", title},
		{"history", onOff(cfg.History(c.project))}, {"profile", string(cmp.Or(cfg.Profile, "auto"))},
		{"tester", onOff(cfg.Enabled(config.Tester))}, {"scout", onOff(cfg.Enabled(config.Scout))}, {"mcp", onOff(cfg.Enabled(config.MCP))},
	} {
		rows, data[fact[0]] = append(rows, row(fact[0], fact[1])), fact[1]
	}
	return Output{Block: render.Table(render.Cyan, rows...), Data: data}, err
}
