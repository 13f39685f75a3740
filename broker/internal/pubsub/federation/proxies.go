package federation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// ProxyTable holds the proxy subscriptions: the patterns that each partner wants.
type ProxyTable struct {
	table   table.Table[storedInterest]
	waiting *waiting.Set

	mu       sync.RWMutex // It also guards each partner's interests and groups.
	partners map[partnerID]*partner
	index    topic.Tree[indexEntry]
	version  uint64 // It grows with each new interest.
}

type partner struct {
	partnerID
	target    *qmgr.FanoutTarget
	interests map[interest]string // The generation of each.
	groups    []string            // The multicast groups that it listens to.
	blocked   pubsub.BlockedSince
	// wasMissing is set once copies have waited for the partner's return. No later copy may overtake them.
	wasMissing atomic.Bool
}

func newPartner(l partnerID) *partner {
	return &partner{partnerID: l, target: &qmgr.FanoutTarget{Address: l.address()}, interests: make(map[interest]string)}
}

type indexEntry struct {
	*partner
	relayed bool
}

type storedInterest struct {
	Link       partnerID `json:"link"`
	Interest   interest  `json:"interest"`
	Generation string    `json:"generation"`
	Groups     []string  `json:"groups,omitempty"`
}

func interestKey(l partnerID, i interest) string {
	return fmt.Sprintf("%s %s %t %t %s", l.Cluster, l.QMgr, i.Relayed, i.ByChar, i.Text)
}

func openProxyTable(qm *qmgr.Manager, copies *waiting.Set) (*ProxyTable, error) {
	t := &ProxyTable{table: table.Open[storedInterest](qm.Tables(), table.ProxySubscriptions), waiting: copies, partners: make(map[partnerID]*partner)}
	all, err := t.table.All()
	for _, stored := range all {
		p := t.partner(stored.Link)
		p.groups = stored.Groups
		t.add(p, stored.Interest, stored.Generation)
	}
	return t, err
}

// partner returns the record of a partner, which it creates if need be.
func (t *ProxyTable) partner(l partnerID) *partner {
	copiesWait := l.hasCopiesIn(t.waiting) // Waiting copies outlast a restart, and the partner's subscriptions.
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.partners[l] == nil {
		t.partners[l] = newPartner(l)
		t.partners[l].wasMissing.Store(copiesWait)
	}
	return t.partners[l]
}

// add and remove are called with mu held.
func (t *ProxyTable) add(p *partner, i interest, generation string) {
	if _, had := p.interests[i]; !had {
		t.index.Add(i.Pattern, indexEntry{p, i.Relayed})
		t.version++
	}
	p.interests[i] = generation
}

func (t *ProxyTable) remove(unit *qmgr.Unit, p *partner, i interest) {
	if _, had := p.interests[i]; had {
		t.index.Remove(i.Pattern, indexEntry{p, i.Relayed})
		delete(p.interests, i)
	}
	t.table.Delete(unit.Entry(), interestKey(p.partnerID, i))
}

// apply makes a notice of interests take effect at once, and adds the storing of it to the unit. It returns the patterns
// that are not stored yet, so that they count as new again if the unit fails.
func (t *ProxyTable) apply(unit *qmgr.Unit, from partnerID, n notice) (added []topic.Pattern) {
	p := t.partner(from)
	t.mu.Lock()
	defer t.mu.Unlock()
	p.groups = n.Groups
	for _, i := range n.Add {
		key := interestKey(from, i)
		if _, stored, _ := t.table.Get(key); !stored {
			added = append(added, i.Pattern)
		}
		t.add(p, i, n.Generation)
		t.table.Set(unit.Entry(), key, storedInterest{from, i, n.Generation, n.Groups})
	}
	for _, i := range n.Remove {
		t.remove(unit, p, i)
	}
	if n.Sweep {
		for i, generation := range p.interests {
			if generation != n.Generation {
				t.remove(unit, p, i)
			}
		}
	}
	return added
}

func (t *ProxyTable) removeAll(unit *qmgr.Unit, l partnerID) { t.apply(unit, l, notice{Sweep: true}) }

// snapshot returns the interests of each partner that has any.
func (t *ProxyTable) snapshot() map[partnerID][]interest {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := make(map[partnerID][]interest)
	for l, p := range t.partners {
		if len(p.interests) > 0 {
			all[l] = slices.Collect(maps.Keys(p.interests))
		}
	}
	return all
}

// Proxy is a pattern that another queue manager wants.
type Proxy struct {
	QMgr, Cluster string
	Pattern       topic.Pattern
}

// Name is the one that DISPLAY SUB shows.
func (p Proxy) Name() string {
	return strings.Join(strings.Fields("SYSTEM.PROXY."+p.QMgr+" "+p.Cluster), " ") + " " + p.Pattern.Text
}

// ProxiesReached returns the proxy subscriptions for which a publication that is made here on the topic would be sent on.
func (f *Federation) ProxiesReached(text string) map[Proxy]bool {
	reached, settings := make(map[Proxy]bool), f.Engine.Tree.Settings(text)
	if text == "" || !settings.IsGlobal() {
		return reached
	}
	hops := f.Views.current().nextHops(f.QMgr.Name(), header{}, settings.Clustered)
	for to, interests := range f.Proxies.snapshot() {
		for _, i := range interests {
			if hops.include(to, i.Relayed) && !settings.Blocks(i.Pattern) && i.Matcher()(text) {
				reached[Proxy{to.QMgr, to.Cluster, i.Pattern}] = true
			}
		}
	}
	return reached
}

func (t *ProxyTable) All() (all []Proxy) {
	for l, interests := range t.snapshot() {
		for _, i := range interests {
			all = append(all, Proxy{l.QMgr, l.Cluster, i.Pattern})
		}
	}
	slices.SortFunc(all, func(a, b Proxy) int {
		return cmp.Or(cmp.Compare(a.QMgr, b.QMgr), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Pattern.Text, b.Pattern.Text))
	})
	return slices.Compact(all)
}
