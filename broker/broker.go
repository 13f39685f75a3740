// Package broker runs a Ferry queue manager inside a Go program.
//
// It only assembles the parts, which are in broker/internal. Broker.start opens what lasts as long as the process: the
// certificates, the ports and the audit log. activeQMgr.start builds the queue manager's parts on those. An instance
// of a replicated queue manager begins as a standby, and builds the parts each time that it becomes the active one.
package broker

import (
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/program/launch"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/storage/logrotate"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/osuser"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Broker is a running queue manager, or one instance of a replicated one.
type Broker struct {
	settings settings
	file     configFile

	certs   *certs.Store // Nil without TLS.
	osUsers *osuser.Gate // Nil with insecure = true, or on a system that does not tell who has connected.
	secrets launch.Secrets
	mux     *portmux.Mux
	doors   doors
	client  *client.Client
	disk    *diskwatch.Watch
	audit   *auth.AuditLog

	replica *replication.Node          // Nil unless it is replicated.
	standby *standby                   // Nil in the same case.
	active  atomic.Pointer[activeQMgr] // Nil while it stands by.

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
	config = config.withDefaults()
	atStart := startSettings{inFile: fixedSettings(configOf(config.file)), running: fixedSettings(config)}
	b := &Broker{file: configFile{current: config.file, atStart: atStart}}
	b.failed, b.fail = context.WithCancelCause(context.Background())
	b.secrets.Add(config.file.Allowed.Withheld)
	b.close = sync.OnceValue(b.closeParts)
	if err := b.start(config); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) start(config Config) error {
	if err := b.startCertificates(config); err != nil {
		return err
	}

	// The ports come before the disk, so that one in use leaves the data directory untouched.
	if err := b.openMux(config); err != nil {
		return err
	}
	b.closers.addErr(b.mux.Close)
	b.mux.OnTLSFailure(func(from string, cause error) { b.events().EmitTLSFailure("cluster", from, cause.Error()) })
	b.closers.run(b.watchMux)
	b.settings = config.settings(b.mux.Addr())
	if err := b.bindDoors(); err != nil {
		return err
	}

	hungLimit := diskwatch.DefaultLimit
	if b.settings.Replication != nil {
		hungLimit = b.settings.Replication.HungLimit()
	}
	b.disk = diskwatch.Start(vfs.OS{}, config.DataDir, hungLimit, config.Logger.Named("disk"))
	b.closers.add(b.disk.Close)
	auditFile := &logrotate.File{Path: filepath.Join(config.DataDir, "audit.log"), MaxSize: 32 << 20, Keep: 10}
	b.audit = auth.NewAuditLog(auditFile, b.logger("security"))

	if b.settings.Replication != nil {
		return b.startStandby()
	}
	return b.startUnreplicated()
}

func (b *Broker) startUnreplicated() error {
	if err := replication.PrepareToRunAlone(b.settings.DataDir); err != nil {
		return err
	}
	qm, err := qmgr.Open(b.qmgrConfig())
	if err != nil {
		return err
	}
	active, err := b.activate(qm)
	if err != nil {
		return err
	}
	b.closers.run(func(ctx context.Context) {
		select {
		case <-qm.Failed():
			b.fail(qm.Err())
		case <-ctx.Done():
		}
	})
	b.closers.addErr(active.closers.closeAll)
	return nil
}

func (b *Broker) qmgrConfig() qmgr.Config {
	s := b.settings
	return qmgr.Config{Name: s.Name, Dir: s.DataDir, Logger: s.Logger, History: s.TraceHistory, Journal: journal.Options{FS: b.disk}}
}

// authConfig is called with the file's lock held, or before a reload can come.
func (b *Broker) authConfig() auth.Config {
	return auth.Config{Policy: b.file.current.Policy, Certs: b.certs, OSUsers: b.osUsers, Logger: b.logger("security"), Audit: b.audit}
}

func (b *Broker) clusterSite() cluster.Site {
	s := b.settings
	site := cluster.Site{
		Mux: b.mux, Dir: filepath.Join(s.DataDir, "clusters"), Advertise: s.Advertise, Seeds: s.Seeds, Settings: s.Cluster,
		Logger: b.logger("cluster"), OnCopy: b.fail, DiskHung: func() bool { return b.disk.HungFor() > 0 },
	}
	if s.Replication != nil {
		site.Instance, site.Instances = s.Replication.Instance, s.Replication.Instances
	}
	return site
}

func (b *Broker) logger(part string) hclog.Logger { return b.settings.Logger.Named(part) }

// Addr returns the address on which it listens for other queue managers.
func (b *Broker) Addr() string { return b.mux.Addr().String() }

// HTTPAddr returns the address of its HTTP API.
func (b *Broker) HTTPAddr() string { return b.doors.find("http").addr }

// AMQPAddr returns the address for AMQP clients, or "" if it serves none.
func (b *Broker) AMQPAddr() string { return b.doors.find("amqp").addr }

// Failed is closed when the disk has failed, after which nothing is acknowledged, when one of its ports can accept no
// more connections, or when this process turns out to be a copy of a running member. Call Close, which returns the cause.
func (b *Broker) Failed() <-chan struct{} { return b.failed.Done() }

// Close ends the programs that it started, backs out open units of work, ends the channels and closes the journal.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) closeParts() error {
	failures := b.closers.closeAll()
	if cause := context.Cause(b.failed); !errors.Is(failures, cause) {
		return errors.Join(cause, failures)
	}
	return failures
}

// Version is Ferry's, as the Go tools have recorded it in the program.
func Version() string {
	const module = "github.com/ferrymq/ferry"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return "(devel)"
}
