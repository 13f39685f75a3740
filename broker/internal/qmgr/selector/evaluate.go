package selector

// node is an expression. A chain of operators of one precedence is one node, so the tree is no deeper than the nesting.
type node interface{ eval(Fields) Value }

// A Value is the node of a literal.
func (v Value) eval(Fields) Value { return v }

type field string

func (n field) eval(fields Fields) Value { return fields.Field(string(n)) }

// junction is an OR or an AND. decisive is the value of a term that decides it: true for OR, and false for AND.
type junction struct {
	decisive bool
	terms    []node
}

func (n *junction) eval(fields Fields) Value {
	result := Bool(!n.decisive)
	for _, term := range n.terms {
		switch value := term.eval(fields); {
		case value.is(n.decisive):
			return value
		case value.kind != kindBool:
			result = Value{}
		}
	}
	return result
}

type negation struct{ operand node }

func (n *negation) eval(fields Fields) Value {
	if value := n.operand.eval(fields); value.kind == kindBool {
		return Bool(value.is(false))
	}
	return Value{}
}

type comparison struct {
	op          string
	left, right node
}

func (n *comparison) eval(fields Fields) Value {
	return compare(n.op, n.left.eval(fields), n.right.eval(fields))
}

// calculation is a chain of arithmetic operators, evaluated from left to right.
type calculation struct {
	first node
	steps []step
}

type step struct {
	op      byte
	operand node
}

func (n *calculation) eval(fields Fields) Value {
	value := n.first.eval(fields)
	for _, s := range n.steps {
		value = calculate(s.op, value, s.operand.eval(fields))
	}
	return value
}

type nullTest struct{ operand node }

func (n *nullTest) eval(fields Fields) Value { return Bool(n.operand.eval(fields).kind == kindNull) }

// textTest is an IN or a LIKE.
type textTest struct {
	operand node
	accepts func(text []byte) bool
	members []string // The strings of an IN.
}

func (n *textTest) eval(fields Fields) Value {
	value := n.operand.eval(fields)
	if value.kind == kindNull {
		return value
	}
	return Bool(value.kind == kindText && n.accepts(value.text))
}
