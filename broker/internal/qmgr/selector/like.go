package selector

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

const (
	anyCharacter rune = -1 // What _ stands for.
	noEscape     rune = -2
)

// pattern is a LIKE pattern, cut into pieces at each %. The first piece must match at the start of the text, and the last at
// the end. Each piece between them is matched at its earliest place, so there is no backtracking.
type pattern struct {
	first, last []rune
	middle      []finder
	hasPercent  bool
}

// finder returns the text after the first place where a piece fits.
type finder func(text []byte) (rest []byte, found bool)

func compilePattern(source token, escape rune) (*pattern, *syntaxError) {
	if length := utf8.RuneCountInString(source.text); length > MaxPatternLength {
		return nil, errorAt(source.at, "the pattern has %d characters: shorten it to %d", length, MaxPatternLength)
	}
	var pieces [][]rune
	var piece []rune
	escaped := false
	for _, r := range source.text {
		switch {
		case escaped:
			piece, escaped = append(piece, r), false
		case r == escape:
			escaped = true
		case r == '%':
			pieces, piece = append(pieces, piece), nil
		case r == '_':
			piece = append(piece, anyCharacter)
		default:
			piece = append(piece, r)
		}
	}
	if escaped {
		return nil, errorAt(source.at, "the pattern ends in its escape character: write it twice to match it")
	}
	if len(pieces) == 0 {
		return &pattern{first: piece}, nil
	}
	p := &pattern{first: pieces[0], last: piece, hasPercent: true}
	for _, between := range pieces[1:] {
		p.middle = append(p.middle, newFinder(between))
	}
	return p, nil
}

func (p *pattern) matches(text []byte) bool {
	for _, want := range p.first {
		r, size := utf8.DecodeRune(text)
		if size == 0 || want != anyCharacter && want != r {
			return false
		}
		text = text[size:]
	}
	for _, want := range slices.Backward(p.last) {
		r, size := utf8.DecodeLastRune(text)
		if size == 0 || want != anyCharacter && want != r {
			return false
		}
		text = text[:len(text)-size]
	}
	for _, find := range p.middle {
		var found bool
		if text, found = find(text); !found {
			return false
		}
	}
	return p.hasPercent || len(text) == 0
}

func newFinder(piece []rune) finder {
	if slices.Contains(piece, anyCharacter) {
		return wildcardFinder(piece)
	}
	plain := []byte(string(piece))
	return func(text []byte) ([]byte, bool) {
		_, rest, found := bytes.Cut(text, plain)
		return rest, found
	}
}

// wildcardFinder is the shift-and search: bit i of its state says that the piece's first i+1 characters fit the text
// that was read last. A character of text costs one step for every 64 of the piece.
func wildcardFinder(piece []rune) finder {
	words := (len(piece) + 63) / 64
	places := map[rune][]uint64{}
	for i, r := range piece {
		if places[r] == nil {
			places[r] = make([]uint64, words)
		}
		places[r][i/64] |= 1 << (i % 64)
	}
	wild, whole := places[anyCharacter], uint64(1)<<((len(piece)-1)%64)
	return func(text []byte) ([]byte, bool) {
		var state [MaxPatternLength / 64]uint64
		for len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			text = text[size:]
			own, carry := places[r], uint64(1)
			for i, fits := range wild {
				if own != nil {
					fits |= own[i]
				}
				state[i], carry = (state[i]<<1|carry)&fits, state[i]>>63
			}
			if state[words-1]&whole != 0 {
				return text, true
			}
		}
		return nil, false
	}
}
