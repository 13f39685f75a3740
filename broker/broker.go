// Package broker runs a Ferry queue manager inside a Go program.
package broker

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Broker is a running queue manager, or one instance of a replicated one.
type Broker struct {
	config Config

	certs *certs.Store // Nil without TLS.
	audit hclog.Logger
	disk  *diskwatch.Watch
	mux   *portmux.Mux
	http  net.Listener
	amqp  net.Listener // Nil if it serves none.

	replica *replication.Node // Nil unless it is replicated.
	standby standby
	active  atomic.Pointer[tenure]

	reloading sync.Mutex   // Held also while a tenure begins.
	file      *config.File // As last read; nil without one.

	failed context.Context
	fail   context.CancelCauseFunc

	closers closers
	close   func() error
}

// Start recovers or creates the queue manager, and returns when it is serving. An instance of a replicated one
// returns as a standby.
func Start(config Config) (*Broker, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	b := &Broker{config: config.withDefaults(), file: config.file}
	b.failed, b.fail = context.WithCancelCause(context.Background())
	b.close = sync.OnceValue(b.closeParts)
	run := b.runAlone
	if config.fileOrNone().Replication != nil {
		run = b.runAsInstance
	}
	// The ports come first, so that one in use leaves the data directory untouched.
	for _, step := range []func() error{b.loadCertificates, b.bind, b.watchDisk, b.openAuditLog, run} {
		if err := step(); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

func (b *Broker) qmgrConfig() qmgr.Config {
	return qmgr.Config{
		Name: b.config.Name, Dir: b.config.DataDir, Logger: b.config.Logger, History: b.config.TraceHistory, Journal: journal.Options{FS: b.disk},
	}
}

func (b *Broker) watchDisk() error {
	limit := diskwatch.DefaultLimit
	if settings := b.config.fileOrNone().Replication; settings != nil {
		limit = settings.HungLimit()
	}
	b.disk = diskwatch.Start(vfs.OS{}, b.config.DataDir, limit, b.config.Logger.Named("disk"))
	b.closers.add(b.disk.Close)
	return nil
}

func (b *Broker) runAlone() error {
	if err := replication.RunAlone(b.config.DataDir); err != nil {
		return err
	}
	qm, err := qmgr.Open(b.qmgrConfig())
	if err != nil {
		return err
	}
	end, err := b.beginTenure(qm)
	if err != nil {
		return err
	}
	closed := make(chan struct{})
	b.closers.add(func() { close(closed) })
	b.closers = append(b.closers, end)
	go func() {
		select {
		case <-qm.Failed():
			b.fail(qm.Err())
		case <-closed:
		}
	}()
	return nil
}

// Addr returns the address on which it listens for other queue managers.
func (b *Broker) Addr() string { return b.mux.Addr().String() }

// HTTPAddr returns the address of its HTTP API.
func (b *Broker) HTTPAddr() string { return b.http.Addr().String() }

// AMQPAddr returns the address for AMQP clients, or "" if it serves none.
func (b *Broker) AMQPAddr() string {
	if b.amqp == nil {
		return ""
	}
	return b.amqp.Addr().String()
}

// Failed is closed when the disk has failed, after which nothing is acknowledged, when one of its ports can accept no
// more connections, or when this process turns out to be a copy of a running member. Call Close, which returns the cause.
func (b *Broker) Failed() <-chan struct{} { return b.failed.Done() }

// Close ends the programs that it started, backs out open units of work, ends the channels and leaves the data directory sealed.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) closeParts() error {
	failures := b.closers.closeAll()
	if cause := context.Cause(b.failed); !errors.Is(failures, cause) {
		return errors.Join(cause, failures)
	}
	return failures
}
