package topic

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestMatches(t *testing.T) {
	const ibm = "NewYork/InformationTechnology/IBM"
	for _, c := range []struct {
		pattern Pattern
		yes, no string
	}{
		{Pattern{"#", false}, "a a/b /", ""},
		{Pattern{"a/#", false}, "a a/ a/b a/b/c", "ab b/a"},
		{Pattern{"a/+", false}, "a/b a/", "a a/b/c"},
		{Pattern{"#/c", false}, "c a/c a/c/c", "a/cc c/a"},
		{Pattern{"a/#/#/c", false}, "a/c a/b/b/c", "a"},
		{Pattern{"a#/b+", false}, "a#/b+", "a/b ax/bx"},
		{Pattern{"*", false}, "*", "a"},
		{Pattern{"*", true}, ibm + " x", ""},
		{Pattern{"London/*", true}, "London/Banks/HSBC London/", ibm + " London"},
		{Pattern{"NewYork/Banks/*", true}, "NewYork/Banks/Citi", ibm},
		{Pattern{"*/*/IBM", true}, ibm + " a/b/c/IBM", "NewYork/IBM"},
		{Pattern{"ABC%*D", true}, "ABC*D", "ABCD ABCxD ABC%xD"},
		{Pattern{"5%%?%", true}, "5%é%", "5%% 5%%x%"},
		{Pattern{"#", true}, "#", "a"},
	} {
		matches := c.pattern.Matcher()
		for _, topic := range strings.Fields(c.yes) {
			if !matches(topic) {
				t.Errorf("%v does not match %s", c.pattern, topic)
			}
		}
		for _, topic := range strings.Fields(c.no) {
			if matches(topic) {
				t.Errorf("%v matches %s", c.pattern, topic)
			}
		}
	}
}

func TestFixedAndReaches(t *testing.T) {
	for _, c := range []struct {
		pattern          Pattern
		fixed            string
		exact            bool
		reached, avoided string
	}{
		{Pattern{"a/b", false}, "a/b", true, "a a/b", "a/b/c b ab"},
		{Pattern{"a/+/c", false}, "a", false, "a a/x a/x/c", "a/x/d a/x/c/d"},
		{Pattern{"#", false}, "", false, "a a/b", ""},
		{Pattern{"a/b*", true}, "a", false, "a a/b a/bc/d", "a/c ab"},
		{Pattern{"a%*/b", true}, "a*/b", true, "a* a*/b", "a a*/b/c"},
	} {
		if fixed, exact := c.pattern.Fixed(); fixed != c.fixed || exact != c.exact {
			t.Errorf("%v is fixed at %q, %v", c.pattern, fixed, exact)
		}
		for _, root := range strings.Fields(c.reached + " " + c.avoided) {
			if got := c.pattern.Reaches(root); got != slices.Contains(strings.Fields(c.reached), root) {
				t.Errorf("%v reaches %s: %v", c.pattern, root, got)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for _, text := range []string{"", "a\nb", "\xff", strings.Repeat("x", MaxLength+1), strings.Repeat("+/", MaxWildcards+1)} {
		if err := (Pattern{Text: text}).Check(); !errors.Is(err, reason.TopicStringError) {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}

// asRegexp is the naive twin of the tree. By level, each level of the topic must be given a leading slash.
func asRegexp(p Pattern) *regexp.Regexp {
	if p.ByChar {
		tokens := regexp.MustCompile(`(?s)%[*?%]|.`)
		return regexp.MustCompile("^" + tokens.ReplaceAllStringFunc(p.Text, func(token string) string {
			if wild, is := map[string]string{"*": ".*", "?": "."}[token]; is {
				return wild
			} else if token[0] == '%' {
				token = token[len(token)-1:]
			}
			return regexp.QuoteMeta(token)
		}) + "$")
	}
	expression := "^"
	for level := range strings.SplitSeq(p.Text, "/") {
		wild, is := map[string]string{"#": "(/[^/]*)*", "+": "/[^/]*"}[level]
		if !is {
			wild = "/" + regexp.QuoteMeta(level)
		}
		expression += wild
	}
	return regexp.MustCompile(expression + "$")
}

func naively(p Pattern, topic string) bool {
	if !p.ByChar {
		topic = "/" + topic
	}
	return asRegexp(p).MatchString(topic)
}

func TestLevelsThatDifferOnlyAtTheirEnds(t *testing.T) {
	var tree Tree[string]
	var topics []string
	for _, length := range []int{0, 13, 14, 15, 16, 255, 256} {
		for _, end := range []string{"", "\x00", "y"} {
			topics = append(topics, "a/"+strings.Repeat("x", length)+end)
			tree.Add(Pattern{Text: topics[len(topics)-1]}, topics[len(topics)-1])
		}
	}
	for _, topic := range topics {
		var got []string
		tree.Match(topic, func(s string) { got = append(got, s) })
		if !slices.Equal(got, []string{topic}) {
			t.Errorf("%q matches %q", topic, got)
		}
		tree.Remove(Pattern{Text: topic}, topic)
	}
	wantEmpty(t, &tree)
}

func wantEmpty[V comparable](t *testing.T, tree *Tree[V]) {
	t.Helper()
	if edges := len(tree.short) + len(tree.long); edges > 0 || !tree.byLevel.empty() || !tree.byChar.empty() {
		t.Errorf("an emptied tree is not empty, and has %d edges in its maps", edges)
	}
}

func TestTreeAgreesWithANaiveMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(alphabet string) string {
		b := make([]byte, 1+random.IntN(7))
		for i := range b {
			b[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(b)
	}
	var tree Tree[int]
	held := map[int]Pattern{}
	for i := range 900 {
		held[i] = Pattern{text("ab//#+"), false}
		if i%2 == 0 {
			held[i] = Pattern{text("ab/**?%"), true}
		}
		tree.Add(held[i], i)
		if victim := random.IntN(i + 1); i%3 == 0 {
			tree.Remove(held[victim], victim)
			delete(held, victim)
		}
	}
	for range 30 {
		topic := text("aabb//*")
		var got, want []int
		tree.Match(topic, func(i int) { got = append(got, i) })
		for i, p := range held {
			if naively(p, topic) {
				want = append(want, i)
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("%s matches %v, not %v", topic, got, want)
		}
	}
	for i, p := range held {
		tree.Remove(p, i)
	}
	wantEmpty(t, &tree)
}

func FuzzPattern(f *testing.F) {
	f.Add("a/#/+", "a/b/c", false)
	f.Add("*%*?", "ab*c", true)
	f.Fuzz(func(t *testing.T, text, topic string, byChar bool) {
		p := Pattern{text, byChar}
		if p.Check() != nil || Check(topic) != nil || len(text) > 200 {
			return
		}
		if got := p.Matcher()(topic); got != naively(p, topic) || got && !p.Reaches(Parent(topic)) {
			t.Errorf("%v matches %q: %v", p, topic, got)
		}
	})
}
