package shared

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/etag"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Tag returns the entity tag of the version of a shared definition that was made at that time. It is the same on every member,
// and a definition that is deleted and made again gets another.
func Tag(name string, version uint64, at time.Time) string {
	return etag.Of(name, version, at.UnixNano())
}

// tag is blank if there is no such definition.
func (d Definition) tag() string {
	if !d.Exists() {
		return ""
	}
	return Tag(d.Record.Name, d.Record.Version, d.Record.At)
}

// SettingTag returns the entity tag of a setting. One without values has a tag too, since it can be read and changed.
func SettingTag(values []string) string { return etag.Of(append([]string{}, values...)) }

func (e Edit) checkCondition(clusterName string, old Definition) error {
	switch {
	case e.Condition.IsZero():
		return nil
	case e.Kind == Setting:
		return e.Condition.Check("the setting of cluster "+clusterName, SettingTag(old.Values))
	}
	return e.Condition.Check("the shared "+string(e.Kind)+" "+object.Quote(e.Name), old.tag())
}

// narrowed turns an Update into the Ensure that has only its changes, and reports whether there are any.
func (e Edit) narrowed(clusterName string, old Definition) (_ Edit, changes bool, err error) {
	e.Action = Ensure
	if e.Kind == Setting {
		return e, !slices.Equal(e.Values, old.Values), nil
	}
	t := e.typeAfter(old)
	if err := e.checkAgainst(clusterName, old); err != nil || !slices.Contains(Types, t) {
		return e, true, err
	}
	defaults := object.Cluster.With(object.New(t, e.Name), clusterName)
	current := defaults
	if old.Exists() {
		if current, err = old.Instance(clusterName, e.Name); err != nil {
			return e, false, err
		}
	}
	e.Attributes, err = current.Changes(e.Attributes, defaults)
	otherHosts := len(e.Hosts) > 0 && !slices.Equal(e.Hosts, old.HostPatterns())
	return e, !old.Exists() || len(e.Attributes) > 0 || otherHosts || e.Adopt, err
}

// typeAfter returns the type that the edit leaves a queue or topic with.
func (e Edit) typeAfter(old Definition) object.Type {
	switch {
	case old.Exists():
		return old.Type
	case e.Type != "":
		return e.Type
	}
	return map[Kind]object.Type{Queue: object.QLocal, Topic: object.Topic}[e.Kind]
}
