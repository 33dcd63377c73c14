package adapters

import (
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/internal/testenv"
)

func TestAPersonIsAskedAgainWhenAnAdapterGainsAnAction(t *testing.T) {
	d := newDesk(t, noMedia.flags...)
	ada, app := noMedia.open(start(t), d.link, "Ada")
	consent(ada, app)

	const actions, flash = `"actions": [`, `{"name": "flash", "title": "Flash it", "input": {"type": "object"}}, `
	d.WriteFile("lamp.py", strings.Replace(d.ReadFile("lamp.py"), actions, actions+flash, 1))
	d.OK("capability", "adapter", "reload")

	asked := func() bool { return ada.Count("#consent", "Flash it") > 0 }
	clicks := 1
	testenv.Eventually(t, "the question", func() bool { // until the page has heard of the reload
		clicks++
		app.Click("#wrong", "")
		testenv.Eventually(t, "an answer", func() bool { return asked() || app.Count("#out", fmt.Sprintf("#%d ", clicks)) > 0 })
		return asked()
	})
}
