package cluster

import (
	"context"
	"maps"

	"github.com/ferrymq/ferry/repository"
)

// noteName is the name under which members publish their notes. No queue can have it.
const noteName = "+NOTE"

// SetNote publishes what this member has to tell all the others in a cluster, such as its topics. The note lasts
// across restarts, so that a start does not withdraw it for a moment. An empty one is none.
func (m *Manager) SetNote(cluster, note string) error {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	ms := m.find(cluster)
	if stored, _, _ := m.notes.Get(cluster); stored == note || ms == nil || m.closed {
		return nil
	}
	if err := m.notes.Save(cluster, note); err != nil {
		return err
	}
	m.declare(ms)
	return nil
}

// Notes gives the members' notes by their names, this one's included. It may ask a full repository.
func (m *Manager) Notes(ctx context.Context, cluster string) (map[string]string, error) {
	ms, err := m.member(cluster)
	if err != nil {
		return nil, err
	}
	if _, err := ms.repository.Lookup(ctx, noteName); err != nil {
		return nil, err
	}
	seen, _, _ := m.notesSeen.Get(cluster)
	notes := make(map[string]string)
	answer, known := ms.repository.Complete(noteName)
	if !known {
		// With nobody to ask, a look-up gives this member's own note, which says nothing of the others'.
		answer, known = ms.repository.Cached(noteName)
		if !known {
			return nil, repository.ErrNoRepository
		}
		// A directory that cannot tell withdraws no other member's note.
		maps.Copy(notes, seen)
		delete(notes, m.QMgr.Name())
	}
	for _, instance := range answer.Instances {
		notes[instance.Member.Name] = instance.Note
	}
	if !maps.Equal(notes, seen) {
		_ = m.notesSeen.Save(cluster, notes) // The next call tries again.
	}
	return notes, nil
}

// Lacks reports that a cluster is sure to have no member of that name. It also caches the way to one that it has.
func (m *Manager) Lacks(ctx context.Context, cluster, member string) bool {
	ms, err := m.member(cluster)
	if err != nil {
		return false
	}
	if answer, err := ms.repository.Lookup(ctx, member); err != nil || len(answer.Members) > 0 {
		return false
	}
	answer, known := ms.repository.Complete(member)
	return known && len(answer.Members) == 0
}

// Connected lists the clusters in which this queue manager has a channel.
func (m *Manager) Connected() (names []string) {
	for _, ms := range m.connected() {
		names = append(names, ms.name)
	}
	return names
}

// OnChange has notify called, without blocking it, whenever the clusters or their directories may have changed.
func (m *Manager) OnChange(notify func()) { m.onChange.Store(&notify) }

func (m *Manager) notifyChange() {
	if notify := m.onChange.Load(); notify != nil {
		(*notify)()
	}
}
