package broker

import (
	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/pubsub/rfhcommands"
)

func (t *tenure) openTopics() (err error) {
	if t.topics, err = pubsub.Open(t.qm, t.config.Logger.Named("pubsub")); err == nil {
		t.closers.add(t.topics.Close)
		t.auth.UseTopics(t.topics)
	}
	return err
}

func (t *tenure) openMesh() (err error) {
	t.mesh, err = federation.Open(federation.Config{QMgr: t.qm, Engine: t.topics, Clusters: t.clusters, Keys: t.config.clusterKeys(), Secured: t.certs != nil, Logger: t.config.Logger.Named("pubsub")})
	if err == nil {
		t.admin = admin.New(t.qm, t.channels, t.clusters, t.mesh, t.config.Logger.Named("admin"))
		t.admin.UseAuthority(t.auth)
	}
	return err
}

// startTopics comes after the file is applied, so that what waits on the queues meets the new subscriptions.
func (t *tenure) startTopics() error {
	t.mesh.Start()
	t.closers.add(t.mesh.Close)
	t.closers.add(rfhcommands.Start(t.qm, t.topics, t.auth, t.config.Logger.Named("pubsub")))
	return nil
}
