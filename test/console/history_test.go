package console

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// chartTitled is a script for a chart's figure, and chartSlider for the part that takes the focus.
func chartTitled(title string) string {
	return `[...document.querySelectorAll(".chart")].find(c => c.querySelector(".title").textContent === ` + strconv.Quote(title) + `)`
}

func chartSlider(title string) string { return chartTitled(title) + `?.querySelector("[role=slider]")` }

// chartReading is a script for the first number in a chart's legend.
func chartReading(title string) string {
	return `parseFloat(` + chartTitled(title) + `?.querySelector(".reading b").textContent)`
}

// chartPoints goes through a chart by keyboard, and returns what a screen reader says of each point.
func (b browser) chartPoints(title string) (points []string) {
	b.t.Helper()
	slider := chartSlider(title)
	b.reach("1 hour")
	b.keys(kb.Tab)
	b.await(slider + ` === document.activeElement`)
	for key := kb.Home; ; key = kb.ArrowRight {
		b.keys(key)
		point, isLast, _ := strings.Cut(b.eval(`new Promise(done => setTimeout(done)).then(() => {
			const s = `+slider+`; return s.ariaValueText + "|" + (s.ariaValueNow === s.ariaValueMax) })`), "|")
		if points = append(points, point); isLast == "true" {
			return points
		}
	}
}

func (b browser) useUTC() {
	b.t.Helper()
	command(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "UTC"})
}

// awaitHistoryOfDepth waits until so many intervals have had a depth, and returns the end of the first.
func awaitHistoryOfDepth(t *testing.T, n *ferrytest.Node, queue string, depth int64, intervals int) (first time.Time) {
	t.Helper()
	testwait.UntilSlowly(t, func() error {
		h, err := n.Client().History(t.Context(), client.HistoryOptions{Queues: []string{queue}})
		if err != nil {
			return err
		}
		q := h.Queues[0]
		at := slices.Index(q.Depth, depth)
		if at < 0 || len(q.Depth)-at < intervals {
			return fmt.Errorf("the depths are %v", q.Depth)
		}
		first = h.Intervals[q.First+at].End
		return nil
	})
	return first
}

func TestChartsShowWhatHappenedBeforeThePageOpenedAndWhileItWasHidden(t *testing.T) {
	parallel(t)
	n := startSecure(t, "")
	n.MQSC("DEFINE QLOCAL(Q)")
	n.MustRun(ferrytest.Numbered(0, 5), "put", "Q")
	awaitHistoryOfDepth(t, n, "Q", 5, 1)
	n.MQSC("CLEAR QLOCAL(Q)")

	b := open(t, n, "#/queues/Q?tab=history")
	b.useUTC()
	b.eval(`(now => { Date.now = () => now() + 5 * 3600_000 })(Date.now)`) // The browser's clock is wrong.
	b.logInAsReader()
	b.await(chartSlider("Depth") + `?.ariaLabel.includes("from 0 to 5.") && ` + chartReading("Depth") + ` === 0`)

	const setHidden = `Object.defineProperty(document, "hidden", {value: %v, configurable: true}) && dispatchEvent(new Event("visibilitychange"))`
	b.eval(fmt.Sprintf(setHidden, true))
	_, err := n.Client().Put(t.Context(), "Q", client.PutOptions{}, slices.Repeat([]client.Message{client.Text("m")}, 12)...)
	must(t, err)
	rose := awaitHistoryOfDepth(t, n, "Q", 12, 4)
	b.loseAnswer("GET", "/v1/history")
	b.eval(fmt.Sprintf(setHidden, false))
	b.await(chartReading("Depth") + ` === 12`)
	b.seeNo("Not current")

	// In a history of over two minutes, a point stands for up to four seconds.
	var fitting []string
	for later := range 5 {
		fitting = append(fitting, rose.Add(time.Duration(later)*time.Second).Format(time.TimeOnly)+": Depth 12")
	}
	points := b.chartPoints("Depth")
	if first := slices.IndexFunc(points, func(p string) bool { return strings.HasSuffix(p, " 12") }); first < 0 || !slices.Contains(fitting, points[first]) {
		t.Errorf("the depth rose at %v, and the chart has %q", rose, points)
	}
	b.look("history-queue")

	n.Stop()
	b.see("Not current")
	n.Start()
	b.reload()
	b.logInAsReader()
	b.await(chartSlider("Depth") + `?.ariaLabel.includes("from 12 to 12.")`)
}

