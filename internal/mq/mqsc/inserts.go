package mqsc

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Insert is a word between plus signs, such as +QMNAME+, that lets one script define the channels of many queue managers.
type Insert string

// The inserts of a channel's name, CLUSTER and CONNAME, and of a cluster receiver's DESCR.
const (
	QMgrName    Insert = "+QMNAME+"
	AutoCluster Insert = "+AUTOCL+"
	OwnConnName Insert = "+CONNAME+"
)

// placeholders let a command be checked before the inserts' real values are known. They are short, so that they exceed
// no length limit.
var placeholders = map[Insert]string{QMgrName: "QM", AutoCluster: "CL", OwnConnName: "host"}

var insertPattern = regexp.MustCompile(`\+[A-Za-z_][A-Za-z0-9_]*\+`)

// bind builds a Command from parameters. Until Expand is called, each insert has its placeholder.
func bind(params []Param) (Command, error) {
	var inserts []Insert
	cmd, err := bindExpanded(params, func(insert Insert) (string, error) {
		inserts = append(inserts, insert)
		return placeholders[insert], nil
	}, func(string) bool { return false })
	cmd.inserts, cmd.unexpanded = inserts, params
	return cmd, err
}

// Expand returns the command with each insert replaced by its value. QMgrName stays in the name of a cluster sender, which
// is one that the command gives that CHLTYPE or, if it gives none, one that is defined under that name.
func (c Command) Expand(value func(Insert) (string, error), defined func(name string) bool) (Command, error) {
	if c.inserts == nil {
		return c, nil
	}
	expanded, err := bindExpanded(c.unexpanded, value, defined)
	expanded.inserts = c.inserts
	return expanded, err
}

// Uses reports whether the command was written with that insert.
func (c Command) Uses(insert Insert) bool { return slices.Contains(c.inserts, insert) }

func bindExpanded(params []Param, value func(Insert) (string, error), defined func(string) bool) (Command, error) {
	if len(params) < 2 || canonical(typeSynonyms, params[1].Keyword) != "CHANNEL" {
		return bindParams(params)
	}
	var kind object.ChannelKind
	if i := slices.IndexFunc(params, func(p Param) bool { return p.Keyword == "CHLTYPE" }); i >= 0 {
		kind = object.ChannelKind(strings.ToUpper(strings.Join(params[i].Values, "")))
	}
	params = slices.Clone(params)
	for i, p := range params {
		freeText := p.Keyword == "DESCR" && kind == object.ClusterReceiver
		if i != 1 && p.Keyword != "CLUSTER" && p.Keyword != "CONNAME" && !freeText {
			continue
		}
		params[i].Values = slices.Clone(p.Values)
		for j, text := range p.Values {
			var err error
			if i == 1 {
				params[i].Values[j], err = expandName(text, kind, value, defined)
			} else {
				params[i].Values[j], err = expand(text, freeText, value)
			}
			if err != nil {
				return Command{}, p.ValueAt.Wrap(err)
			}
		}
	}
	return bindParams(params)
}

func expandName(name string, kind object.ChannelKind, value func(Insert) (string, error), defined func(string) bool) (string, error) {
	ofSender, err := expand(name, false, func(insert Insert) (string, error) {
		if insert == QMgrName {
			return object.PartnerInsert, nil
		}
		return value(insert)
	})
	if err != nil || kind == object.ClusterSender || kind == "" && defined(ofSender) {
		return ofSender, err
	}
	return expand(name, false, value)
}

// expand replaces the inserts in text. An unknown insert is left alone in free text, and refused elsewhere.
func expand(text string, freeText bool, value func(Insert) (string, error)) (expanded string, err error) {
	expanded = insertPattern.ReplaceAllStringFunc(text, func(found string) string {
		insert := Insert(strings.ToUpper(found))
		switch _, known := placeholders[insert]; {
		case err != nil || !known && freeText:
		case !known:
			err = unsupported(Position{}, "the insert %s has no value: Ferry knows %s, %s and %s, and reads no qm.ini", object.Quote(found), QMgrName, AutoCluster, OwnConnName)
		default:
			found, err = value(insert)
		}
		return found
	})
	return expanded, err
}
