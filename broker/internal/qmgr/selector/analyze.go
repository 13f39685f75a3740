package selector

// Requires returns the text that the named field equals in every matching message, if the selector has such a condition outside
// any OR or NOT.
func (s *Selector) Requires(name string) (text string, ok bool) { return required(s.root, field(name)) }

func required(n node, name field) (string, bool) {
	switch n := n.(type) {
	case *junction:
		if n.decisive {
			return "", false
		}
		for _, term := range n.terms {
			if text, ok := required(term, name); ok {
				return text, true
			}
		}
	case *comparison:
		if n.op == "=" {
			return n.textComparedWith(name)
		}
	}
	return "", false
}

// ComparedWith returns the texts with which the selector compares the named field, by =, <> or IN.
func (s *Selector) ComparedWith(name string) []string {
	return appendCompared(nil, s.root, field(name))
}

func appendCompared(texts []string, n node, name field) []string {
	switch n := n.(type) {
	case *junction:
		for _, term := range n.terms {
			texts = appendCompared(texts, term, name)
		}
	case *negation:
		return appendCompared(texts, n.operand, name)
	case *comparison:
		if text, ok := n.textComparedWith(name); ok {
			return append(texts, text)
		}
	case *textTest:
		if n.operand == name {
			return append(texts, n.members...)
		}
	}
	return texts
}

// textComparedWith returns the string literal, if any, that the named field is compared with.
func (n *comparison) textComparedWith(name field) (string, bool) {
	for _, sides := range [...][2]node{{n.left, n.right}, {n.right, n.left}} {
		if constant, ok := sides[1].(*literal); ok && sides[0] == name && constant.kind == kindText {
			return string(constant.text), true
		}
	}
	return "", false
}
