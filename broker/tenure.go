package broker

import (
	"cmp"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/trigger"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// tenure is the queue manager and all that stands on it. It lasts as long as the process or, if it is replicated, for
// as long as this instance is the active one.
type tenure struct {
	*Broker
	closers closers // Its own, which hide the broker's.

	qm       *qmgr.Manager
	auth     *auth.Authority
	topics   *pubsub.Engine
	channels *channel.Manager
	clusters *cluster.Manager
	mesh     *federation.Mesh
	admin    *admin.Service

	resource    *xa.Resource
	coordinator *xa.Coordinator

	listeners *listener.Manager
	launcher  *launch.Launcher
	services  *service.Manager
	triggers  *trigger.Engine

	// configured is closed once the file is applied. Until then no channel connects, so that no message
	// meets a definition that is about to change.
	configured chan struct{}
	loaded     atomic.Pointer[loadedFile] // Nil without a file, or with an outdated one.
}

// beginTenure takes charge of qm.
func (b *Broker) beginTenure(qm *qmgr.Manager) (end func() error, err error) {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	t := &tenure{Broker: b, qm: qm, configured: make(chan struct{}), closers: closers{qm.Close}}
	for _, step := range []func() error{
		t.noteRun, t.openAuthority, t.openTopics, t.joinClusters, t.openMesh, t.openListeners, t.openServices, t.applyFile,
		t.startTopics, t.startTriggering, t.openTransactions, t.serveAMQP, t.serveHTTP, t.startPrograms,
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, t.closers.closeAll())
		}
	}
	b.active.Store(t)
	t.closers.add(func() { b.active.Store(nil) })
	b.config.Logger.Info("queue manager is running", "name", qm.Name(), "listen", b.Addr(), "http", b.scheme("http")+b.HTTPAddr(),
		"amqp", cmp.Or(b.AMQPAddr(), off), "data", b.config.DataDir)
	if b.replica == nil {
		return t.closers.closeAll, nil
	}
	return func() error { return t.closers.closeAllDespite(b.disk.Hung, time.Second) }, nil
}

func (t *tenure) joinClusters() (err error) {
	t.channels, err = channel.Open(channel.Config{
		QMgr: t.qm, Mux: t.mux, Auth: t.auth, Ready: t.configured, Replicated: t.replica != nil, Logger: t.config.Logger.Named("channel"),
	})
	if err != nil {
		return err
	}
	if t.clusters, err = cluster.Open(cluster.Config{QMgr: t.qm, Channels: t.channels, Site: t.site()}); err != nil {
		return err
	}
	// The other members hear that this one is leaving while its channels finish their batches.
	t.closers = append(t.closers, func() error {
		var ending sync.WaitGroup
		defer ending.Wait()
		ending.Go(t.channels.Close)
		return t.clusters.Close()
	})
	return nil
}

func (b *Broker) site() cluster.Site {
	site := cluster.Site{
		Mux: b.mux, Dir: filepath.Join(b.config.DataDir, "clusters"), Advertise: b.config.advertised(b.mux.Addr()),
		Seeds: b.config.seeds(), Settings: b.config.Cluster, Logger: b.config.Logger.Named("cluster"), OnCopy: b.fail,
		DiskHung: func() bool { return b.disk.HungFor() > 0 },
	}
	if settings := b.config.fileOrNone().Replication; settings != nil {
		site.Instance, site.Instances = settings.Instance, settings.Instances
	}
	return site
}

func (t *tenure) applyFile() error {
	if t.file != nil {
		outdated, err := t.isOutdated(t.file)
		if outdated {
			t.config.Logger.Named("config").Warn(outdatedFile)
		} else if err == nil {
			err = t.apply(t.file)
		}
		if err != nil {
			return err
		}
		t.startFileListeners()
	}
	close(t.configured)
	return nil
}
