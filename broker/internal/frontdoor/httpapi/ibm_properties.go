package httpapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// ibmProperty matches the first of a comma-separated list of name;value;type. A value in quotes needs no type.
var ibmProperty = regexp.MustCompile(`^\s*([^;,"]+?)\s*;\s*(?:"((?:[^"\\]|\\.)*)"|([^;,"]*?))\s*(?:;\s*(\w+)\s*)?(?:,|$)`)

var (
	ibmUnescape = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	ibmEscape   = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
)

func parseIBMProperties(headers []string) (client.Properties, error) {
	properties := client.Properties{}
	for _, rest := range headers {
		for strings.TrimSpace(rest) != "" {
			match := ibmProperty.FindStringSubmatch(rest)
			if match == nil {
				return nil, badRequest(`the header %s is malformed at %s: write name;value;type, as in colour;"red";string`,
					ibmProperties, object.Quote(rest))
			}
			name, quoted, bare, typeName := match[1], match[2], match[3], match[4]
			if _, twice := properties[name]; twice {
				return nil, badRequest("the header %s gives the property %s twice", ibmProperties, object.Quote(name))
			}
			properties[name] = client.Property{Type: cmp.Or(typeName, "string"), Value: ibmUnescape.Replace(quoted) + bare}
			rest = rest[len(match[0]):]
		}
	}
	return properties, nil
}

// formatIBMProperties shows a type that the header lacks as a string, and leaves out a name that it cannot hold.
func formatIBMProperties(properties []message.Property) string {
	slices.SortFunc(properties, func(a, b message.Property) int { return cmp.Compare(a.Name, b.Name) })
	var items []string
	for _, p := range properties {
		if strings.ContainsAny(p.Name, `;,"`) {
			continue
		}
		switch typeName := p.Value.TypeName(); typeName {
		case "boolean", "byte", "short", "long", "float", "double":
			items = append(items, p.Name+";"+p.Value.String()+";"+typeName)
		case "int":
			items = append(items, p.Name+";"+p.Value.String()+";integer")
		default:
			items = append(items, p.Name+`;"`+ibmEscape.Replace(p.Value.String())+`";string`)
		}
	}
	return strings.Join(items, ",")
}
