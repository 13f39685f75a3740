package selector

import (
	"maps"
	"slices"
)

// The grammar, from the loosest binding to the tightest:
//
//	or        = and {OR and}
//	and       = not {AND not}
//	not       = NOT not | predicate
//	predicate = sum [("=" | "<>" | "<" | "<=" | ">" | ">=") sum | IS [NOT] NULL | [NOT] (between | in | like)]
//	sum       = product {("+" | "-") product}
//	product   = signed {("*" | "/" | "%") signed}
//	signed    = ("+" | "-") signed | literal | identifier | "(" or ")"

// class is what is known of an expression's type before there is a message.
type class string

const (
	anything  class = "an identifier"
	condition class = "a condition"
	number    class = "a number"
	text      class = "a string"
)

type expression struct {
	node  node
	class class
	at    int
}

// parser keeps the first error, and from then on sees only the end of the text, so that every rule returns.
type parser struct {
	tokens []token
	depth  int
	err    *syntaxError
}

// parse gives no node for blank text.
func parse(source string) (node, *syntaxError) {
	tokens, err := lex(source)
	if err != nil || len(tokens) == 1 {
		return nil, err
	}
	p := parser{tokens: tokens}
	root := p.or()
	if p.peek().kind != tokenEnd {
		p.expected("AND, OR or the end")
	}
	p.requireClass(condition, root, "a selector")
	return root.node, p.err
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) take() token {
	t := p.peek()
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept takes the next token if it is one of these keywords or operators, and returns which, or "".
func (p *parser) accept(choices ...string) string {
	if t := p.peek(); t.kind == tokenSyntax && slices.Contains(choices, t.text) {
		return p.take().text
	}
	return ""
}

func (p *parser) expect(syntax string) {
	if p.accept(syntax) == "" {
		p.expected(syntax)
	}
}

func (p *parser) expected(what string) { p.fail(errorAt(p.peek().at, "expected %s", what)) }

func (p *parser) fail(err *syntaxError) {
	if p.err == nil && err != nil {
		p.err, p.tokens = err, p.tokens[len(p.tokens)-1:]
	}
}

// requireClass refuses an operand that can never be of the class that its operator takes.
func (p *parser) requireClass(want class, e expression, operator string) node {
	if e.class != want && e.class != anything {
		p.fail(errorAt(e.at, "%s needs %s, and this is %s", operator, want, e.class))
	}
	return e.node
}

// nested parses a rule one level deeper, and enforces MaxDepth.
func (p *parser) nested(rule func() expression) expression {
	p.depth++
	if p.depth > MaxDepth {
		p.fail(errorAt(p.peek().at, "it is nested more than %d deep: use fewer brackets", MaxDepth))
	}
	e := rule()
	p.depth--
	return e
}

func (p *parser) or() expression { return p.junction("OR", p.and) }

func (p *parser) and() expression { return p.junction("AND", p.not) }

func (p *parser) junction(op string, term func() expression) expression {
	first := term()
	if p.accept(op) == "" {
		return first
	}
	n := &junction{decisive: op == "OR", terms: []node{p.requireClass(condition, first, op)}}
	for more := true; more; more = p.accept(op) != "" {
		n.terms = append(n.terms, p.requireClass(condition, term(), op))
	}
	return expression{n, condition, first.at}
}

func (p *parser) not() expression {
	at := p.peek().at
	if p.accept("NOT") == "" {
		return p.predicate()
	}
	return expression{&negation{p.requireClass(condition, p.nested(p.not), "NOT")}, condition, at}
}

func (p *parser) predicate() expression {
	left := p.sum()
	if op := p.accept("=", "<>", "<", "<=", ">", ">="); op != "" {
		return expression{p.comparison(op, left, p.sum()), condition, left.at}
	}
	var test node
	is, negated := p.accept("IS") != "", p.accept("NOT") != ""
	switch {
	case is:
		p.expect("NULL")
		test = &nullTest{left.node}
	case p.accept("BETWEEN") != "":
		return expression{p.between(left, negated), condition, left.at}
	case p.accept("IN") != "":
		test = p.set(p.requireClass(text, left, "IN"))
	case p.accept("LIKE") != "":
		test = &textTest{operand: p.requireClass(text, left, "LIKE"), accepts: p.pattern()}
	case negated:
		p.expected("BETWEEN, IN or LIKE")
	default:
		return left
	}
	if negated {
		test = &negation{test}
	}
	return expression{test, condition, left.at}
}

func (p *parser) comparison(op string, left, right expression) node {
	if op != "=" && op != "<>" {
		return &comparison{op, p.requireClass(number, left, op), p.requireClass(number, right, op)}
	}
	if left.class != anything {
		p.requireClass(left.class, right, "a comparison with "+string(left.class))
	}
	return &comparison{op, left.node, right.node}
}

// between expands as the specification does. NOT BETWEEN is not the negation: for a string, both forms are false.
func (p *parser) between(left expression, negated bool) node {
	value, low := p.requireClass(number, left, "BETWEEN"), p.requireClass(number, p.sum(), "BETWEEN")
	p.expect("AND")
	high := p.requireClass(number, p.sum(), "BETWEEN")
	if negated {
		return &junction{true, []node{&comparison{"<", value, low}, &comparison{">", value, high}}}
	}
	return &junction{false, []node{&comparison{">=", value, low}, &comparison{"<=", value, high}}}
}

func (p *parser) stringLiteral() token {
	if p.peek().kind != tokenString {
		p.expected("a string in single quotes")
	}
	return p.take()
}

func (p *parser) set(operand node) *textTest {
	members := map[string]bool{}
	p.expect("(")
	for more := true; more; more = p.accept(",") != "" {
		members[p.stringLiteral().text] = true
	}
	p.expect(")")
	return &textTest{operand, func(text []byte) bool { return members[string(text)] }, slices.Sorted(maps.Keys(members))}
}

func (p *parser) pattern() func([]byte) bool {
	source, escape := p.stringLiteral(), noEscape
	if p.accept("ESCAPE") != "" {
		t := p.stringLiteral()
		if characters := []rune(t.text); len(characters) == 1 {
			escape = characters[0]
		} else {
			p.fail(errorAt(t.at, "ESCAPE takes exactly one character"))
		}
	}
	compiled, err := compilePattern(source, escape)
	p.fail(err)
	return compiled.matches
}

func (p *parser) sum() expression { return p.calculation(p.product, "+", "-") }

func (p *parser) product() expression { return p.calculation(p.signed, "*", "/", "%") }

func (p *parser) calculation(operand func() expression, ops ...string) expression {
	first := operand()
	op := p.accept(ops...)
	if op == "" {
		return first
	}
	n := &calculation{first: p.requireClass(number, first, op)}
	for ; op != ""; op = p.accept(ops...) {
		n.steps = append(n.steps, step{op[0], p.requireClass(number, operand(), op)})
	}
	return expression{n, number, first.at}
}

func (p *parser) signed() expression {
	at := p.peek().at
	sign, factor := p.accept("+", "-"), Int(1)
	switch {
	case sign == "":
		return p.primary()
	case sign == "-" && p.peek().kind == tokenNumber:
		return p.number(sign, at)
	case sign == "-":
		factor = Int(-1)
	}
	// Multiplying by an int keeps the operand's type, and makes anything but a number unknown.
	operand := p.requireClass(number, p.nested(p.signed), sign)
	return expression{&calculation{operand, []step{{'*', factor}}}, number, at}
}

func (p *parser) number(sign string, at int) expression {
	value, err := parseNumber(sign, p.take())
	p.fail(err)
	return expression{value, number, at}
}

func (p *parser) primary() expression {
	switch t := p.peek(); {
	case t.kind == tokenNumber:
		return p.number("", t.at)
	case t.kind == tokenString:
		return expression{Text([]byte(p.take().text)), text, t.at}
	case t.kind == tokenName:
		return expression{field(p.take().text), anything, t.at}
	case p.accept("TRUE", "FALSE") != "":
		return expression{Bool(t.text == "TRUE"), condition, t.at}
	case p.accept("(") != "":
		inner := p.nested(p.or)
		p.expect(")")
		return expression{inner.node, inner.class, t.at}
	case p.accept("NULL") != "":
		p.fail(errorAt(t.at, "nothing compares with NULL: write IS NULL or IS NOT NULL"))
	}
	p.expected("an identifier, a literal or a bracket")
	return expression{class: anything}
}
