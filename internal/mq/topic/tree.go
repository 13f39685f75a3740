package topic

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Tree is a trie that holds values under patterns. The time to match a topic depends on the topic's length and on the
// patterns that partly match it, not on the number of patterns held. The zero value is empty. Match may run
// concurrently with itself.
type Tree[V comparable] struct {
	byLevel, byChar node[V]
	// The literal (non-wildcard) edges of all nodes, by short and long text. Shared maps take far less memory than a
	// map in each node.
	short edges[V, label]
	long  edges[V, string]
}

type edges[V, Text comparable] map[edge[V, Text]]*node[V]

type edge[V, Text comparable] struct {
	from *node[V]
	text Text
}

// link sets, or with nil clears, a child.
func (e *edges[V, Text]) link(n *node[V], text Text, child *node[V]) {
	if child == nil {
		delete(*e, edge[V, Text]{n, text})
		n.literals--
		return
	}
	if *e == nil {
		*e = make(edges[V, Text])
	}
	(*e)[edge[V, Text]{n, text}] = child
	n.literals++
}

// label is a short text, stored inline after its length. Matching in a large tree is dominated by cache misses, and
// reading a string's bytes would add one.
type label [16]byte

func labelOf(text string) (l label, fits bool) {
	l[0] = byte(len(text))
	return l, copy(l[1:], text) == len(text)
}

// node is a state of the trie. It fills one cache line if V is a word.
type node[V comparable] struct {
	one, many *node[V]
	// Most nodes have at most one literal edge and one value. Those are stored inline, where they are faster to reach.
	first       *node[V]
	firstLabel  label
	literals    int32 // The number of other literal edges, which are in the tree's maps.
	inlineCount int32
	inline      [1]V
	several     *[]V // The values, if there is more than one.
}

func (n *node[V]) values() []V {
	if n.several != nil {
		return *n.several
	}
	return n.inline[:n.inlineCount]
}

func (n *node[V]) setValues(values []V) {
	var room [1]V
	if len(values) > len(room) {
		n.several, n.inlineCount = &values, 0
	} else {
		n.several, n.inlineCount = nil, int32(copy(room[:], values))
	}
	n.inline = room
}

func (n *node[V]) empty() bool {
	return n.one == nil && n.many == nil && n.first == nil && n.literals == 0 && len(n.values()) == 0
}

func (t *Tree[V]) root(byChar bool) *node[V] {
	if byChar {
		return &t.byChar
	}
	return &t.byLevel
}

func (t *Tree[V]) child(n *node[V], s step) *node[V] {
	switch s.wild {
	case one:
		return n.one
	case many:
		return n.many
	}
	return t.follow(n, s.text)
}

func (t *Tree[V]) follow(n *node[V], text string) *node[V] {
	switch l, fits := labelOf(text); {
	case fits && n.first != nil && n.firstLabel == l:
		return n.first
	case n.literals == 0:
		return nil
	case fits:
		return t.short[edge[V, label]{n, l}]
	}
	return t.long[edge[V, string]{n, text}]
}

// link sets, or with nil clears, a child.
func (t *Tree[V]) link(n *node[V], s step, child *node[V]) {
	switch l, fits := labelOf(s.text); {
	case s.wild == one:
		n.one = child
	case s.wild == many:
		n.many = child
	case !fits:
		t.long.link(n, s.text, child)
	case child == nil && n.first != nil && n.firstLabel == l, child != nil && n.first == nil:
		n.first, n.firstLabel = child, l
	default:
		t.short.link(n, l, child)
	}
}

func (t *Tree[V]) Add(p Pattern, value V) {
	n := t.root(p.ByChar)
	for _, s := range p.steps() {
		child := t.child(n, s)
		if child == nil {
			child = new(node[V])
			t.link(n, s, child)
		}
		n = child
	}
	n.setValues(append(n.values(), value))
}

// Values returns the values under a pattern, or under an equivalent one.
func (t *Tree[V]) Values(p Pattern) []V {
	n := t.root(p.ByChar)
	for _, s := range p.steps() {
		n = t.child(n, s)
		if n == nil {
			return nil
		}
	}
	return slices.Clone(n.values())
}

// Remove undoes one Add, if there was one.
func (t *Tree[V]) Remove(p Pattern, value V) {
	steps, path := p.steps(), []*node[V]{t.root(p.ByChar)}
	for i, s := range steps {
		path = append(path, t.child(path[i], s))
		if path[i+1] == nil {
			return
		}
	}
	last := path[len(steps)]
	if i := slices.Index(last.values(), value); i >= 0 {
		last.setValues(slices.Delete(last.values(), i, i+1))
	}
	for i := len(steps); i > 0 && path[i].empty(); i-- {
		t.link(path[i-1], steps[i-1], nil)
	}
}

// Match visits each value whose pattern matches the topic, once for each Add.
func (t *Tree[V]) Match(topic string, visit func(V)) {
	var room [8]*node[V]
	for _, byChar := range [...]bool{false, true} {
		for _, n := range t.walk(room[:0], topic, byChar) {
			for _, value := range n.values() {
				visit(value)
			}
		}
	}
}

func (t *Tree[V]) matches(topic string) (found bool) {
	t.Match(topic, func(V) { found = true })
	return found
}

// walk appends the nodes that the topic leads to. It follows all matching paths at once, a step at a time.
func (t *Tree[V]) walk(ends []*node[V], topic string, byChar bool) []*node[V] {
	if t.root(byChar).empty() {
		return ends
	}
	// A node after a # or * wildcard stays reached at every later step, so it is kept in looping. Any other node has
	// one parent, so it cannot be reached twice in a step.
	var room [3][8]*node[V]
	now, next, looping := append(room[0][:0], t.root(byChar)), room[1][:0], room[2][:0]
	var known map[*node[V]]bool
	for parts := split(topic, byChar); ; now, next = next, now[:0] {
		for _, n := range now {
			if n.many == nil || known[n.many] || known == nil && slices.Contains(looping, n.many) {
				continue
			}
			looping = append(looping, n.many)
			if known != nil {
				known[n.many] = true
			} else if len(looping) > 32 {
				known = setOf(looping)
			}
		}
		now = append(now, looping...)
		if !parts.more || len(now) == 0 {
			return append(ends, now...)
		}
		part := parts.next()
		for _, n := range now {
			if n.one != nil {
				next = append(next, n.one)
			}
			if child := t.follow(n, part); child != nil {
				next = append(next, child)
			}
		}
	}
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool)
	for _, item := range items {
		set[item] = true
	}
	return set
}

// splitter yields a text's levels or characters.
type splitter struct {
	rest         string
	byChar, more bool
}

func split(text string, byChar bool) splitter { return splitter{text, byChar, text != "" || !byChar} }

func (s *splitter) next() (part string) {
	if s.byChar {
		_, size := utf8.DecodeRuneInString(s.rest)
		part, s.rest = s.rest[:size], s.rest[size:]
		s.more = s.rest != ""
	} else {
		part, s.rest, s.more = strings.Cut(s.rest, "/")
	}
	return part
}
