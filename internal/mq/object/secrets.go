package object

import "slices"

// SecretKeywords lists the keywords of the attributes that are never shown.
func SecretKeywords() []string {
	var keywords []string
	for _, s := range schemas {
		for _, a := range s.attributes {
			if a.Secret {
				keywords = append(keywords, a.Keyword)
			}
		}
	}
	slices.Sort(keywords)
	return slices.Compact(keywords)
}
