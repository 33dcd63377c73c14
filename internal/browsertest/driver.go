package browsertest

import (
	"context"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// driver is all that a Page needs of a browser to Open, See, Click, Type and Eval.
type driver interface {
	open(ctx context.Context, url string) error
	// evaluate returns the string that a promise resolves to.
	evaluate(ctx context.Context, promise string) (string, error)
	point(ctx context.Context, at [2]float64) error
	click(ctx context.Context, at [2]float64) error
	write(ctx context.Context, text string) error
	screenshot(ctx context.Context) ([]byte, error)
}

// devTools drives the tab of Chromium that a context belongs to.
type devTools struct{}

func (devTools) open(ctx context.Context, url string) error {
	return chromedp.Do(ctx, chromedp.Navigate(url))
}

func (devTools) evaluate(ctx context.Context, promise string) (string, error) {
	return chromedp.Run(ctx, chromedp.Evaluate[string](promise, chromedp.EvalAwaitPromise))
}

func (devTools) point(ctx context.Context, at [2]float64) error {
	return chromedp.Do(ctx, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]))
}

func (devTools) click(ctx context.Context, at [2]float64) error {
	return chromedp.Do(ctx, chromedp.MouseClickXY(at[0], at[1]))
}

func (devTools) write(ctx context.Context, text string) error {
	_, err := chromedp.Call(ctx, input.InsertText, input.InsertTextParams{Text: text})
	return err
}

func (devTools) screenshot(ctx context.Context) ([]byte, error) {
	return chromedp.Run(ctx, chromedp.CaptureScreenshot())
}
