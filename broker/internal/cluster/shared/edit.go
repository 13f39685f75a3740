package shared

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/etag"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// Action says how an Edit treats the definition that is there.
type Action string

const (
	Ensure  Action = ""        // Alter it, or create it.
	Create  Action = "create"  // There must be none.
	Replace Action = "replace" // Define it afresh.
	Alter   Action = "alter"   // There must be one.
	Delete  Action = "delete"
	// Update is Ensure with only the attributes that differ. Nil ones get their defaults. If nothing differs it has no
	// effect, where Ensure would record the new author.
	Update Action = "update"
)

// Edit is one change to a shared definition, as its author has given it. Its JSON goes between queue managers.
type Edit struct {
	Action Action `json:"action,omitempty"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	// Type may be left out. A definition then keeps its own, and a new queue is a local queue.
	Type object.Type `json:"type,omitempty"`
	// Attributes are by keyword or readable name. Ensure and Alter keep those that are left out, and the Hosts if none are given.
	Attributes map[string][]string `json:"attributes,omitempty"`
	Hosts      []string            `json:"hosts,omitempty"`
	Adopt      bool                `json:"adopt,omitempty"`
	Purge      bool                `json:"purge,omitempty"`
	Values     []string            `json:"values,omitempty"` // Those of a setting, which none delete.
	// Block, in an edit from a configuration file, is the digest of its block, and PreviousBlock what that was before.
	Block         string `json:"block,omitempty"`
	PreviousBlock string `json:"previous_block,omitempty"`
	// Condition is checked where the edit is committed.
	Condition etag.Condition `json:"condition,omitzero"`
}

// Outcome is what an Edit has come to.
type Outcome struct {
	Created bool `json:"created,omitempty"`
	Changed bool `json:"changed,omitempty"`
	// Refusal says why a file's block was left out. Any other edit that is refused fails its whole request.
	Refusal  string   `json:"refusal,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// rememberedBlocks is how many versions of a block a member's file may be behind, and still not undo a later one.
const rememberedBlocks = 8

// isDue reports whether a file's block is to be applied. A block that is new to a file only creates, since the file may be an old
// one. A block that has changed is applied once for all the files, unless it goes back from the one that was applied last.
func (e Edit) isDue(old Definition) bool {
	switch {
	case old.Record == nil:
		return true
	case e.PreviousBlock == "":
		return false
	}
	return !slices.Contains(old.Blocks, e.Block) || old.Blocks[len(old.Blocks)-1] == e.PreviousBlock
}

// planned is an edit's effect. change is nil if it has none.
type planned struct {
	Outcome
	before Definition
	after  Content
	change *repository.SharedChange
}

// plan works out what an edit makes of a definition. It has no effects.
func (e Edit) plan(clusterName string, old Definition, author auth.Author) (p planned, err error) {
	p.before = old
	if e.Block != "" && !e.isDue(old) {
		return p, nil
	}
	if err := e.checkCondition(clusterName, old); err != nil {
		return p, err
	}
	if e.Action == Update {
		var changes bool
		if e, changes, err = e.narrowed(clusterName, old); !changes || err != nil {
			return p, err
		}
	}
	deletes := e.Action == Delete || e.Kind == Setting && len(e.Values) == 0
	switch {
	case e.Kind == Setting && deletes && !old.Exists():
		return p, nil
	case e.Kind == Setting:
		p.after.Values = e.Values
	case !slices.Contains(objectKinds, e.Kind) || !slices.Contains([]Action{Ensure, Create, Replace, Alter, Delete}, e.Action):
		err = reason.Errorf(reason.NotSupported, "this full repository does not know the action %s on a shared %s: upgrade it", object.Quote(string(e.Action)), object.Quote(string(e.Kind)))
	case deletes && old.Record != nil && old.Record.Deleted && old.Author.Name() != author.Name(): // For a member that has refused the first author.
		p.after = Content{Type: old.Type, Purge: e.Purge}
	case deletes:
		p.after, err = Content{Type: old.Type, Purge: e.Purge}, e.checkAgainst(clusterName, old)
	default:
		p.after, p.Warnings, err = e.content(clusterName, old)
	}
	if err != nil {
		return p, err
	}
	p.after.Author, p.after.Blocks = author, old.Blocks
	if e.Block != "" {
		blocks := append(slices.DeleteFunc(slices.Clone(old.Blocks), func(block string) bool { return block == e.Block }), e.Block)
		p.after.Blocks = blocks[max(0, len(blocks)-rememberedBlocks):]
	}
	data, err := json.Marshal(p.after)
	if err != nil || old.Exists() != deletes && reflect.DeepEqual(read(&repository.SharedRecord{Data: data}).Content, old.Content) {
		return p, err
	}
	p.Created, p.Changed = !deletes && !old.Exists(), true
	p.change = &repository.SharedChange{Kind: string(e.Kind), Name: e.Name, Data: data, Delete: deletes, Initial: e.Block != ""}
	return p, nil
}

// checkAgainst refuses an edit that does not fit the definition that is there.
func (e Edit) checkAgainst(clusterName string, old Definition) error {
	purgesLeftovers := e.Action == Delete && e.Purge && old.Record != nil
	switch {
	case !old.Exists() && (e.Action == Alter || e.Action == Delete) && !purgesLeftovers:
		return reason.Errorf(reason.UnknownObjectName, "cluster %s has no shared definition of %s %s", clusterName, e.Kind, object.Quote(e.Name))
	case old.Exists() && e.Type != "" && e.Type != old.Type:
		return reason.Errorf(reason.DefinitionWrongType, "the shared %s %s is a %s, not a %s; only deleting and defining it can change that", e.Kind, e.Name, old.Type, e.Type)
	case old.Exists() && e.Action == Create:
		return reason.Errorf(reason.DefinitionExists, "the shared %s %s exists already: add REPLACE to define it afresh, or use ALTER", e.Kind, e.Name)
	}
	return nil
}

// content returns the definition of a queue or topic, with a warning for each attribute that is kept without effect.
func (e Edit) content(clusterName string, old Definition) (c Content, warnings []string, err error) {
	if err := cmp.Or(e.checkAgainst(clusterName, old), CheckHosts(e.Hosts)); err != nil {
		return c, nil, err
	}
	c = Content{Type: e.typeAfter(old), Hosts: e.Hosts, Adopt: e.Adopt, Attributes: map[string][]string{}}
	if old.Exists() && (e.Action == Ensure || e.Action == Alter) {
		maps.Copy(c.Attributes, old.Attributes)
		if len(e.Hosts) == 0 {
			c.Hosts = old.Hosts
		}
	}
	if slices.Contains(c.Hosts, "*") {
		c.Hosts = nil
	}
	if KindOf(c.Type) != e.Kind || !slices.Contains(Types, c.Type) {
		return c, nil, reason.Errorf(reason.OptionNotValidForType, "a shared %s cannot be a %s", e.Kind, object.Quote(string(c.Type)))
	}
	if warnings, err = c.setAttributes(e.Name, e.Attributes); err != nil {
		return c, nil, err
	}
	def, err := c.Instance(clusterName, e.Name)
	if was, unreadable := old.Instance(clusterName, e.Name); err == nil && old.Exists() && unreadable == nil {
		err = checkTopicChange(was, def)
	}
	return c, warnings, err
}

// setAttributes stores attributes under their keywords, and in the form that DISPLAY shows.
func (c *Content) setAttributes(name string, given map[string][]string) (warnings []string, err error) {
	def, givenAs := object.New(c.Type, name), map[string]string{}
	for _, written := range slices.Sorted(maps.Keys(given)) {
		if def, err = def.Set(written, given[written]...); err != nil {
			return nil, err
		}
		attribute, value, _ := def.Lookup(written)
		if other, twice := givenAs[attribute.Keyword]; twice {
			return nil, reason.Errorf(reason.ParameterSyntaxError, "%s and %s are the same attribute: give one of them", other, written)
		}
		givenAs[attribute.Keyword], c.Attributes[attribute.Keyword] = written, value.Items()
		if warning := def.Warning(written); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

// checkTopicChange refuses what every host would refuse.
func checkTopicChange(before, after object.Definition) error {
	switch {
	case after.Type() != object.Topic:
	case object.TopicString.Of(before) != object.TopicString.Of(after):
		return reason.Errorf(reason.TopicNotAlterable, "the TOPICSTR of %s cannot change: delete the topic, and define it again", after)
	case before.Clustered() && after.Clustered() && object.ClusterRoute.Of(before) != object.ClusterRoute.Of(after):
		return reason.Errorf(reason.AttributeValueError, "CLROUTE cannot change while %s is in a cluster: first ALTER it with CLUSTER(' ')", after)
	}
	return nil
}

// describe gives a definition's values for the audit log.
func (c Content) describe(clusterName string, e Edit) string {
	if e.Kind == Setting {
		return strings.Join(c.Values, ",")
	}
	return c.Script(clusterName, e.Name)
}