func TestAnotherMembersChannelsAndQueuesHaveChartsAndRates(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	host, sender := nodes[0], nodes[1]
	host.MQSC("DEFINE QLOCAL(FAR) CLUSTER(C)")
	b := open(t, host, "#/queues")
	var channel string
	testwait.UntilSlowly(t, func() error {
		_, err := sender.Client().Put(t.Context(), "FAR", client.PutOptions{}, client.Text("m"))
		sending, sendingErr := sender.Client().Status(t.Context())
		receiving, receivingErr := host.Client().Status(t.Context())
		far, farErr := host.Client().Queue(t.Context(), "FAR")
		if err := errors.Join(err, sendingErr, receivingErr, farErr); err != nil {
			return err
		}
		isPositive := func(rate *float64) bool { return rate != nil && *rate > 0 }
		isBusy := func(c client.ChannelStatus) bool { return isPositive(c.Rate) }
		at := slices.IndexFunc(sending.Channels, isBusy)
		if at < 0 || !slices.ContainsFunc(receiving.Channels, isBusy) || !isPositive(far.Status.PutRate) {
			return errors.New("the sender, the receiver and the queue do not all have a rate")
		}
		channel = sending.Channels[at].Name
		return nil
	})
	b.await(`document.querySelector(".spark:not(.idle)")?.ariaLabel.startsWith("Depth in the last 5 minutes")`)
	b.look("history-sparklines")

	hasTraffic := `/ to (?!0\.$)/.test(` + chartSlider("Messages a second") + `?.ariaLabel ?? "")`
	b.visit("#/channels/" + channel + "?on=" + sender.Name)
	b.await(hasTraffic + ` && ` + chartTitled("Waiting to be sent"))
	b.visit("#/channels/" + channel)
	b.await(hasTraffic + ` && !` + chartTitled("Waiting to be sent"))
}

// anHourOfHistory stands in for a server that has run until 12:00, and was paused from 11:48 to 11:52. At 11:30 the depth was 900 for
// one interval. Once restarted is set, it has only one interval.
const anHourOfHistory = `(real => {
	window.fetch = (url, options) => {
		if (!String(url).startsWith("v1/history")) return real(url, options);
		const noon = Date.parse("2026-05-31T12:00:00Z"), continues = url.includes("cursor") && !window.restarted;
		const ago = continues ? [] : Array.from({length: window.restarted ? 1 : 1800}, (_, i) => 2 * i).filter(s => s < 480 || s >= 720).reverse();
		const wave = (s, period) => Math.round(40 + 25 * Math.sin(s / period) + 5 * Math.sin(s / 17));
		return Promise.resolve(Response.json({
			time: new Date(noon), cursor: "1.1", continues, channels: [],
			intervals: ago.map(s => ({end: new Date(noon - 1000 * s), millis: 2000})),
			queues: [{
				name: "Q", first: 0, depth: ago.map(s => s === 1800 ? 900 : 5 * wave(s, 400)), oldest_age_seconds: ago.map(s => 900 - s % 900),
				puts: ago.map(s => wave(s, 200)), gets: ago.map(s => wave(s + 90, 200)),
			}],
		}));
	};
})(window.fetch)`

func TestAChartHasRoundAxesGapsAndAPeriodThatIsInTheAddress(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE QLOCAL(Q)")
	b := open(t, n, "#/queues")
	b.useUTC()
	b.see("Queues")
	b.eval(anHourOfHistory)
	b.visit("#/queues/Q?tab=history")
	depth := chartTitled("Depth")
	shows := func(labels string, lines int) {
		t.Helper()
		b.await(`[...` + depth + `?.querySelectorAll("text") ?? []].map(e => e.textContent).join(" ") === ` + strconv.Quote(labels))
		b.await(depth + `.querySelector("[role=slider] .curve").getAttribute("d").match(/M/g).length === ` + strconv.Itoa(lines))
	}
	shows("0 500 1K 11:00 11:15 11:30 11:45", 2)
	b.see("Nothing is known of the gaps")

	pointAt := func(minute float64) {
		t.Helper()
		var x, y float64
		_, err := fmt.Sscan(b.eval(fmt.Sprintf(`(s => { s.scrollIntoView({block: "center"}); const box = s.getBoundingClientRect();
			return (box.left + box.width * %v / 60) + " " + (box.top + 20) })(%s)`, minute, chartSlider("Depth"))), &x, &y)
		must(t, err)
		b.do(chromedp.MouseEvent("mouseMoved", x, y))
	}
	pointAt(29.75)
	b.see("Values at 11:30:00")
	b.await(chartReading("Depth") + ` === 900`)
	pointAt(50)
	b.seeNo("Values at")
	b.look("history-hour")

	b.press("5 min")
	shows("0 100 200 300 11:55 11:56 11:57 11:58 11:59", 1)
	b.press("15 min")
	shows("0 100 200 300 400 11:45 11:50 11:55", 2)
	b.back()
	b.await(`location.hash.includes("minutes=5") && document.querySelector(".periods [aria-current=true]").textContent === "5 min"`)

	b.eval(`window.restarted = true`)
	b.see("The history begins at 11:59:58")
}
