package topic

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// MaxWildcards bounds a pattern's wildcards, and so the time that matching it takes.
const MaxWildcards = 64

// Pattern selects topics, in one of two wildcard schemes. By level, a level that is just # stands for any number of
// levels, and + for one. By character, * stands for any run of characters and ? for one, and % escapes a following *, ?
// or %.
type Pattern struct {
	Text   string `json:"text"`
	ByChar bool   `json:"byChar,omitempty"`
}

// step is one level or character of a pattern, or a wildcard.
type step struct {
	wild wildcard
	text string
}

type wildcard uint8

const (
	none wildcard = iota
	one
	many
)

func (p Pattern) steps() []step {
	var steps []step
	add := func(s step) {
		if n := len(steps); s.wild != many || n == 0 || steps[n-1].wild != many {
			steps = append(steps, s)
		}
	}
	oneSign, manySign := "+", "#"
	if p.ByChar {
		oneSign, manySign = "?", "*"
	}
	for parts := split(p.Text, p.ByChar); parts.more; {
		switch part := parts.next(); {
		case part == oneSign:
			add(step{wild: one})
		case part == manySign:
			add(step{wild: many})
		case p.ByChar && part == "%" && parts.more && strings.ContainsAny(parts.rest[:1], "*?%"):
			add(step{text: parts.next()})
		default:
			add(step{text: part})
		}
	}
	return steps
}

func (p Pattern) Check() error {
	if err := Check(p.Text); err != nil {
		return err
	}
	if count := len(slices.DeleteFunc(p.steps(), func(s step) bool { return s.wild == none })); count > MaxWildcards {
		return reason.Errorf(reason.TopicStringError, "the topic string has %d wildcards: use at most %d", count, MaxWildcards)
	}
	return nil
}

// Fixed returns the deepest topic that contains everything that the pattern matches, and whether the pattern matches
// only that topic.
func (p Pattern) Fixed() (root string, exact bool) {
	var parts []string
	exact = true
	for _, s := range p.steps() {
		exact = s.wild == none
		if !exact {
			break
		}
		parts = append(parts, s.text)
	}
	switch {
	case !p.ByChar:
		return strings.Join(parts, "/"), exact
	case exact:
		return strings.Join(parts, ""), true
	}
	return Parent(strings.Join(parts, "")), false
}

// Reaches reports whether the pattern matches root, or anything below it.
func (p Pattern) Reaches(root string) bool {
	if root == "" {
		return true
	}
	var tree Tree[struct{}]
	tree.Add(p, struct{}{})
	if tree.matches(root) {
		return true
	}
	if p.ByChar {
		root += "/"
	}
	return len(tree.walk(nil, root, p.ByChar)) > 0
}

func (p Pattern) Matcher() func(topic string) bool {
	var tree Tree[struct{}]
	tree.Add(p, struct{}{})
	root, _ := p.Fixed()
	return func(topic string) bool { return Within(topic, root) && tree.matches(topic) }
}

var escaper = strings.NewReplacer("*", "%*", "?", "%?", "%", "%%")

// StartingWith returns the pattern that matches the topics with a prefix.
func StartingWith(prefix string) Pattern { return Pattern{escaper.Replace(prefix) + "*", true} }

// Under returns the pattern below a topic.
func (p Pattern) Under(root string) Pattern {
	if p.ByChar {
		root = escaper.Replace(root)
	}
	return Pattern{Join(root, p.Text), p.ByChar}
}
