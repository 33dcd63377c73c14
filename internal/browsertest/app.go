package browsertest

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"free4chat-agent/internal/testenv"
)

// appFrame is an expression for the frame of the App that is on show.
const appFrame = `document.querySelector(".app[data-running]:not([hidden]) iframe")`

// App waits until the panel shows a running App of a title, and returns the
// inside of its frame, in which to See, Click, Type and Eval. It is good until
// the frame loads again. Errors in the App's console fail no test.
func (p *Page) App(title string) *Page {
	p.tb.Helper()
	url := await[string](p, "the App "+title, `title => `+appFrame+`?.title === title ? `+appFrame+`.src : null`, title)
	return p.attach("the App "+title, func(t *target.Info) bool { return t.URL == url }) // Chromium gives a sandbox its own process
}

func (p *Page) attach(what string, match func(*target.Info) bool) *Page {
	p.tb.Helper()
	var id target.ID
	testenv.Eventually(p.tb, "the process of "+what, func() bool {
		targets, _ := chromedp.Targets(p.ctx) // asked again if it fails
		i := slices.IndexFunc(targets, match)
		if i >= 0 {
			id = targets[i].TargetID
		}
		return i >= 0
	})
	ctx, cancel := chromedp.NewContext(context.WithoutCancel(p.ctx), chromedp.WithTargetID(id))
	p.tb.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		p.tb.Fatalf("attach to %s: %v", what, err)
	}
	return &Page{tb: p.tb, ctx: ctx, driver: p.driver, outer: p}
}

// OpenRoomApp opens a Room App from the sidebar, and returns it as App does.
func (p *Page) OpenRoomApp(title string) *Page {
	p.tb.Helper()
	p.openSidebar()
	p.Click(`#sidebar [data-app]`, title)
	return p.App(title)
}
