package object

import (
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

// longestQuote bounds how much of a user's text is repeated in an error or compared for a hint.
const longestQuote = 64

// Quote renders a user's text for an error message: quoted, escaped and cut short.
func Quote(text string) string {
	if len(text) > longestQuote {
		return strconv.Quote(strings.ToValidUTF8(text[:longestQuote], "")) + "..."
	}
	return strconv.Quote(text)
}

// favourPrefix lets an abbreviation such as DEL find its word.
var favourPrefix = levenshtein.NewParams().BonusThreshold(0.4)

// Hint returns "; did you mean X?" for the candidate nearest to word, or "" if none is near.
func Hint(word string, candidates []string) string {
	if len(word) > longestQuote {
		return ""
	}
	word = strings.ToUpper(word)
	best, bestScore := "", 0.55
	for _, candidate := range candidates {
		if score := similarity(word, strings.ToUpper(candidate)); score > bestScore {
			best, bestScore = candidate, score
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// similarity scores two words from 0 to 1. Two swapped letters score almost 1: counted as two edits, they would be most
// of a short word.
func similarity(word, candidate string) float64 {
	for i := 0; len(word) == len(candidate) && i+1 < len(word); i++ {
		if word[i] != candidate[i] {
			if word[i] == candidate[i+1] && word[i+1] == candidate[i] && word[i+2:] == candidate[i+2:] {
				return 0.99
			}
			break
		}
	}
	return levenshtein.Match(word, candidate, favourPrefix)
}

// OneOf joins words as "A, B or C".
func OneOf(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
