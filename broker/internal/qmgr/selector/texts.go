package selector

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
		for _, sides := range [...][2]node{{n.left, n.right}, {n.right, n.left}} {
			if constant, ok := sides[1].(*literal); ok && sides[0] == name && constant.kind == kindText {
				texts = append(texts, string(constant.text))
			}
		}
	case *textTest:
		if n.operand == name {
			return append(texts, n.members...)
		}
	}
	return texts
}
