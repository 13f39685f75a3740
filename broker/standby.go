package broker

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
)

// standby is what an instance of a replicated queue manager runs beside its replica, whether or not it is the active one.
type standby struct {
	auth     *auth.Authority
	clusters *cluster.Standby
}

func (b *Broker) startStandby() error {
	s := b.settings
	node, err := replication.Open(replication.Config{
		Settings: *s.Replication, QMgr: b.qmgrConfig(), Mux: b.mux, Disk: b.disk,
		HTTP: b.doors.find("http").publicURL, AMQP: b.doors.find("amqp").publicURL,
		Activate: b.takeOver, Fail: b.fail,
	})
	if err != nil {
		return err
	}
	node.SetFileDigest(b.digestOf(b.file.current))
	b.replica = node
	b.standby = &standby{auth: auth.ForStandby(b.authConfig())}
	b.closers.add(b.standby.auth.CloseProviders)
	b.standby.clusters = cluster.StartStandby(b.clusterSite(), s.Name, b.standby.auth, node.Storage)
	b.closers.add(b.standby.clusters.Close)
	for _, d := range slices.Backward(b.doors) {
		if d.listener != nil {
			d.activate = d.standBy(b, d.listener)
		}
	}
	b.closers.addErr(node.Close)
	publicURL := func(d *boundDoor) string { return d.publicURL }
	s.Logger.Info("instance is running", b.logFields(publicURL, "name", s.Name, "instance", s.Replication.Instance)...)
	node.Start()
	return nil
}

// takeOver makes this instance the active one, until stepDown is called.
func (b *Broker) takeOver(storage *qmgr.Storage) (stepDown func() error, err error) {
	resumeStandby := b.standby.clusters.Yield()
	var active *activeQMgr
	qm, err := storage.Activate()
	if err == nil {
		active, err = b.activate(qm)
	}
	if err != nil {
		resumeStandby()
		return nil, err
	}
	return func() error {
		defer resumeStandby()
		return active.closers.closeAllDespite(b.disk.Hung, time.Second)
	}, nil
}
