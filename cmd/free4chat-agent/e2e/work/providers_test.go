package work_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"free4chat-agent/harness/model/scripted/strict"
)

// client is a checkout whose terminal works, with nothing asked, on a
// provider's default model. The provider keeps its published rules.
type client struct {
	checkout
	model    *player
	provider *strict.Server
	// serve answers the provider's requests. It may be wrapped before a run.
	serve http.HandlerFunc
}

func newClient(tb testing.TB, provider string) *client {
	tb.Helper()
	c := &client{checkout: newCheckout(tb), model: newPlayer(tb)}
	c.provider = strict.New(provider, c.model.script)
	c.serve = c.provider.ServeHTTP
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.serve(w, r) }))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		if refusals := c.provider.Refusals(); refusals != nil {
			tb.Errorf("%s refused: %q", provider, refusals)
		}
	})
	for _, entry := range append(c.provider.Environ(server.URL), "PROTOAGENT_MODEL="+provider) {
		name, value, _ := strings.Cut(entry, "=")
		c.Setenv(name, value)
	}
	c.OK("code", "approvals", "auto")
	return c
}

func TestFeatureAndAFollowUpKeepEachProvidersRules(t *testing.T) {
	t.Parallel()
	for _, provider := range strict.Providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			c := newClient(t, provider)
			m := c.model
			feature := m.codeRun(c.Machine, featureRequest, m.addFeature)
			if feature.Answer != featureAnswer || feature.Verification == nil || feature.Verification.Status != "passed" {
				t.Errorf("the answer is %q, with %+v", feature.Answer, feature.Verification)
			}
			c.wantFeature()

			followUp := m.codeRun(c.Machine, "Which line caught that?", func() {
				failure := m.spot(`(\S+_test.go):(\d+):`, strings.Join(m.hear().Results("execute_command"), "\n"))
				m.say(m.spot(`(t\.Error.*)`, m.readAround(failure[0], failure[1]))[0])
			})
			if !strings.Contains(followUp.Answer, "the last argument") || followUp.Note != noChanges {
				t.Errorf("the follow-up's answer is %q, with the note %q", followUp.Answer, followUp.Note)
			}
		})
	}
}
