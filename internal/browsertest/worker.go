package browsertest

import (
	"context"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/serviceworker"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

// Worker is a page's one service worker, in which to Eval.
type Worker struct {
	*Page
	tab          *Page
	registration *serviceworker.Registration
}

// Worker attaches to the service worker that the page has registered, and keeps it running.
func (p *Page) Worker() *Worker {
	p.tb.Helper()
	registered := func(e serviceworker.EventWorkerRegistrationUpdated) bool { return len(e.Registrations) > 0 }
	enable := func(ctx context.Context, _ *chromedp.Target) (cdp.Empty, error) {
		return chromedp.Call(ctx, serviceworker.Enable, cdp.Empty{})
	}
	registration := run(p, chromedp.WaitEvent(serviceworker.WorkerRegistrationUpdated, registered, enable)).Registrations[0]
	call(p, serviceworker.StartWorker, serviceworker.StartWorkerParams{ScopeURL: registration.ScopeURL})
	inside := p.attach("the service worker", func(t *target.Info) bool { return t.Type == "service_worker" && strings.HasPrefix(t.URL, "http") })
	return &Worker{inside, p, registration}
}

// Push hands the worker a message, as the browser does once it has decrypted one,
// and waits for its notification. Listing them meanwhile could make Chromium forget it.
func (w *Worker) Push(message string) {
	w.tb.Helper()
	origin := Eval[string](w.Page, `() => {
		self.notified = false;
		registration.showNotification = (...args) => ServiceWorkerRegistration.prototype.showNotification.apply(registration, args).then(() => (notified = true));
		return location.origin;
	}`)
	call(w.tab, serviceworker.DeliverPushMessage, serviceworker.DeliverPushMessageParams{Origin: origin, RegistrationID: w.registration.RegistrationID, Data: message})
	w.Wait("a notification", `() => notified`)
}

// Prepare runs a script in the page, and before any other in each that it loads later.
func (p *Page) Prepare(script string) {
	p.tb.Helper()
	call(p, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script, RunImmediately: new(true)})
}
