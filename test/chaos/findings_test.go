//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

// finding is a violation of a guarantee. Its text starts with its kind and a colon.
type finding struct {
	at   time.Time
	text string
}

func (f finding) String() string { return f.at.Format(timeFormat) + " " + f.text }

// findingsKept is the limit for each kind. The rest are only counted.
const findingsKept = 3

// checker collects findings. Its context ends at the first one, unless -go-on is set.
type checker struct {
	context.Context
	stop     context.CancelFunc
	mu       sync.Mutex
	findings []finding
	found    map[string]int // By kind.
	counts   map[string]int
}

func newChecker() *checker {
	c := &checker{found: map[string]int{}, counts: map[string]int{}}
	c.Context, c.stop = context.WithCancel(context.Background())
	return c
}

func (c *checker) fail(format string, args ...any) { c.failAt(time.Now(), format, args...) }

// failAt records a finding with an earlier time, for a violation that is found long after it happened.
func (c *checker) failAt(at time.Time, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	kind, _, _ := strings.Cut(text, ":")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found[kind]++
	if c.found[kind] <= findingsKept {
		c.findings = append(c.findings, finding{at, text})
		if *goOn {
			fmt.Println("found, and going on:", finding{at, text})
		}
	}
	if !*goOn {
		c.stop()
	}
}

// check records an error and ends the run, even with -go-on.
func (c *checker) check(err error) {
	if err != nil && c.Err() == nil {
		c.fail("%v", err)
		c.stop()
	}
}

func (c *checker) count(event string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[event]++
}

func (c *checker) all() []finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.findings)
}

// retry repeats try until it succeeds, and returns its last error if that takes too long or ctx ends.
func retry(ctx context.Context, limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; {
		if err := try(); err == nil || time.Now().After(deadline) || !wake.Sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}
