package console

import (
	"fmt"
	"strconv"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/testwait"
)

// control is a script for the visible control that has a label: the first whose label is just that or, failing that, has
// it. An open dialog hides the others, and the page's own come before the header's.
func control(label string) string {
	return `(label => {
		const scope = [...document.querySelectorAll("dialog[open]")].at(-1);
		const all = (scope ? [scope] : [...document.querySelectorAll("main, #console > :not(main), body:not(:has(main))")].sort((a, b) => b.matches("main") - a.matches("main")))
			.flatMap(part => [...part.querySelectorAll("a[href], button, input, select, textarea, summary")])
			.filter(e => e.checkVisibility() && !e.disabled);
		const labelOf = e => (e.ariaLabel ?? e.labels?.[0]?.innerText.split("\n")[0] ?? e.innerText ?? e.textContent).trim();
		return all.find(e => labelOf(e) === label) ?? all.find(e => labelOf(e).includes(label));
	})(` + strconv.Quote(label) + `)`
}

// keys types into whatever has the focus.
func (b browser) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// reach moves the focus to a control with the Tab key alone.
func (b browser) reach(label string) {
	b.t.Helper()
	b.await(control(label))
	// To save time it starts a few controls earlier, which shows just as well that Tab arrives there.
	approach := `(target => {
		if (target === document.activeElement) return true;
		const all = [...document.querySelectorAll("a[href], button, input, select, textarea, summary")].filter(e => e.checkVisibility() && !e.disabled);
		const [from, to] = [all.indexOf(document.activeElement), all.indexOf(target)];
		if (from < to - 2 || from > to) all[to - 1]?.focus();
		return false;
	})(` + control(label) + `)`
	for range 60 {
		if b.eval(approach) == "true" {
			return
		}
		b.keys(kb.Tab)
	}
	b.t.Fatalf("Tab does not reach %q on:\n%s", label, b.eval(pageText))
}

// press follows a link, or presses a button, by keyboard.
func (b browser) press(label string) {
	b.t.Helper()
	b.reach(label)
	b.keys(kb.Enter)
}

// toggle changes a checkbox by keyboard.
func (b browser) toggle(label string) {
	b.t.Helper()
	b.reach(label)
	b.keys(" ")
}

// fill replaces a field's text, as by pasting.
func (b browser) fill(label, text string) {
	b.t.Helper()
	b.reach(label)
	b.eval(`document.activeElement.select()`)
	if text == "" {
		b.keys(kb.Backspace)
		return
	}
	command(b, input.InsertText, input.InsertTextParams{Text: text})
}

// choose picks the option of a list that has the text or value.
func (b browser) choose(label, option string) {
	b.t.Helper()
	b.reach(label)
	find := `[...document.activeElement.options].find(o => [o.text, o.value].includes(` + strconv.Quote(option) + `))`
	b.await(find)
	b.eval(`(list => {
		list.value = ` + find + `.value;
		for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, {bubbles: true}));
	})(document.activeElement)`)
}

// valueOf returns what a field holds.
func (b browser) valueOf(label string) string {
	b.t.Helper()
	b.await(control(label))
	return b.eval(control(label) + ".value")
}

// offers reports whether the page has such a control now.
func (b browser) offers(label string) bool {
	b.t.Helper()
	return b.eval("Boolean("+control(label)+")") == "true"
}

// centreOf scrolls to a control, and returns where it is once nothing covers it.
func (b browser) centreOf(label string) (x, y float64) {
	b.t.Helper()
	testwait.Until(b.t, func() error {
		place, err := b.tryEval(`(e => {
			e.scrollIntoView({block: "center"});
			const box = e.getClientRects()[0], [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
			return e.contains(document.elementFromPoint(x, y)) ? x + " " + y : "covered";
		})(` + control(label) + `)`)
		if err == nil {
			_, err = fmt.Sscan(place, &x, &y)
		}
		if err != nil {
			return fmt.Errorf("%q cannot be clicked (%s): %w", label, place, err)
		}
		return nil
	})
	return x, y
}

func (b browser) click(label string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.centreOf(label)))
}

func (b browser) doubleClick(label string) {
	b.t.Helper()
	x, y := b.centreOf(label)
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}
