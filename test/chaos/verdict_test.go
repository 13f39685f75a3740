//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// finding is a broken promise. Its text starts with its kind and a colon.
type finding struct {
	at   time.Time
	text string
}

func (f finding) String() string { return f.at.Format(clock) + " " + f.text }

// findingsKept is the limit for each kind. The rest are only counted.
const findingsKept = 3

// verdict gathers findings. Its context ends at the first, unless -go-on is set.
type verdict struct {
	context.Context
	stop     context.CancelFunc
	mu       sync.Mutex
	findings []finding
	found    map[string]int // By kind.
	tally    map[string]int
}

func newVerdict() *verdict {
	v := &verdict{found: map[string]int{}, tally: map[string]int{}}
	v.Context, v.stop = context.WithCancel(context.Background())
	return v
}

func (v *verdict) fail(format string, args ...any) { v.failAt(time.Now(), format, args...) }

// failAt is for what is found only long after it went wrong.
func (v *verdict) failAt(at time.Time, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	kind, _, _ := strings.Cut(text, ":")
	v.mu.Lock()
	defer v.mu.Unlock()
	v.found[kind]++
	if v.found[kind] <= findingsKept {
		v.findings = append(v.findings, finding{at, text})
		if *goOn {
			fmt.Println("found, and going on:", finding{at, text})
		}
	}
	if !*goOn {
		v.stop()
	}
}

// check is for an error after which no run can go on.
func (v *verdict) check(err error) {
	if err != nil && v.Err() == nil {
		v.fail("%v", err)
		v.stop()
	}
}

func (v *verdict) count(event string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tally[event]++
}

func (v *verdict) all() []finding {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.findings)
}

// persist repeats try until it succeeds, and returns its last error if that takes too long or ctx ends.
func persist(ctx context.Context, limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; {
		if err := try(); err == nil || time.Now().After(deadline) || !rest(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// rest reports false if it was interrupted.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
