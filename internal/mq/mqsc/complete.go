package mqsc

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// NameLister returns the names of the objects that DISPLAY finds for a type, such as QLOCAL or CHANNEL.
type NameLister func(objectType string) []string

// Complete takes an unfinished command, up to the cursor. It returns the partial word that ends there, and the
// candidates to replace it with.
func Complete(text string, list NameLister) (partial string, candidates []string) {
	start := strings.LastIndexAny(text, " \t\n,()") + 1
	if strings.Count(text, "'")%2 == 1 {
		start = strings.LastIndex(text, "'")
	}
	partial = text[start:]
	at, ok := findCursor(text[:start])
	if !ok {
		return partial, nil
	}
	words, named := at.choices()
	for _, word := range words {
		if strings.HasPrefix(word, strings.ToUpper(partial)) {
			candidates = append(candidates, word)
		}
	}
	if named != "" {
		candidates = completeName(partial, list(named))
	}
	slices.Sort(candidates)
	return partial, slices.Compact(candidates)
}

// cursor is a place in an unfinished command.
type cursor struct {
	keywords []string // so far, with the verb and the type
	inValue  bool     // of the last keyword
	kind     string   // the value of CHLTYPE
}

func findCursor(text string) (at cursor, ok bool) {
	if strings.Contains(text, "\n") {
		// The X stands for the word being typed, so that the input does not end at a continuation mark.
		s, err := NewReader(strings.NewReader(text + "X")).Next()
		if err != nil {
			return at, false
		}
		text = strings.TrimSuffix(s.joined, "X")
	}
	tokens, err := lex(text, nil)
	depth := 0
	for _, t := range tokens {
		switch {
		case t.kind == openToken:
			depth++
		case t.kind == closeToken:
			depth--
		case t.kind == wordToken && depth == 0:
			at.keywords = append(at.keywords, t.text)
		case t.kind == wordToken && at.last() == "CHLTYPE":
			at.kind = t.text
		}
	}
	at.inValue = depth == 1
	return at, err == nil && (depth == 0 || depth == 1 && len(at.keywords) >= 2)
}

func (at cursor) last() string {
	if len(at.keywords) == 0 {
		return ""
	}
	return at.keywords[len(at.keywords)-1]
}

// choices returns the words that may come next. If a name comes next, it returns the object's type instead.
func (at cursor) choices() (words []string, named string) {
	if len(at.keywords) < 2 {
		return at.commandWords(), ""
	}
	r, err := findRule(Param{Keyword: at.keywords[0]}, Param{Keyword: at.keywords[1]})
	if err != nil {
		return nil, ""
	}
	forms := Command{rule: r, options: map[string]Param{"CHLTYPE": {Values: []string{at.kind}}}}.Forms()
	switch keyword := at.last(); {
	case !at.inValue:
		return slices.DeleteFunc(parameterWords(r, forms), func(word string) bool {
			return slices.Contains(at.keywords[2:], strings.TrimRight(word, " ("))
		}), ""
	case len(at.keywords) == 2 || keyword == "LIKE":
		return nil, cmp.Or(namedBy[r.objectType], r.objectType)
	case keyword == "WHERE":
		return shownWords(r, forms), ""
	default:
		return valueWords(r, forms, keyword), namedBy[keyword]
	}
}

// namedBy gives the type of object that a type of status, or an attribute, names.
var namedBy = map[string]string{
	"QSTATUS": "QLOCAL", "CHSTATUS": "CHANNEL", "LSSTATUS": "LISTENER", "SVSTATUS": "SERVICE",
	"XMITQ": "QLOCAL", "DEFXMITQ": "QLOCAL", "INITQ": "QLOCAL",
	"DEADQ": "QUEUE", "BOQNAME": "QUEUE", "STREAMQ": "QUEUE", "TARGET": "QUEUE", "TARGQ": "QUEUE",
	"PROCESS": "PROCESS", "CLUSNL": "NAMELIST", "REPOSNL": "NAMELIST",
}

func (at cursor) commandWords() []string {
	var words []string
	if len(at.keywords) == 0 {
		words = []string{"END", "EXIT", "QUIT"}
	}
	for _, r := range rules {
		switch {
		case len(at.keywords) == 0:
			words = append(words, r.verb+" ")
		case r.verb != canonical(verbSynonyms, at.keywords[0]):
		case r.name == noName:
			words = append(words, r.objectType+" ")
		default:
			words = append(words, r.objectType+"(")
		}
	}
	return words
}

// parameterWords returns the keywords that a command takes, except those that would always be refused.
func parameterWords(r *rule, forms []object.Definition) []string {
	var words []string
	for _, o := range r.options {
		if o.isFlag && o.refused == "" {
			words = append(words, o.keyword+" ")
		} else if o.refused == "" || len(o.refusedWords) > 0 {
			words = append(words, o.keyword+"(")
		}
	}
	if r.verb == "DISPLAY" {
		return slices.Concat(words, shownWords(r, forms), []string{"ALL ", "WHERE("})
	}
	for _, form := range forms {
		for a := range form.All() {
			switch {
			case !r.setsAttributes() || a.ReadOnly || a.Support == object.Refused:
			case a.Kind == object.Flag:
				words = append(words, a.Keyword+" ", "NO"+a.Keyword+" ")
			default:
				words = append(words, a.Keyword+"(")
			}
		}
	}
	return words
}

func shownWords(r *rule, forms []object.Definition) []string {
	var words []string
	for _, keyword := range r.shows {
		words = append(words, keyword+" ")
	}
	for _, form := range forms {
		for a := range form.All() {
			words = append(words, a.Keyword+" ")
		}
	}
	return words
}

// enumerated finds the choices in an attribute's Range. All other text there is in lower case.
var enumerated = regexp.MustCompile(`[A-Z][A-Z0-9_]*`)

func valueWords(r *rule, forms []object.Definition, keyword string) []string {
	var words []string
	if o, _ := r.option(keyword); o != nil {
		for _, word := range o.words {
			words = append(words, word+") ")
		}
		return words
	}
	for _, form := range forms {
		if a, _, ok := form.Lookup(keyword); ok {
			for _, word := range enumerated.FindAllString(a.Range(), -1) {
				if _, err := form.Set(keyword, word); err == nil {
					words = append(words, word+") ")
				}
			}
		}
	}
	return words
}

// completeName returns the names that begin with partial, quoting those that have lower case. Once some letters are
// typed it offers either quoted names or bare ones, never both, because a shell replaces the letters with the common
// prefix of the candidates.
func completeName(partial string, names []string) []string {
	prefix, inQuotes := strings.CutPrefix(partial, "'")
	var bare, inCase []string
	for _, name := range names {
		if !inQuotes && name == strings.ToUpper(name) {
			if strings.HasPrefix(name, strings.ToUpper(prefix)) {
				bare = append(bare, name+") ")
			}
		} else if strings.HasPrefix(name, prefix) {
			inCase = append(inCase, Quoted(name)+") ")
		}
	}
	if partial == "" || bare == nil {
		return append(bare, inCase...)
	}
	return bare
}
