package shared

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// Status is a shared definition, with what has become of it on this member.
type Status struct {
	Definition
	Cluster string
	State   State
	Problem string
}

// List returns a cluster's definitions of one kind, in order of name. A deleted one is listed while this member has its instance.
func (s *Service) List(clusterName string, kind Kind) (all []Status, err error) {
	repo, err := s.Clusters.Repository(clusterName)
	if err != nil {
		return nil, err
	}
	for record := range repo.Shared().All(string(kind)) {
		if status := s.statusOf(clusterName, record); status.isListed() {
			all = append(all, status)
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Record.Name, b.Record.Name) })
	return all, nil
}

// Get returns one of the definitions that List would.
func (s *Service) Get(clusterName string, kind Kind, name string) (Status, error) {
	repo, err := s.Clusters.Repository(clusterName)
	if err != nil {
		return Status{}, err
	}
	if record := repo.Shared().Get(string(kind), name); record != nil {
		if status := s.statusOf(clusterName, record); status.isListed() {
			return status, nil
		}
	}
	return Status{}, reason.Errorf(reason.UnknownObjectName, "cluster %s has no shared definition of %s %s", clusterName, kind, object.Quote(name))
}

func (s Status) isListed() bool {
	return s.Exists() || s.State != NotHosted && s.State != Declined
}

func (s *Service) statusOf(clusterName string, record *repository.SharedRecord) Status {
	status := Status{Definition: read(record), Cluster: clusterName, State: Pending}
	var have local
	if obj := s.QMgr.Catalog.Find(object.Namespace(record.Kind), record.Name); obj != nil {
		have = local{obj.Definition, obj.Sharing}
	}
	next, _ := nextStep(clusterName, s.QMgr.Name(), status.Definition, have)
	switch u := s.instances.progressIn(clusterName).unsettled[record.Key()]; {
	case s.Declines:
		status.State = Declined
	case next == nothing && have.sharing.Cluster == clusterName:
		status.State = Hosted
	case next == nothing:
		status.State = NotHosted
	case u.record == record:
		status.State, status.Problem = u.state, u.problem
	}
	return status
}

// Summary counts a cluster's shared definitions, and says how far the members have come with them.
type Summary struct {
	Definitions int
	// Clashes, Refusals and Leftovers count those that are unsettled here. Leftovers includes the instances that are leaving.
	Clashes, Refusals, Leftovers int
	Members                      []repository.SharedProgress
}

// Summary answers from memory. It reports false for a cluster that has never had a shared definition or setting.
func (s *Service) Summary(clusterName string) (summary Summary, found bool) {
	repo, err := s.Clusters.Repository(clusterName)
	if err != nil || repo.Shared().Empty() {
		return summary, false
	}
	for _, kind := range objectKinds {
		for record := range repo.Shared().All(string(kind)) {
			if !record.Deleted {
				summary.Definitions++
			}
		}
	}
	for _, u := range s.instances.progressIn(clusterName).unsettled {
		switch u.state {
		case Clash:
			summary.Clashes++
		case Refused:
			summary.Refusals++
		case Leaving, Leftover:
			summary.Leftovers++
		}
	}
	summary.Members = repo.SharedProgress()
	return summary, true
}
