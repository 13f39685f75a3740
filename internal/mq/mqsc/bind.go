package mqsc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// bindParams checks parameters against the grammar, and builds a Command from them. The first two are the verb and the
// type.
func bindParams(params []Param) (Command, error) {
	if len(params) == 1 {
		params = append(params, Param{At: params[0].At})
	}
	r, err := findRule(params[0], params[1])
	if err != nil {
		return Command{}, err
	}
	b := binder{
		Command: Command{Verb: r.verb, Type: r.objectType, NameAt: params[1].ValueAt, rule: r, options: map[string]Param{}},
		forms:   r.forms(),
		seen:    map[string]bool{},
	}
	if err := b.name(params[1]); err != nil {
		return Command{}, err
	}
	for _, p := range params[2:] {
		if err := b.param(p); err != nil {
			return Command{}, err
		}
	}
	if err := b.checkRequired(); err != nil {
		return Command{}, err
	}
	return b.Command, nil
}

type binder struct {
	Command
	forms []object.Definition
	seen  map[string]bool
}

func (b *binder) name(p Param) error {
	if b.rule.name == noName {
		if p.Values != nil {
			return SyntaxError(p.ValueAt, "%s takes no name", b.rule)
		}
		return nil
	}
	if p.Values == nil && b.rule.defaultName != "" {
		p.Values = []string{b.rule.defaultName}
	}
	if len(p.Values) != 1 || strings.TrimSpace(p.Values[0]) == "" && b.rule.name != topicString {
		return SyntaxError(p.ValueAt, "%s needs one name in parentheses, as in %s(NAME)", b.rule, b.rule)
	}
	b.Name = strings.TrimRight(p.Values[0], " ")
	star := strings.Index(b.Name, "*")
	if b.rule.name == anyText || b.rule.name == topicString {
		star = -1
	}
	switch {
	case star >= 0 && b.rule.name != genericName:
		return SyntaxError(p.ValueAt, "%s takes the name of one object, without *", b.rule)
	case star >= 0 && star != len(b.Name)-1:
		return SyntaxError(p.ValueAt, "* may stand only at the end of a name")
	case b.Verb == "DEFINE" && b.Type == "CHANNEL": // Only a cluster sender's name still has an insert.
		return p.ValueAt.Wrap(object.NewChannel(object.ClusterSender, b.Name).ValidateName())
	case b.Verb == "DEFINE":
		return p.ValueAt.Wrap(object.ValidateName(b.forms[0].Type(), b.Name))
	}
	return nil
}

func (b *binder) param(p Param) error {
	if b.Verb == "DISPLAY" && p.Values == nil {
		return b.show(p)
	}
	if b.Verb == "DISPLAY" && p.Keyword == "WHERE" {
		return b.where(p)
	}
	if o, negated := b.rule.option(p.Keyword); o != nil {
		return b.option(o, p, negated)
	}
	if b.rule.setsAttributes() {
		return b.setting(p)
	}
	return b.unknown(p, b.rule.optionKeywords())
}

func (b *binder) once(keyword string, at Position) error {
	if b.seen[keyword] {
		return SyntaxError(at, "%s is given twice", keyword)
	}
	b.seen[keyword] = true
	return nil
}

func (b *binder) unknown(p Param, candidates []string) error {
	if _, isVerb := commandTypes[canonical(verbSynonyms, p.Keyword)]; isVerb && p.Values == nil {
		return SyntaxError(p.At, "%s starts a new command, but the one before has not ended; start it on a new line, and remove any + before it", p.Keyword)
	}
	hint := object.Hint(p.Keyword, candidates)
	if hint == "" && len(candidates) > 0 && len(candidates) <= 6 {
		hint = "; it takes " + object.OneOf(candidates)
	}
	return SyntaxError(p.At, "%s has no keyword %s%s", b.rule, object.Quote(p.Keyword), hint)
}

func (b *binder) option(o *option, p Param, negated bool) error {
	if err := b.once(o.keyword, p.At); err != nil {
		return err
	}
	values, err := o.readAll(p, negated)
	if err != nil {
		return err
	}
	if value := values[0]; o.kept != "" && value != o.initial {
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s(%s) has no effect: %s", o.keyword, value, o.kept))
	}
	p.Values = values
	b.options[o.keyword] = p
	return nil
}

