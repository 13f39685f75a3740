// Package shared has a cluster's shared definitions: queues and topics that are defined once, for all the members that host
// them, and settings of the whole cluster. The Raft group owns them, as records that package repository keeps on every member.
//
// definition.go says what a record holds. edit.go plans a change, and submit.go takes it to a full repository, which commits it.
// file.go submits the blocks of the configuration file. On each member, plan.go decides what an instance needs, and instances.go
// does that. status.go reports.
package shared

import (
	"context"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
)

type Config struct {
	QMgr     *qmgr.Manager
	Clusters *cluster.Manager
	Auth     *auth.Authority
	Logger   hclog.Logger
	// Declines keeps the member from making instances, and from following the cluster's settings.
	Declines bool
	// Forward takes the file's blocks to a full repository, for no user.
	Forward Forwarder
	// AdvertiseTopics tells the clusters of this member's topics at once.
	AdvertiseTopics func() error
}

// Service is safe for concurrent use.
type Service struct {
	Config
	tasks     *background.Group
	instances *instanceKeeper
	file      *fileSubmitter

	// unawaited has the clusters with changes that no command has waited for, and unannounced those of which the members have
	// yet to be told.
	unawaited, unannounced sync.Map
	announce               wake.Signal
}

// New returns a service that makes no instance and submits no block until Start.
func New(config Config) *Service {
	s := &Service{Config: config, tasks: background.Start(), announce: wake.NewSignal()}
	s.instances, s.file = &instanceKeeper{Config: config}, newFileSubmitter(s)
	config.QMgr.Catalog.FollowShared(s.follows)
	return s
}

// follows reports that this queue manager is a member of the cluster, and takes its shared definitions.
func (s *Service) follows(clusterName string) bool {
	repo, err := s.Clusters.Repository(clusterName)
	return err == nil && repo.Joined() && !s.Declines
}

func (s *Service) Start() {
	s.tasks.Go(s.instances.run)
	s.tasks.Go(s.file.run)
	s.tasks.Go(s.runAnnouncements)
}

func (s *Service) Close() { s.tasks.Stop() }

// NextChange returns a channel that is closed at the next change to any cluster's shared records.
func (s *Service) NextChange() <-chan struct{} { return s.Clusters.SharedChanges.Next() }

// Setting returns the values of a cluster's setting, from memory. It is nil if that is not set, or if this member declines.
func (s *Service) Setting(clusterName, name string) []string {
	repo, err := s.Clusters.Repository(clusterName)
	if err != nil || s.Declines {
		return nil
	}
	if d := read(repo.Shared().Get(string(Setting), name)); d.Exists() {
		return d.Values
	}
	return nil
}

// Set changes a cluster's setting as Submit does. No values delete it.
func (s *Service) Set(ctx context.Context, clusterName, name string, values []string) error {
	_, err := s.Submit(ctx, clusterName, Request{Edits: []Edit{{Kind: Setting, Name: name, Values: values}}})
	return err
}
