package acpagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/internal/acpside"
)

// The IDs of a session's options, which are also their categories. The mode is
// among them because a client that knows options shows nothing else.
const (
	modeOption  = "mode"
	modelOption = "model"
)

func (s *session) options() []acp.SessionConfigOption {
	var modes, models acp.SessionConfigSelectOptionsUngrouped
	for _, m := range approval.Modes() {
		modes = append(modes, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(m), Name: string(m), Description: new(m.Description())})
	}
	options := []acp.SessionConfigOption{choice(modeOption, "Mode", string(s.Mode()), modes)}
	if current := cmp.Or(s.Model(), s.model); current != "" {
		names := slices.DeleteFunc(append([]string{s.model, current}, s.models...), func(name string) bool { return name == "" })
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			models = append(models, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(name), Name: name})
		}
		options = append(options, choice(modelOption, "Model", current, models))
	}
	return options
}

func choice(id, name, current string, values acp.SessionConfigSelectOptionsUngrouped) acp.SessionConfigOption {
	return acp.SessionConfigOption{Select: &acp.SessionConfigOptionSelect{
		Type: "select", Id: acp.SessionConfigId(id), Name: name, Category: new(acp.SessionConfigOptionCategory(id)),
		CurrentValue: acp.SessionConfigValueId(current), Options: acp.SessionConfigSelectOptions{Ungrouped: &values},
	}}
}

// SetSessionMode needs no approval: the client speaks for the operator.
func (a *agent) SetSessionMode(ctx context.Context, req acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	_, err := a.set(ctx, req.SessionId, modeOption, string(req.ModeId))
	return acp.SetSessionModeResponse{}, err
}

func (a *agent) SetSessionConfigOption(ctx context.Context, req acp.SetSessionConfigOptionRequest) (acp.SetSessionConfigOptionResponse, error) {
	if req.ValueId == nil {
		return acp.SetSessionConfigOptionResponse{}, acpside.Invalid(errors.New("each option takes one of its listed values"))
	}
	options, err := a.set(ctx, req.ValueId.SessionId, string(req.ValueId.ConfigId), string(req.ValueId.Value))
	return acp.SetSessionConfigOptionResponse{ConfigOptions: options}, err
}

// set changes an option, and tells the client in both of the ways that it may
// be listening.
func (a *agent) set(ctx context.Context, id acp.SessionId, option, value string) ([]acp.SessionConfigOption, error) {
	s, err := a.session(id)
	if err != nil {
		return nil, err
	}
	switch {
	case option == modeOption:
		mode, err := approval.ParseMode(value)
		if err != nil {
			return nil, acpside.Invalid(err)
		}
		s.SetMode(mode)
		a.frontend(ctx, s).ModeChanged(mode)
	case option != modelOption:
		return nil, acpside.Invalid(fmt.Errorf("there is no option %q: use mode or model", option))
	case value == s.model: // which for a file is only its label
		s.SetModel("")
	default:
		if about, _ := a.engine.Describe(ctx, value); about.Notice != "" {
			return nil, acpside.Invalid(errors.New(about.Notice))
		}
		s.SetModel(value)
	}
	return s.options(), nil
}
