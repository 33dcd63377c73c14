package browsertest

import (
	"cmp"
	"context"
	"fmt"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/testenv"
)

// shown is a function that lists the visible elements which match a selector
// and contain a text.
const shown = `((selector, text) => [...document.querySelectorAll(selector)]
	.filter(e => e.checkVisibility({visibilityProperty: true}) && e.textContent.includes(text)))`

func call[P, R any](p *Page, command cdp.Command[P, R], params P) {
	p.tb.Helper()
	run(p, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
}

// See waits for a visible element that matches selector and contains text,
// which may be empty. It returns the text of the last such element.
func (p *Page) See(selector, text string) string {
	p.tb.Helper()
	return await[string](p, fmt.Sprintf("%s with %q", selector, text),
		`(selector, text) => `+shown+`(selector, text).at(-1)?.textContent.replace(/\s+/g, " ").trim() ?? null`, selector, text)
}

// Gone waits until no visible element matches selector.
func (p *Page) Gone(selector string) {
	p.tb.Helper()
	p.Wait(selector+" to go", `selector => `+shown+`(selector, "").length === 0`, selector)
}

// Count returns how many visible elements match selector and contain text, now.
func (p *Page) Count(selector, text string) int {
	p.tb.Helper()
	return Eval[int](p, `(selector, text) => `+shown+`(selector, text).length`, selector, text)
}

// Click clicks, or on a phone taps, the last element that See would find, once
// it is enabled, at rest and not covered.
func (p *Page) Click(selector, text string) {
	p.tb.Helper()
	p.click(selector, text)
}

// DoubleClick is Click, and then the second half of a double click on the same
// spot. between waits for what the first half does to the page.
func (p *Page) DoubleClick(selector, text string, between func()) {
	p.tb.Helper()
	at := p.click(selector, text)
	between()
	cmp.Or(p.outer, p).Do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
}

func (p *Page) click(selector, text string) (at [2]float64) {
	p.tb.Helper()
	top := cmp.Or(p.outer, p)
	// For a moment after a frame appears or goes, Chromium sends the pointer's
	// events to what was there before.
	testenv.Eventually(p.tb, fmt.Sprintf("the pointer to reach %s with %q", selector, text), func() bool {
		at = p.aim(selector, text)
		if top.touch {
			return true
		}
		top.drive(func(ctx context.Context) error { return top.driver.point(ctx, at) })
		return p.Count(":is("+selector+"):hover", text) > 0
	})
	if top.touch {
		top.Do(chromedp.TapXY(at[0], at[1]))
	} else {
		top.drive(func(ctx context.Context) error { return top.driver.click(ctx, at) })
	}
	return at
}

// aim returns where in the window to click an element: near its left end, which
// for a line of a diff is its number.
func (p *Page) aim(selector, text string) [2]float64 {
	p.tb.Helper()
	at := await[[2]float64](p, fmt.Sprintf("%s with %q to take a click", selector, text), `async (selector, text) => {
		const e = `+shown+`(selector, text).at(-1);
		if (!e || e.disabled || e.closest("[data-arming], [data-busy]")) return null;
		const aim = () => { const r = e.getBoundingClientRect(); return [r.x + Math.min(r.width / 2, 20), r.y + Math.min(r.height / 2, 20)]; };
		const hit = () => e.contains(document.elementFromPoint(...aim()));
		if (!hit()) e.scrollIntoView({block: "center"});
		const before = aim();
		await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
		return hit() && aim().join() === before.join() ? before : null;
	}`, selector, text)
	if p.outer == nil {
		return at
	}
	corner := Eval[[2]float64](p.outer, `() => { const r = `+appFrame+`.getBoundingClientRect(); return [r.x, r.y]; }`)
	return [2]float64{at[0] + corner[0], at[1] + corner[1]}
}

// Type clicks a field and adds text to it.
func (p *Page) Type(selector, text string) {
	p.tb.Helper()
	p.Click(selector, "")
	p.Wait(selector+" to have the focus", `selector => {
		const field = document.activeElement;
		if (field.matches(selector) && field.selectionStart !== null) field.selectionStart = field.value.length;
		return field.matches(selector);
	}`, selector)
	cmp.Or(p.outer, p).drive(func(ctx context.Context) error { return p.driver.write(ctx, text) })
}

// Press presses keys one after another. Package kb names the special ones.
func (p *Page) Press(keys string, modifiers ...chromedp.Modifier) {
	p.tb.Helper()
	// chromedp types a key's character by an event of its own, even where the
	// page prevents it. A keyboard does not.
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		if len(events) == 3 && len(modifiers) == 0 {
			down.Text = events[1].Text
		}
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			chromedp.KeyModifiers(modifiers...)(&event)
			call(p, input.DispatchKeyEvent, event)
		}
	}
}

// Value returns what is in a field.
func (p *Page) Value(selector string) string {
	p.tb.Helper()
	return await[string](p, selector, `selector => document.querySelector(selector)?.value ?? null`, selector)
}
