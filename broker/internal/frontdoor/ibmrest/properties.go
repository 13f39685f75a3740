package ibmrest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// propertyPattern matches the first of a comma-separated list of name;value;type. A value in quotes needs no type.
var propertyPattern = regexp.MustCompile(`^\s*([^;,"]+?)\s*;\s*(?:"((?:[^"\\]|\\.)*)"|([^;,"]*?))\s*(?:;\s*(\w+)\s*)?(?:,|$)`)

var (
	unescape = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	escape   = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
)

func parseProperties(headers []string) (client.Properties, error) {
	properties := client.Properties{}
	for _, rest := range headers {
		for strings.TrimSpace(rest) != "" {
			match := propertyPattern.FindStringSubmatch(rest)
			if match == nil {
				return nil, web.BadRequest(`the header %s is malformed at %s: write name;value;type, as in colour;"red";string`,
					propertiesHeader, object.Quote(rest))
			}
			name, quoted, bare, typeName := match[1], match[2], match[3], match[4]
			if _, twice := properties[name]; twice {
				return nil, web.BadRequest("the header %s gives the property %s twice", propertiesHeader, object.Quote(name))
			}
			properties[name] = client.Property{Type: cmp.Or(typeName, "string"), Value: unescape.Replace(quoted) + bare}
			rest = rest[len(match[0]):]
		}
	}
	return properties, nil
}

// formatProperties writes a value as a string if IBM's header lacks its type, and leaves out a property whose name
// the header cannot hold.
func formatProperties(properties []message.Property) string {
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
			items = append(items, p.Name+`;"`+escape.Replace(p.Value.String())+`";string`)
		}
	}
	return strings.Join(items, ",")
}
