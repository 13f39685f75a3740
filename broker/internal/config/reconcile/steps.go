package reconcile

import (
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func objectStep(action client.Action, def object.Definition, at config.Place) client.Step {
	return client.Step{Action: action, Kind: string(def.Type().Namespace()), Name: def.Name(), Subject: def.String(), At: placeText(at)}
}

func placeText(at config.Place) string {
	if at == (config.Place{}) {
		return ""
	}
	return at.String()
}

// attributeChange never shows a secret.
func attributeChange(row *object.Attribute, was, is object.Value) client.ValueChange {
	if row.Secret {
		return client.ValueChange{Name: row.Keyword, Hidden: true}
	}
	return client.ValueChange{Name: row.Keyword, Old: was.String(), New: is.String()}
}

// Differences lists the attributes in which two definitions of one type differ.
func Differences(before, after object.Definition) (changes []client.ValueChange) {
	for row, v := range after.All() {
		if was := valueOf(before, row.Keyword); !row.ReadOnly && v != was {
			changes = append(changes, attributeChange(row, was, v))
		}
	}
	return changes
}

// initialValues lists the attributes of a new object for which shown is true.
func initialValues(def object.Definition, shown func(keyword string) bool) (changes []client.ValueChange) {
	for row, v := range def.All() {
		if shown(row.Keyword) || row.Keyword == object.ChannelType.Keyword() {
			changes = append(changes, attributeChange(row, object.Value{}, v))
		}
	}
	return changes
}

// deletionNote says what is lost with an object.
func deletionNote(def object.Definition) string {
	switch {
	case def.Type() == object.Sub:
		return "later publications are not kept for its subscriber"
	case def.Type() == object.Listener:
		return "it stops accepting connections"
	case def.Type() == object.Service:
		return "its program is stopped, if it runs"
	case object.ChannelType.Of(def) == object.Sender:
		return "it is stopped, and sends nothing more from its transmission queue " + object.XmitQ.Of(def)
	case isClusterQueue(def):
		return "messages that are on their way to it may become dead letters, unless you take it out of the cluster some time before"
	}
	return ""
}

// ruleNote warns of a rule that can keep out the administrator who adds it.
func ruleNote(rule *auth.Rule) string {
	if rule == nil || rule.Warn || !rule.Type.Blocks() && rule.Source != "NOACCESS" {
		return ""
	}
	return "it refuses the callers that it matches, administrators too unless they are on loopback"
}

func joinNotes(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}
