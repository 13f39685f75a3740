package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// maxChain bounds a chain of locals that use each other, and a chain of blocks that are like each other.
const maxChain = 32

// expression is what can be known of a setting's or a local's value without evaluating it.
type expression struct {
	hclsyntax.Expression
	source string
	uses   []*local // It has an entry for each use.
	// reads is set if it calls env() or file(), by itself or through a local. Its value then depends on the Inputs.
	reads  bool
	calls  bool // It calls a function itself.
	hasMap bool
	depth  int // The longest chain of locals below it.
}

// identity is the same for two expressions only if they and all the locals that they reach have the same text, layout apart.
func (e expression) identity() string {
	var b strings.Builder
	b.WriteString(withoutLayout(e.source))
	for _, l := range e.uses {
		b.WriteString("\n" + l.hash)
	}
	return b.String()
}

// local is an entry of a locals block.
type local struct {
	expression
	attribute *hclsyntax.Attribute
	state     progress
	hash      string
	// constant is the value of a local that reads nothing. Any other is evaluated for each setting that uses it, with that
	// setting's Inputs.
	constant sized
}

// progress is how far a local or a block has been resolved.
type progress int

const (
	unresolved progress = iota
	resolving
	resolved
	faulty
)

// readLocals reads the locals blocks before all else, since any setting may use them. It checks the unused ones too.
func (r *reader) readLocals(body *hclsyntax.Body) {
	var all []*local
	r.file.locals = make(map[string]writtenLocal)
	for _, block := range body.Blocks {
		if block.Type != "locals" {
			continue
		}
		for _, attribute := range inOrder(block.Body) {
			if other, at := r.locals[attribute.Name], placeOf(attribute.NameRange); other != nil {
				r.failf(at, "the local %s is also defined %s; remove one, or give it another name", attribute.Name, placeOf(other.attribute.NameRange).seenFrom(at))
				continue
			}
			r.locals[attribute.Name] = &local{attribute: attribute}
			all = append(all, r.locals[attribute.Name])
		}
	}
	for _, l := range all {
		r.resolveLocal(l, nil)
	}
}

// resolveLocal reports whether a local can be used. chain has the names of the locals that are waiting for it.
func (r *reader) resolveLocal(l *local, chain []string) bool {
	name, at := "local."+l.attribute.Name, placeOf(l.attribute.NameRange)
	tooLong := func() bool {
		r.failf(at, "%s is in a chain of more than %d locals that use each other: shorten it", name, maxChain)
		return false
	}
	switch {
	case l.state == resolving:
		r.failf(at, "%s depends on itself: %s uses %[1]s", name, strings.Join(chain[slices.Index(chain, name):], " uses "))
		return false
	case l.state == resolved:
		return true
	case l.state == faulty || r.tooManyFaults():
		r.faultCount++ // What uses it has failed too, and needs no message of its own.
		return false
	case len(chain) == maxChain:
		l.state = faulty
		return tooLong()
	}
	l.state = resolving
	var ok bool
	l.expression, ok = r.analyse(l.attribute.Expr, append(chain, name))
	if ok && l.depth == maxChain {
		ok = tooLong()
	}
	if ok && !l.reads {
		l.constant, ok = (&evaluation{reader: r}).compute(l.expression)
	}
	l.state, l.hash = faulty, fmt.Sprintf("%x", sha256.Sum256([]byte(name+"="+l.identity())))
	if ok {
		l.state = resolved
		kept := writtenLocal{writtenExpression: writtenOf(l.expression), hasEntries: l.hasMap}
		kept.text, _ = literalText(l.Expression)
		r.file.locals[l.attribute.Name] = kept
	}
	return ok
}

// analyse checks what an expression is made of, and resolves the locals that it uses. It reports false after a fault.
func (r *reader) analyse(parsed hclsyntax.Expression, chain []string) (expression, bool) {
	e := expression{Expression: parsed, source: r.sourceOf(parsed)}
	ok := r.checkDiagnostics(hclsyntax.VisitAll(parsed, func(node hclsyntax.Node) hcl.Diagnostics {
		call, calls := node.(*hclsyntax.FunctionCallExpr)
		_, isMap := node.(*hclsyntax.ObjectConsExpr)
		e.calls, e.reads, e.hasMap = e.calls || calls, e.reads || calls && readsInput(call), e.hasMap || isMap
		return refuseExpression(node)
	}))
	if !ok {
		return e, false
	}
	for _, use := range parsed.Variables() {
		l := r.locals[localName(use)]
		if l == nil {
			r.failUnknownLocal(use)
		}
		if l == nil || !r.resolveLocal(l, chain) {
			return e, false
		}
		e.uses, e.reads, e.depth = append(e.uses, l), e.reads || l.reads, max(e.depth, l.depth+1)
	}
	return e, true
}

func (r *reader) sourceOf(node hclsyntax.Node) string {
	return string(node.Range().SliceBytes(r.texts[node.Range().Filename]))
}

func (r *reader) failUnknownLocal(use hcl.Traversal) {
	if r.tooManyFaults() {
		return
	}
	name := localName(use)
	hint := object.Hint(name, slices.Sorted(maps.Keys(r.locals)))
	if hint == "" {
		hint = ": define it in a block such as locals { NAME = VALUE }"
	}
	r.failf(placeOf(use.SourceRange()), "there is no local %s%s", object.Quote(name), hint)
}

// localName returns the NAME of local.NAME or local["NAME"], and "" for anything else.
func localName(use hcl.Traversal) string {
	if len(use) < 2 || use.RootName() != "local" {
		return ""
	}
	switch step := use[1].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

// followLocals returns the expression that a value stands for if it is nothing but the name of a local.
func (r *reader) followLocals(parsed hclsyntax.Expression) hclsyntax.Expression {
	if use, ok := parsed.(*hclsyntax.ScopeTraversalExpr); ok && len(use.Traversal) == 2 {
		if l := r.locals[localName(use.Traversal)]; l != nil && l.state == resolved {
			return r.followLocals(l.Expression)
		}
	}
	return parsed
}
