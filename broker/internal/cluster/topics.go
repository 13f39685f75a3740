package cluster

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// MemberTopics is what one member tells the rest of a cluster about publish/subscribe.
type MemberTopics struct {
	Topics    []object.Definition // Its topic objects that name the cluster.
	Hierarchy string              // The root queue manager of its hierarchy, if it is in one.
}

// AdvertiseTopics replaces this member's topics in a cluster. They are stored, so that a restart does not withdraw
// them for a moment.
func (m *Manager) AdvertiseTopics(cluster string, topics MemberTopics) error {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	ms, encoded := m.clusters.find(cluster), topics.encode()
	stored, _, _ := m.ownTopics.Get(cluster)
	if encoded == "" && stored != "" {
		encoded = noTopics
	}
	if stored == encoded || ms == nil || m.closed {
		return nil
	}
	if err := m.ownTopics.Save(cluster, encoded); err != nil {
		return err
	}
	m.declare(ms)
	return nil
}

// Topics returns the topics of every member of a cluster, this one included, by member. It may ask a full repository.
func (m *Manager) Topics(ctx context.Context, cluster string) (map[string]MemberTopics, error) {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return nil, err
	}
	current, withheld, complete, err := lookUpTopics(ctx, ms.repository)
	if err != nil {
		return nil, err
	}
	known, _, _ := m.knownTopics.Get(cluster)
	for member, encoded := range known {
		// Absence from an incomplete answer is no evidence that another member has withdrawn its topics.
		// Nor is it that a member has yet to be checked. The topics of one that is blocked, or has gone, do not count.
		block, isWithheld := withheld[member]
		mayStand := isWithheld && block.Unchecked || !isWithheld && !complete && !ms.repository.NameHasGone(member)
		if _, found := current[member]; !found && mayStand && member != m.QMgr.Name() {
			current[member] = encoded
		}
	}
	if !maps.Equal(current, known) {
		_ = m.knownTopics.Save(cluster, current) // The next call tries again.
	}
	all := make(map[string]MemberTopics)
	for member, encoded := range current {
		all[member] = encoded.decode(cluster)
	}
	return all, nil
}

// The repository has no record for topics. A member's topics travel as JSON in one object of the kind MemberNote,
// under a name that no queue can have. The journal holds the same JSON. Members on the last release read all this,
// so it cannot change, and only this file knows of it.
const topicsObjectName = "+NOTE"

// encodedTopics is a MemberTopics as JSON, or empty for a member that has nothing to tell.
type encodedTopics string

// noTopics says so, where silence would say nothing: without a quorum, the absence of a record is no evidence. A member
// that has had topics sends it, so that their deletion takes effect. So does a full repository, so that the name is
// always found.
const noTopics encodedTopics = "{}"

// topicsJSON lets each definition be decoded alone, since that of a newer member may be unreadable.
type topicsJSON struct {
	Topics    []json.RawMessage `json:"topics,omitempty"`
	Hierarchy string            `json:"hierarchy,omitempty"`
}

func (t MemberTopics) encode() encodedTopics {
	if len(t.Topics) == 0 && t.Hierarchy == "" {
		return ""
	}
	out := topicsJSON{Hierarchy: t.Hierarchy}
	for _, def := range t.Topics {
		encoded, _ := def.MarshalJSON() // It holds only strings.
		out.Topics = append(out.Topics, encoded)
	}
	text, _ := json.Marshal(out)
	return encodedTopics(text)
}

// decode skips whatever is unreadable, or is not a topic of that cluster.
func (e encodedTopics) decode(cluster string) MemberTopics {
	var in topicsJSON
	_ = json.Unmarshal([]byte(e), &in)
	t := MemberTopics{Hierarchy: in.Hierarchy}
	for _, encoded := range in.Topics {
		var def object.Definition
		if def.UnmarshalJSON(encoded) == nil && def.Type() == object.Topic && object.Cluster.Of(def) == cluster {
			t.Topics = append(t.Topics, def)
		}
	}
	return t
}

// addTo must be called once d.Full is set.
func (e encodedTopics) addTo(d *repository.Declaration) {
	if e == "" && d.Full {
		e = noTopics
	}
	if e != "" {
		d.Objects = append(d.Objects, repository.Object{Name: topicsObjectName, Kind: repository.MemberNote, Note: string(e)})
	}
}

// lookUpTopics returns the topics by member, and the blocks on those whose topics it leaves out.
// The answer may be incomplete, as when no full repository can be asked.
func lookUpTopics(ctx context.Context, r *repository.Repository) (found map[string]encodedTopics, withheld map[string]repository.Block, complete bool, err error) {
	if _, err := r.Lookup(ctx, topicsObjectName); err != nil {
		return nil, nil, false, err
	}
	answer, complete := r.CachedComplete(topicsObjectName)
	if !complete {
		cached, known := r.Cached(topicsObjectName)
		if !known {
			return nil, nil, false, repository.ErrNoRepository
		}
		answer = cached
	}
	found = make(map[string]encodedTopics)
	for _, instance := range answer.Instances {
		found[instance.Member.Name] = encodedTopics(instance.Note)
	}
	withheld = make(map[string]repository.Block)
	for _, block := range answer.Withheld {
		withheld[block.Name] = block
	}
	return found, withheld, complete, nil
}

func isTopicsObject(i repository.Instance) bool { return i.Kind == repository.MemberNote }
func isTopicsEntry(e repository.CacheEntry) bool {
	return e.Name == topicsObjectName || e.Name == clientsObjectName
}
