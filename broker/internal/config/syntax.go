package config

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL's parser recurses at every bracket and operator, so both are bounded before it runs.
const (
	maxNesting     = 16
	maxValueTokens = 4096
)

// parse returns nil after a fault. It reports only the first, since the parser's later ones mostly follow from it.
func (r *reader) parse(path string) *hclsyntax.Body {
	source := r.texts[path]
	if at := bytes.IndexByte(source, 0); at >= 0 {
		r.failf(Place{path, 1 + bytes.Count(source[:at], []byte("\n")), 1}, "this line has a NUL byte; save the file as UTF-8 text")
		return nil
	}
	tokens, diagnostics := hclsyntax.LexConfig(source, path, hcl.InitialPos)
	if !r.checkDiagnostics(diagnostics) || !r.checkBounds(tokens) {
		return nil
	}
	parsed, diagnostics := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	if !r.checkDiagnostics(diagnostics) {
		return nil
	}
	return parsed.Body.(*hclsyntax.Body)
}

// checkDiagnostics records the first error, and reports whether there was none.
func (r *reader) checkDiagnostics(diagnostics hcl.Diagnostics) bool {
	for _, d := range diagnostics {
		if d.Severity != hcl.DiagError {
			continue
		}
		at := r.start()
		if d.Subject != nil {
			at = placeOf(*d.Subject)
		}
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d); ok && call.FunctionCallError() != nil {
			return r.check(at, call.FunctionCallError())
		}
		r.failf(at, "%s: %s", d.Summary, strings.Join(strings.Fields(d.Detail), " "))
		return false
	}
	return true
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:         hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:         hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:         hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd,
}

var plainListTokens = []hclsyntax.TokenType{hclsyntax.TokenOQuote, hclsyntax.TokenQuotedLit, hclsyntax.TokenCQuote, hclsyntax.TokenComma}

// checkBounds enforces maxNesting and maxValueTokens, and reports whether the file may be parsed.
func (r *reader) checkBounds(tokens hclsyntax.Tokens) bool {
	var unclosed []hclsyntax.TokenType
	length := 0
	listDepth := -1 // That of the items of a value that is a list.
	for i, token := range tokens {
		closer, opens := closers[token.Type]
		if token.Type == hclsyntax.TokenOBrack && i > 0 && length == 1 && tokens[i-1].Type == hclsyntax.TokenEqual {
			listDepth = len(unclosed) + 1
		} else if len(unclosed) < listDepth {
			listDepth = -1
		}
		switch last := len(unclosed) - 1; {
		case opens:
			unclosed = append(unclosed, closer)
		case last >= 0 && token.Type == unclosed[last]:
			unclosed = unclosed[:last]
		case last < 0 && bytes.HasSuffix(token.Bytes, []byte("\n")), last <= 0 && token.Type == hclsyntax.TokenEqual:
			length = 0
		case token.Type == hclsyntax.TokenNewline, token.Type == hclsyntax.TokenComment:
			continue
		case len(unclosed) == listDepth && slices.Contains(plainListTokens, token.Type): // A list to block may have any length.
			continue
		}
		length++
		switch at := placeOf(token.Range); {
		case token.Type == hclsyntax.TokenTemplateControl:
			r.failf(at, "template directives are not supported; for a plain %%{ write %%%%{")
		case len(unclosed) > maxNesting:
			r.failf(at, "brackets are nested deeper than the limit of %d", maxNesting)
		case length > maxValueTokens:
			r.failf(at, "this value is longer than the limit of %d tokens", maxValueTokens)
		default:
			continue
		}
		return false
	}
	return true
}
