package mqsc

import "github.com/ferrymq/ferry/internal/mq/object"

// Param is a keyword, and what stands in parentheses after it.
type Param struct {
	Keyword string
	Values  []string // nil if there are no parentheses
	At      Position
	ValueAt Position
}

// parse reads tokens as a series of KEYWORD and KEYWORD(value ...). It does not check the keywords.
func parse(tokens []token) ([]Param, error) {
	p := parser{tokens}
	var params []Param
	for p.tokens[0].kind != endToken || params == nil {
		param, err := p.param()
		if err != nil {
			return nil, err
		}
		params = append(params, param)
	}
	return params, nil
}

type parser struct{ tokens []token }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) param() (Param, error) {
	t := p.next()
	switch t.kind {
	case endToken:
		return Param{}, SyntaxError(t.at, "there is no command")
	case quotedToken:
		return Param{}, SyntaxError(t.at, "the text %s needs a keyword and parentheses, as in DESCR('text')", object.Quote(t.text))
	case openToken:
		return Param{}, SyntaxError(t.at, "a keyword must come before (")
	case closeToken:
		return Param{}, SyntaxError(t.at, "this ) closes nothing")
	}
	switch t.text[0] {
	case '*', '#':
		return Param{}, SyntaxError(t.at, "a comment needs a line of its own, and a name needs parentheses")
	case '+', '-':
		return Param{}, SyntaxError(t.at, "%c continues a command only as the last character of a line", t.text[0])
	}
	param := Param{Keyword: t.text, At: t.at, ValueAt: t.at}
	if p.tokens[0].kind != openToken {
		return param, nil
	}
	open := p.next()
	param.ValueAt = p.tokens[0].at
	var err error
	param.Values, err = p.values(open)
	return param, err
}

func (p *parser) values(open token) ([]string, error) {
	values := []string{}
	for {
		switch t := p.next(); t.kind {
		case closeToken:
			return values, nil
		case quotedToken:
			values = append(values, t.text)
		case wordToken:
			values = append(values, t.text+p.port())
		default:
			return nil, SyntaxError(open.at, "this ( is never closed")
		}
	}
}

// port consumes the inner parentheses of an unquoted CONNAME(host(1414)).
func (p *parser) port() string {
	if t := p.tokens; len(t) > 3 && t[0].kind == openToken && t[1].kind == wordToken && t[2].kind == closeToken {
		p.tokens = t[3:]
		return "(" + t[1].text + ")"
	}
	return ""
}
