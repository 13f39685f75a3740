package console

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/test/testwait"
)

const (
	desktopWidth = 1280
	phoneWidth   = 380
	windowHeight = 860
)

// flaws is a script that names what is off the screen or cut short, and the controls that have no label.
const flaws = `[
	document.documentElement.scrollWidth > innerWidth && "the page scrolls sideways",
	...[...document.querySelectorAll("main *, dialog *, header *")].filter(e => e.checkVisibility() && !e.closest("svg *, pre, .skip")).map(e => {
		const box = e.getBoundingClientRect(), what = e.tagName + " " + e.textContent.slice(0, 60);
		if (box.width > 0 && (box.right > innerWidth + 1 || box.left < -1) && !e.closest(".clipped")) return what + " is off the screen";
		if (e.matches("input, select, textarea") && !e.ariaLabel && !e.labels?.length) return what + " has no label";
		if (e.matches("a, button") && !e.ariaLabel && !e.textContent.trim()) return what + " has no text";
	}),
].filter(Boolean).slice(0, 5).join("; ")`

// onPhone narrows the window until the next look.
func (b browser) onPhone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(phoneWidth, windowHeight))
}

// look checks the page at a phone's width and at a desktop's, which it is left at.
func (b browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{phoneWidth, desktopWidth} {
		b.do(chromedp.EmulateViewport(width, windowHeight))
		b.eval(`new Promise(done => requestAnimationFrame(() => setTimeout(done, 1)))`)
		testwait.UntilSlowly(b.t, func() error {
			if found := b.eval(flaws); found != "" {
				return fmt.Errorf("%s, at %d pixels: %s", name, width, found)
			}
			return nil
		})
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			for _, scheme := range []string{"dark", "light"} {
				b.photograph(scheme, filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)))
			}
		}
	}
}

func (b browser) photograph(scheme, file string) {
	b.t.Helper()
	command(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(file, picture, 0o600))
}