// attribute finds a keyword among the attributes of any form that the command can be about.
func (b *binder) attribute(keyword string) (a *object.Attribute, negated bool) {
	for _, form := range b.forms {
		if a, _, ok := form.Lookup(keyword); ok {
			return a, false
		}
		if positive, cut := strings.CutPrefix(keyword, "NO"); cut {
			if a, _, ok := form.Lookup(positive); ok && a.Kind == object.Flag {
				return a, true
			}
		}
	}
	return nil, false
}

func (b *binder) attributeKeywords() []string {
	var keywords []string
	for _, form := range b.forms {
		for a := range form.All() {
			keywords = append(keywords, a.Keyword)
			if a.Kind == object.Flag {
				keywords = append(keywords, "NO"+a.Keyword)
			}
		}
	}
	return keywords
}

func (b *binder) setting(p Param) error {
	a, negated := b.attribute(p.Keyword)
	switch {
	case a == nil && b.rule.isReadOnly(p.Keyword):
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s is passed over: only the queue manager sets it", p.Keyword))
		return b.once(p.Keyword, p.At)
	case a == nil:
		if owners := b.forms[0].TypesWithAttribute(p.Keyword); owners != nil {
			return SyntaxError(p.At, "%s is an attribute of %s, not of %s", p.Keyword, object.OneOf(owners), b.Type)
		}
		return b.unknown(p, append(b.attributeKeywords(), b.rule.optionKeywords()...))
	case a.Kind == object.Flag:
		value, err := readFlag(p, negated)
		if err != nil {
			return err
		}
		p.Values = []string{value}
	case p.Values == nil:
		return SyntaxError(p.At, "%s needs a value in parentheses: %s", p.Keyword, a.Range())
	}
	p.Keyword = a.Keyword
	b.Settings = append(b.Settings, p)
	return b.once(a.Keyword, p.At)
}

// displayKeyword resolves a keyword that DISPLAY is asked to show or to filter by.
func (b *binder) displayKeyword(p Param) (string, error) {
	switch a, _ := b.attribute(p.Keyword); {
	case slices.Contains(b.rule.shows, p.Keyword) || slices.Contains(b.rule.notRecorded, p.Keyword) || p.Keyword == "ALL" && p.Values == nil:
		return p.Keyword, nil
	case a != nil:
		return a.Keyword, nil
	}
	return "", b.unknown(p, slices.Concat(b.rule.shows, b.attributeKeywords(), []string{"ALL"}))
}

func (b *binder) show(p Param) error {
	if o, negated := b.rule.option(p.Keyword); o != nil && o.isFlag {
		return b.option(o, p, negated)
	}
	if slices.Contains(b.rule.groups, p.Keyword) {
		p.Keyword = "ALL"
	}
	keyword, err := b.displayKeyword(p)
	if err != nil || slices.Contains(b.Show, keyword) {
		return err
	}
	if slices.Contains(b.rule.notRecorded, keyword) {
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s is not shown: Ferry does not record it", keyword))
	}
	b.Show = append(b.Show, keyword)
	return nil
}

func (b *binder) where(p Param) error {
	filter, err := parseFilter(p)
	if err != nil {
		return err
	}
	keyword, err := b.displayKeyword(Param{Keyword: filter.Keyword, Values: p.Values, At: p.ValueAt})
	if err != nil {
		return err
	}
	if slices.Contains(b.rule.notRecorded, keyword) {
		return unsupported(p.ValueAt, "WHERE cannot test %s: Ferry does not record it", filter.Keyword)
	}
	filter.Keyword = keyword
	b.Where = filter
	return b.once(p.Keyword, p.At)
}

func (b *binder) checkRequired() error {
	for _, group := range b.rule.needs {
		if !slices.ContainsFunc(group, func(keyword string) bool { return b.Option(keyword) != "" }) {
			return SyntaxError(b.NameAt, "%s needs %s", b.rule, b.rule.describe(group))
		}
	}
	if both := b.rule.excludes; both != nil && b.seen[both[0]] && b.seen[both[1]] {
		return SyntaxError(b.options[both[1]].At, "give %s, not both", object.OneOf(both))
	}
	return nil
}
