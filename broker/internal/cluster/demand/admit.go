package demand

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Admit checks that a queue, or an alias, is in the caller's cluster, and that the caller's user has one of the rights to it. It returns
// the definition of the local queue that the name leads to.
func (m *Manager) Admit(from peer.Caller, name string, rights auth.Rights) (object.Definition, error) {
	qm := m.config.QMgr
	if err := cmp.Or(object.ValidateName(object.QLocal, name), from.User.CheckRead(rights, name)); err != nil {
		return object.Definition{}, err
	}
	def, _ := qm.Catalog.Definition(object.Queues, name)
	if !slices.Contains(def.Clusters(qm.Catalog), from.Cluster) {
		return object.Definition{}, reason.Errorf(reason.UnknownObjectName, "%s has no queue %s in cluster %s", qm.Name(), object.Quote(name), from.Cluster)
	}
	if def.Type() == object.QAlias && object.TargetType.Of(def) != string(object.Topic) {
		def, _ = qm.Catalog.Definition(object.Queues, object.Target.Of(def))
	}
	if def.Type() != object.QLocal || object.Usage.Of(def) == object.UsageXmitQ || object.DefType.Of(def) == object.TemporaryDynamic {
		return object.Definition{}, reason.Errorf(reason.OptionNotValidForType, "on %s, %s leads to no local queue that other members can read", qm.Name(), name)
	}
	return def, nil
}

// admitDemand returns the definition of the local queue from which a demand takes.
func (m *Manager) admitDemand(from peer.Caller, r *request) (object.Definition, error) {
	base, err := m.Admit(from, r.Queue, auth.Get)
	if err == nil && !r.Following { // What a consumer leaves comes back as the channel's puts.
		_, err = m.Admit(from, r.Queue, auth.Put)
	}
	if err != nil {
		return base, err
	}
	named, _ := m.config.QMgr.Catalog.Definition(object.Queues, r.Queue)
	switch self := m.config.QMgr.Name(); {
	case r.Following && !named.FollowsConsumers():
		err = reason.Errorf(reason.UnknownObjectName, "the messages of %s on %s do not follow consumers: ALTER it with CLWLCONS(YES)", named, self)
	case !r.Following && !named.OffersGets():
		err = reason.Errorf(reason.UnknownObjectName, "%s does not offer %s for gets through other members: ALTER it with CLWLGET(YES)", self, named)
	case !object.Get.Of(named):
		err = reason.Errorf(reason.GetInhibited, "gets from %s on %s are disabled: ALTER it with GET(ENABLED)", named, self)
	case !object.Get.Of(base):
		err = reason.Errorf(reason.GetInhibited, "gets from %s on %s are disabled: ALTER it with GET(ENABLED)", base, self)
	}
	return base, err
}

// reviewOnChanges ends the demands that would be refused now.
func (m *Manager) reviewOnChanges(ctx context.Context) {
	for ctx.Err() == nil {
		changed, began := m.config.Auth.NextChange(), time.Now()
		for _, h := range m.hosted.all() {
			if err := h.recheck(); err != nil {
				h.end(err)
			}
		}
		rest(ctx, began)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// hostedSet lists the demands of other members, by the local queue that they take from.
type hostedSet struct {
	mu     sync.Mutex
	queues map[string]*hostedQueue
}

type hostedQueue struct {
	demands map[*hosted]bool
	offers  atomic.Int32 // How many of them hold messages that their askers may yet decline.
}

func (s *hostedSet) add(h *hosted) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[h.base]
	if q == nil {
		q = &hostedQueue{demands: make(map[*hosted]bool)}
		s.queues[h.base] = q
	}
	q.demands[h], h.offers = true, &q.offers
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(q.demands, h)
		if len(q.demands) == 0 {
			delete(s.queues, h.base)
		}
	}
}

func (s *hostedSet) count(queue string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.queues[queue]; q != nil {
		return len(q.demands)
	}
	return 0
}

func (s *hostedSet) all() (all []*hosted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		all = slices.AppendSeq(all, maps.Keys(q.demands))
	}
	return all
}

// Handle describes a consumer on another member that has a local queue open for input.
type Handle struct {
	Queue             string
	From              peer.Caller
	Application, User string // As that member reports them.
}

// Handles lists the consumers on other members, in order of queue and member.
func (m *Manager) Handles() (handles []Handle) {
	for _, h := range m.hosted.all() {
		if !h.request.Following && h.open.Load() {
			handles = append(handles, Handle{h.base, h.from, h.request.Application, h.request.User})
		}
	}
	slices.SortFunc(handles, func(a, b Handle) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.From.Name, b.From.Name))
	})
	return handles
}
