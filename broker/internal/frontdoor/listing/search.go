package listing

import (
	"slices"
	"strings"
)

// search is the option of that name. The zero search finds everything.
type search struct {
	text string
	// parts are the texts before, between and after the wildcards, if there are any. Only the first and last can be blank,
	// so the work for a row depends on its name's length and not on the pattern's.
	parts []string
}

func parseSearch(text string) search {
	s := search{text: strings.ToUpper(text)}
	if parts := strings.Split(s.text, "*"); len(parts) > 1 {
		first, last := parts[0], parts[len(parts)-1]
		between := slices.DeleteFunc(parts[1:len(parts)-1], func(part string) bool { return part == "" })
		s.parts = slices.Concat([]string{first}, between, []string{last})
	}
	return s
}

// finds also takes the wildcards as they stand, since the profile of a security record has them in its name.
func (s search) finds(name string) bool {
	if s.text == "" {
		return true
	}
	name = strings.ToUpper(name)
	return strings.Contains(name, s.text) || s.parts != nil && s.fitsWhole(name)
}

func (s search) fitsWhole(name string) bool {
	rest, fits := strings.CutPrefix(name, s.parts[0])
	for i := 1; fits && i < len(s.parts)-1; i++ {
		_, rest, fits = strings.Cut(rest, s.parts[i])
	}
	return fits && strings.HasSuffix(rest, s.parts[len(s.parts)-1])
}
