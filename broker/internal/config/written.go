package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// writtenBlock is the top level, or a block that defines no object, as a dump needs it.
type writtenBlock struct {
	kind     string
	labels   []string
	settings []*written
}

// written is a setting as the file writes it.
type written struct {
	name string
	writtenExpression
	reads    bool     // It calls env() or file().
	literal  string   // Its value, as HCL.
	texts    []string // The same, as the setter has it.
	isList   bool
	hasInput bool // literal shows what env() or file() has given.

	secret bool
	// reveals is set for a secret that the source, or that of a local, may spell out in whole or in part.
	reveals bool
}

type writtenExpression struct {
	source string   // It has no comments, since those may hold anything.
	uses   []string // The names of the locals in it.
}

type writtenLocal struct {
	writtenExpression
	text string // Its value, if it is a plain quoted text.
	// hasEntries is set if it has a map. An entry that no setting uses could be anything, such as the secret of another stage.
	hasEntries bool
}

func writtenOf(e expression) writtenExpression {
	w := writtenExpression{source: withoutComments(e.source)}
	for _, l := range e.uses {
		w.uses = append(w.uses, l.attribute.Name)
	}
	return w
}

// write returns what a dump needs of a value.
func (v value) write() *written {
	t := v.result.Type()
	return &written{
		name: v.name, writtenExpression: writtenOf(v.expression), reads: v.expression.reads, hasInput: v.hasInput,
		literal: literalOf(v.result), texts: slices.Clone(v.texts), isList: t.IsTupleType() || t.IsListType(),
	}
}

// beginWritten makes the settings that are read next those of a block that a dump repeats.
func (r *reader) beginWritten(kind string, labels []string) {
	r.written = &writtenBlock{kind: kind, labels: labels}
	r.file.written = append(r.file.written, r.written)
}

// keepUnset lets a dump repeat a setting such as env("PORT", null), which may have a value elsewhere. Its setter has not run, so
// it is treated as if it were a secret.
func (r *reader) keepUnset(v value) {
	if r.written != nil && r.faultCount == 0 && v.expression.reads && r.comesFromOutside(v.expression.Expression) {
		r.written.settings = append(r.written.settings, &written{name: v.name, writtenExpression: writtenOf(v.expression), reads: true, literal: "null"})
	}
}

// tokensOf returns the tokens of an expression that has been parsed before.
func tokensOf(source string) hclsyntax.Tokens {
	tokens, _ := hclsyntax.LexExpression([]byte(source+"\n"), "", hcl.InitialPos) // A heredoc ends with its line.
	return tokens
}

func withoutComments(source string) string {
	if !strings.ContainsAny(source, "#/") {
		return source
	}
	var b strings.Builder
	done := 0
	for _, token := range tokensOf(source) {
		if token.Type != hclsyntax.TokenComment {
			continue
		}
		b.WriteString(source[done:token.Range.Start.Byte] + " ")
		done = token.Range.Start.Byte + len(strings.TrimSuffix(string(token.Bytes), "\n"))
	}
	return b.String() + source[done:]
}

// withoutLayout leaves out the blanks, line ends and comments between the tokens of an expression.
func withoutLayout(source string) string {
	if !strings.ContainsAny(source, " \t\n#/") {
		return source
	}
	var b strings.Builder
	for _, token := range tokensOf(source) {
		if token.Type != hclsyntax.TokenComment && token.Type != hclsyntax.TokenNewline {
			b.Write(token.Bytes)
		}
	}
	return b.String()
}

// outside stands, in the shapes below, for a part of a template that comes from outside the file.
const outside = "\x00"

// hidesSecret has the shapes of template in which all of the secret comes from outside: nothing else, an environment variable
// for a program, and a connection string with one password.
var hidesSecret = regexp.MustCompile(`^\x00+$|^[A-Za-z_]\w*=\x00+$|` +
	`^(postgres(ql)?://)?[\w.\x00-]+:\x00@[\w.:,/()\[\]\x00-]*(\?` + harmlessOptions + `)?$|` +
	`^` + harmlessOptions + `password=\x00( ` + harmlessOptions + `)?$`).MatchString

const harmlessOptions = `((host|port|user|dbname|sslmode|sslrootcert|sslcert|sslkey|connect_timeout|tls|timeout)=[\w.,/\x00-]+[ &]?)*`

// comesFromOutside reports whether an expression that gives a secret can be shown, since env() and file() supply the secret.
// It errs on the side of hiding.
func (r *reader) comesFromOutside(parsed hclsyntax.Expression) bool {
	if r.spend(itemSize) != nil { // Locals can make the expression a tree of any size.
		return false
	}
	all := func(parts ...hclsyntax.Expression) bool {
		return !slices.ContainsFunc(parts, func(part hclsyntax.Expression) bool { return !r.comesFromOutside(part) })
	}
	switch e := r.followLocals(parsed).(type) {
	case *hclsyntax.FunctionCallExpr:
		return readsInput(e) && !e.ExpandFinal && (len(e.Args) < 2 || all(e.Args[1:]...))
	case *hclsyntax.LiteralValueExpr:
		return e.Val.IsNull()
	case *hclsyntax.ParenthesesExpr:
		return all(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return all(e.Wrapped)
	case *hclsyntax.TupleConsExpr:
		return all(e.Exprs...)
	case *hclsyntax.ConditionalExpr:
		return all(e.TrueResult, e.FalseResult)
	case *hclsyntax.TemplateExpr:
		var shape strings.Builder
		for _, part := range e.Parts {
			if text, isLiteral := literalText(r.followLocals(part)); isLiteral {
				shape.WriteString(strings.ReplaceAll(text, outside, "?"))
			} else if all(part) {
				shape.WriteString(outside)
			} else {
				return false
			}
		}
		return hidesSecret(shape.String())
	}
	return false
}

func literalText(parsed hclsyntax.Expression) (string, bool) {
	if template, ok := parsed.(*hclsyntax.TemplateExpr); ok && template.IsStringLiteral() {
		parsed = template.Parts[0]
	}
	if literal, ok := parsed.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
		return literal.Val.AsString(), true
	}
	return "", false
}
