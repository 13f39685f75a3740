package cluster

import (
	"context"
	"encoding/json"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// The repository has no record for topics. A member's topics travel as JSON in one object of the kind MemberNote,
// under a name that no queue can have. The journal holds the same JSON. Members on the last release read all this,
// so it cannot change, and only this file knows of it.
const topicsObjectName = "+NOTE"

// encodedTopics is a MemberTopics as JSON, or empty for a member that has nothing to tell.
type encodedTopics string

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

func (e encodedTopics) addTo(d *repository.Declaration) {
	if e != "" {
		d.Objects = append(d.Objects, repository.Object{Name: topicsObjectName, Kind: repository.MemberNote, Note: string(e)})
	}
}

// lookUpTopics returns the topics by member. The answer may be incomplete, as when no full repository can be asked.
func lookUpTopics(ctx context.Context, r *repository.Repository) (found map[string]encodedTopics, complete bool, err error) {
	if _, err := r.Lookup(ctx, topicsObjectName); err != nil {
		return nil, false, err
	}
	answer, complete := r.CachedComplete(topicsObjectName)
	if !complete {
		cached, known := r.Cached(topicsObjectName)
		if !known {
			return nil, false, repository.ErrNoRepository
		}
		answer = cached
	}
	found = make(map[string]encodedTopics)
	for _, instance := range answer.Instances {
		found[instance.Member.Name] = encodedTopics(instance.Note)
	}
	return found, complete, nil
}

// isTopicsObject and isTopicsEntry let reports leave the object out.
func isTopicsObject(i repository.Instance) bool  { return i.Kind == repository.MemberNote }
func isTopicsEntry(e repository.CacheEntry) bool { return e.Name == topicsObjectName }
