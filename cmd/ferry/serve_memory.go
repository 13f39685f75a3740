package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	leastHeap     = 56 << 20
	leastHeadroom = 8 << 20
	// usualScan is about how many bytes the collector scans in any busy queue manager, however deep its queues.
	usualScan = 8 << 20
)

// headroom is how much garbage may build up before the next collection. It grows with the bytes to scan, so that many
// queues and connections do not raise the cost of each message.
func headroom(live, scanned uint64) uint64 {
	return max(leastHeap-min(live, leastHeap), leastHeadroom, live/8, 3*(scanned-min(scanned, usualScan)))
}

// paceCollector sizes the heap by what a collection has to scan, not by what is live. Most of a deep queue's memory is
// an index without pointers. Go's default, which lets garbage equal the live heap, would double that memory for no
// gain. If GOGC is set, it does nothing.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		metrics.Read(samples)
		stacks := samples[2].Value.Uint64()
		live, scanned := max(samples[0].Value.Uint64()+stacks, 4<<20), samples[1].Value.Uint64()+stacks
		debug.SetGCPercent(int(100 * headroom(live, scanned) / live))
		runtime.AddCleanup(new([64]byte), afterCollection, struct{}{})
	}
	afterCollection(struct{}{})
}
