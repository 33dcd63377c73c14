package browsertest

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/chromedp/chromedp"

	"free4chat-agent/internal/testenv"
)

// Each window would draw its toolbar in renderers that cost more than the page.
const featuresOff = "WebRtcHideLocalIpsWithMdns,Translate,InitialWebUI,PreloadTopChromeWebUI,WebUIReloadButton," +
	"WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess"

// chromium is one process of the browser. The first call of start starts it.
type chromium struct {
	ctx   context.Context
	start func() error
	stop  func()
}

func newChromium(flags []string) *chromium {
	allocator, release := chromedp.NewExecAllocator(context.Background(), chromiumOptions(flags)...)
	ctx, cancel := chromedp.NewContext(allocator)
	return &chromium{
		ctx:   ctx,
		start: sync.OnceValue(func() error { return chromedp.Do(ctx) }),
		stop:  func() { cancel(); release() },
	}
}

func chromiumOptions(flags []string) []chromedp.ExecAllocatorOption {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"),
		chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-features", featuresOff),
		chromedp.Flag("in-process-gpu", true),
		chromedp.Flag("disable-software-rasterizer", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		// Without a display Chromium reports no pointer. These mean a mouse.
		chromedp.Flag("blink-settings", "primaryPointerType=4,availablePointerTypes=4,primaryHoverType=2,availableHoverTypes=2"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it refuses to start as root otherwise
	)
	for _, flag := range flags {
		if name, value, ok := strings.Cut(flag, "="); ok {
			if name == "disable-features" { // Chromium reads only one such list
				value += "," + featuresOff
			}
			options = append(options, chromedp.Flag(name, value))
		} else {
			options = append(options, chromedp.Flag(name, true))
		}
	}
	return options
}
