package federation

import (
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// peer is a partner, with what it wants. Mesh.mu guards its maps and slices.
type peer struct {
	link
	target *qmgr.Target
	wants  map[interest]string // The generation of each.
	groups []string
	full   pubsub.Blockage
	// wasMissing is set once copies have waited for its return. No later copy may overtake them.
	wasMissing atomic.Bool
}

// proxy is one of a peer's interests, in the index.
type proxy struct {
	*peer
	relayed bool
}

type storedInterest struct {
	Link       link     `json:"link"`
	Interest   interest `json:"interest"`
	Generation string   `json:"generation"`
	Groups     []string `json:"groups,omitempty"`
}

func interestKey(l link, i interest) string {
	return fmt.Sprintf("%s %s %t %t %s", l.Cluster, l.QMgr, i.Relayed, i.ByChar, i.Text)
}

func (m *Mesh) loadInterests() error {
	all, err := m.interests.All()
	for _, stored := range all {
		p := m.peerOf(stored.Link)
		p.groups = stored.Groups
		m.addInterest(p, stored.Interest, stored.Generation)
	}
	return err
}

func newPeer(l link) *peer {
	return &peer{link: l, target: &qmgr.Target{Address: l.address()}, wants: make(map[interest]string)}
}

func (m *Mesh) peerOf(l link) *peer {
	waits := m.waitsFor(l) // Copies outlast a restart, and the partner's subscriptions.
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[l] == nil {
		m.peers[l] = newPeer(l)
		m.peers[l].wasMissing.Store(waits)
	}
	return m.peers[l]
}

// The caller of these holds mu.

func (m *Mesh) addInterest(p *peer, i interest, generation string) {
	if _, had := p.wants[i]; !had {
		m.index.Add(i.Pattern, proxy{p, i.Relayed})
		m.version++
	}
	p.wants[i] = generation
}

func (m *Mesh) removeInterest(unit *qmgr.Unit, p *peer, i interest) {
	if _, had := p.wants[i]; had {
		m.index.Remove(i.Pattern, proxy{p, i.Relayed})
		delete(p.wants, i)
	}
	m.interests.Delete(unit.Entry(), interestKey(p.link, i))
}

// applyInterests takes effect at once, and adds the storing of it to the unit. It returns the patterns that are not
// stored yet, so that they are new again if the unit fails.
func (m *Mesh) applyInterests(unit *qmgr.Unit, from link, n notice) (added []topic.Pattern) {
	p := m.peerOf(from)
	m.mu.Lock()
	defer m.mu.Unlock()
	p.groups = n.Groups
	for _, i := range n.Add {
		key := interestKey(from, i)
		if _, stored, _ := m.interests.Get(key); !stored {
			added = append(added, i.Pattern)
		}
		m.addInterest(p, i, n.Generation)
		m.interests.Set(unit.Entry(), key, storedInterest{from, i, n.Generation, n.Groups})
	}
	for _, i := range n.Remove {
		m.removeInterest(unit, p, i)
	}
	if n.Sweep {
		for i, generation := range p.wants {
			if generation != n.Generation {
				m.removeInterest(unit, p, i)
			}
		}
	}
	return added
}

// forget drops all that a partner wants.
func (m *Mesh) forget(unit *qmgr.Unit, l link) {
	m.applyInterests(unit, l, notice{Sweep: true})
}
