package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/background"
)

// This file has what all the background loops share: their environment, their retry back-off and their last error.

const (
	// idle is the pause of a loop that has nothing to do until the next snapshot.
	idle       = time.Hour
	firstRetry = 50 * time.Millisecond
	// maxIdentifier bounds the names that travel in gossip.
	maxIdentifier = 96
)

// env holds the configuration, logger and goroutines that all parts share. It never changes.
type env struct {
	config   Config
	settings Settings // with the defaults filled in
	log      hclog.Logger
	tasks    *background.Group // the goroutines that Close cancels and waits for
}

func newEnv(config Config) (*env, error) {
	for _, name := range []string{config.Cluster, config.QMID, config.Name} {
		if name == "" || len(name) > maxIdentifier {
			return nil, fmt.Errorf("the cluster name, QMID and name must each have 1 to %d bytes, unlike %q", maxIdentifier, name)
		}
	}
	settings, err := config.Settings.withDefaults()
	if err != nil {
		return nil, err
	}
	log := cmp.Or(config.Logger, hclog.NewNullLogger()).With("cluster", config.Cluster)
	return &env{config: config, settings: settings, log: log, tasks: background.Start()}, nil
}

// backoff doubles the pause between attempts. It starts over, with no pause, when the values passed to remaining change.
type backoff struct {
	conditions []any
	pause      time.Duration
	next       time.Time
}

// remaining returns how long to wait before an attempt; zero or less means now. conditions are the comparable values
// that the attempt's outcome depends on.
func (b *backoff) remaining(conditions ...any) time.Duration {
	if !slices.Equal(conditions, b.conditions) {
		*b = backoff{conditions: conditions}
	}
	return time.Until(b.next)
}

func (b *backoff) attempted(longest time.Duration) time.Duration {
	b.pause = min(max(2*b.pause, firstRetry), longest)
	b.next = time.Now().Add(b.pause)
	return b.pause
}

// lastError is the outcome of a loop's last attempt. It is logged when it changes, and Status shows it while it lasts.
type lastError struct{ text atomic.Value }

// set records err, which may be nil, under a message that says what failed.
func (l *lastError) set(log hclog.Logger, message string, err error) {
	text := ""
	if err != nil {
		text = message + ": " + err.Error()
	}
	previous := l.text.Swap(text)
	if err != nil && previous != text && !errors.Is(err, context.Canceled) {
		log.Warn(message, "error", err)
	}
}

func (l *lastError) String() string {
	text, _ := l.text.Load().(string)
	return text
}
