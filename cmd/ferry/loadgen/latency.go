package loadgen

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latency holds percentiles in microseconds, each within 1%.
type Latency struct {
	P50  int64 `json:"p50"`
	P90  int64 `json:"p90"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99_9"`
	Max  int64 `json:"max"`
}

const longestLatency = 24 * time.Hour

type histogram struct{ counts *hdrhistogram.Histogram }

func newHistogram() histogram {
	return histogram{hdrhistogram.New(1, longestLatency.Microseconds(), 2)}
}

func (h histogram) record(d time.Duration) {
	_ = h.counts.RecordValue(min(max(d, 0), longestLatency).Microseconds()) // It fails only out of range.
}

// summary is nil if nothing was recorded.
func (h histogram) summary() *Latency {
	if h.counts.TotalCount() == 0 {
		return nil
	}
	at := h.counts.ValueAtPercentile
	return &Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: h.counts.Max()}
}
