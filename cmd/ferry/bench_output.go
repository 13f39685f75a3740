package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
)

// showBenchProgress draws a bar, if w is a terminal, until the returned function is called.
func showBenchProgress(w io.Writer, load *loadgen.Load, config *loadgen.Config) (hide func()) {
	if !isTerminal(w) {
		return func() {}
	}
	const steps = 1000
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(25),
		progressbar.OptionShowDescriptionAtLineEnd())
	began := time.Now()
	drawing := background.Start(func(ctx context.Context) {
		for wake.Sleep(ctx, 200*time.Millisecond) {
			done, elapsed := load.Done(), time.Since(began).Seconds()
			share := elapsed / config.Duration.Seconds()
			if config.Count > 0 {
				share = float64(done) / float64(config.Count)
			}
			bar.Describe(fmt.Sprintf("%d messages, %.0f/s", done, float64(done)/elapsed))
			_ = bar.Set(min(int(share*steps), steps-1)) // A full bar would stop redrawing.
		}
		_ = bar.Clear()
	})
	return drawing.Stop
}

func printBenchJSON(w io.Writer, result loadgen.Result, failure error) error {
	report := struct {
		loadgen.Result
		Error string `json:"error,omitempty"`
	}{Result: result}
	if failure != nil {
		report.Error = failure.Error()
	}
	return printJSON(w, report)
}

func (f *benchFlags) print(w io.Writer, r loadgen.Result, passed bool) error {
	var text strings.Builder
	persistence := "persistent"
	if !f.Persistent {
		persistence = "not persistent"
	}
	fmt.Fprintf(&text, "Load      producers %d, window %d, consumers %d, prefetch %d, %d bytes, %s\n",
		f.Producers, f.Window, f.Consumers, f.Prefetch, f.size, persistence)
	fmt.Fprintf(&text, "Messages  %d sent, %d confirmed, %d received", r.Sent, r.Confirmed, r.Received)
	if passed && f.Consumers > 0 {
		text.WriteString(", each once")
	}
	fmt.Fprintf(&text, "\nRate      %.0f messages/s, %.1f MB/s, over %.2f s\n", r.Rate, r.Rate*float64(f.size)/1e6, r.Seconds)
	if r.ConfirmLatency != nil {
		fmt.Fprintf(&text, "\n%-12s %9s %9s %9s %9s %9s\n", "Latency, ms", "p50", "p90", "p99", "p99.9", "max")
		printLatency(&text, "confirm", r.ConfirmLatency)
		printLatency(&text, "end to end", r.EndToEndLatency)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func printLatency(text *strings.Builder, name string, latency *loadgen.Latency) {
	if latency == nil {
		return
	}
	fmt.Fprintf(text, "%-12s", name)
	for _, microseconds := range []int64{latency.P50, latency.P90, latency.P99, latency.P999, latency.Max} {
		fmt.Fprintf(text, " %9.3f", float64(microseconds)/1000)
	}
	text.WriteByte('\n')
}
