package object

import (
	"cmp"
	"crypto/x509/pkix"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// dnAttributes are those that an SSLPEER can name, the most specific first.
var dnAttributes = []string{"SERIALNUMBER", "CN", "OU", "O", "STREET", "L", "ST", "PC", "C"}

var dnSynonyms = map[string]string{"S": "ST", "SP": "ST", "POSTALCODE": "PC"}

// dnPart is one ATTRIBUTE=value, whose value may be quoted or have escapes, with the separator after it.
var dnPart = regexp.MustCompile(`^\s*(\w+)\s*=\s*(?:"([^"]*)"|((?:[^,;\\]|\\.)*))\s*(?:[,;]|$)`)

var dnEscape = regexp.MustCompile(`\\(.)`)

// parseDN gives the values that a pattern has for each attribute, in upper case.
func parseDN(pattern string) (map[string][]string, error) {
	wanted := make(map[string][]string)
	for rest := strings.ToUpper(pattern); strings.TrimSpace(rest) != ""; {
		part := dnPart.FindStringSubmatch(rest)
		if part == nil || !slices.Contains(dnAttributes, cmp.Or(dnSynonyms[part[1]], part[1])) {
			return nil, reason.Errorf(reason.AttributeValueError, "the name %s must be like 'CN=QM*,O=Example', with the attributes %s", Quote(pattern), OneOf(dnAttributes))
		}
		attribute := cmp.Or(dnSynonyms[part[1]], part[1])
		wanted[attribute] = append(wanted[attribute], part[2]+dnEscape.ReplaceAllString(strings.TrimSpace(part[3]), "$1"))
		rest = rest[len(part[0]):]
	}
	return wanted, nil
}

func CheckDN(pattern string) error {
	_, err := parseDN(pattern)
	return err
}

func ParseDN(text string) (pkix.Name, error) {
	has, err := parseDN(text)
	return pkix.Name{
		SerialNumber: strings.Join(has["SERIALNUMBER"], ""), CommonName: strings.Join(has["CN"], ""), OrganizationalUnit: has["OU"], Organization: has["O"],
		StreetAddress: has["STREET"], Locality: has["L"], Province: has["ST"], PostalCode: has["PC"], Country: has["C"],
	}, err
}

// MatchesDN reports whether a name has every value of the pattern, in any letter case. A value may begin or end with *.
func MatchesDN(pattern string, name pkix.Name) bool {
	has := map[string][]string{
		"SERIALNUMBER": {name.SerialNumber}, "CN": {name.CommonName}, "OU": name.OrganizationalUnit, "O": name.Organization,
		"STREET": name.StreetAddress, "L": name.Locality, "ST": name.Province, "PC": name.PostalCode, "C": name.Country,
	}
	wanted, err := parseDN(pattern)
	for attribute, values := range wanted {
		for _, value := range values {
			if value != "*" && !slices.ContainsFunc(has[attribute], func(text string) bool { return matchesValue(value, strings.ToUpper(text)) }) {
				return false
			}
		}
	}
	return err == nil
}

func matchesValue(pattern, text string) bool {
	pattern, anyStart := strings.CutPrefix(pattern, "*")
	switch pattern, anyEnd := strings.CutSuffix(pattern, "*"); {
	case anyStart && anyEnd:
		return strings.Contains(text, pattern)
	case anyStart:
		return strings.HasSuffix(text, pattern)
	case anyEnd:
		return strings.HasPrefix(text, pattern)
	default:
		return text == pattern
	}
}

// CompareDNs orders two patterns, the more specific first.
func CompareDNs(a, b string) int {
	first, _ := parseDN(a)
	second, _ := parseDN(b)
	weight := func(values []string) (total int) {
		const exact = 1 << 12 // More than any length.
		for _, value := range values {
			total += len(value)
			if !strings.Contains(value, "*") {
				total += exact
			}
		}
		return total
	}
	for _, attribute := range dnAttributes {
		if order := cmp.Compare(weight(second[attribute]), weight(first[attribute])); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}
