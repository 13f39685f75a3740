package auth

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// CheckProfile checks a generic profile. That is the name of an object, in which ? stands for one character, * for any
// characters within one qualifier, and ** for any number of qualifiers.
func CheckProfile(profile string) error {
	before, after, deep := strings.Cut(profile, "**")
	if deep && (before != "" && !strings.HasSuffix(before, ".") || after != "" && after[0] != '.' || strings.Contains(after, "**")) {
		return reason.Errorf(reason.AttributeValueError, "in the profile %s, ** must stand once, and as a whole qualifier, as in APP.**", object.Quote(profile))
	}
	if object.ValidateName(object.QLocal, strings.NewReplacer("*", "X", "?", "X").Replace(profile)) != nil {
		return reason.Errorf(reason.AttributeValueError, "the profile %s must be the name of an object, with ?, * or ** for what may vary", object.Quote(profile))
	}
	return nil
}

// covers reports whether a profile matches a name.
func covers(profile, name string) bool {
	for {
		want, moreWanted, wantsMore := strings.Cut(profile, ".")
		if want == "**" {
			for found := true; wantsMore && found; _, name, found = strings.Cut(name, ".") {
				if covers(moreWanted, name) {
					return true
				}
			}
			return !wantsMore
		}
		have, more, hasMore := strings.Cut(name, ".")
		if !glob(want, have) {
			return false
		}
		if !wantsMore || !hasMore {
			return wantsMore == hasMore || moreWanted == "**"
		}
		profile, name = moreWanted, more
	}
}

// glob matches ? and *. Unlike path.Match, it gives / and [ no meaning, since names may hold them.
func glob(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star < 0:
			return false
		default:
			resume++
			p, t = star+1, resume
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// bySpecificity sorts the more specific pattern first. It compares them from the left: a plain character is more
// specific than ?, which is more specific than *, and then comes **.
func bySpecificity(a, b string) int {
	breadth := func(pattern string, at int) int {
		switch rest := pattern[min(at, len(pattern)):]; {
		case strings.HasPrefix(rest, "**"):
			return 4
		case strings.HasPrefix(rest, "*"):
			return 3
		case rest == "" && strings.HasSuffix(pattern, "*"):
			return 5
		case strings.HasPrefix(rest, "?"):
			return 2
		case rest == "":
			return 0
		}
		return 1
	}
	for at := range max(len(a), len(b)) {
		if order := cmp.Compare(breadth(a, at), breadth(b, at)); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}
