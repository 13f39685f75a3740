package httpapi

import (
	"fmt"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

var valueKinds = map[object.Kind]string{
	object.Text: "text", object.Integer: "integer", object.Choice: "choice", object.Toggle: "boolean", object.Flag: "boolean", object.List: "list",
}

// attributeTable has a row for each attribute of each type of object, in the order of the tables.
var attributeTable = sync.OnceValue(func() (rows []listing.Row) {
	for _, k := range append([]kind{qmgrKind}, kinds...) {
		for _, form := range formsIn(k.typ.Namespace()) {
			for a := range form.All() {
				described := describeAttribute(a, form.LayoutOf(a))
				described.Resource, described.Type, described.Template = k.path, string(object.ChannelType.Of(form)), form.Template()
				if k.typ == object.QLocal {
					described.Type = rest.QueueTypeWord(form)
				}
				rows = append(rows, listing.Row{Name: a.Name, Key: fmt.Sprintf("%05d", len(rows)), Value: described})
			}
		}
	}
	return rows
})

func describeAttribute(a *object.Attribute, layout object.Layout) *client.Attribute {
	limits := a.Limits()
	described := &client.Attribute{
		Name: a.Name, Keyword: a.Keyword, Kind: valueKinds[a.Kind], Description: a.Description, Default: a.Default, Words: limits.Words,
		IsName: limits.IsName, ReadOnly: a.ReadOnly, Secret: a.Secret, Support: a.Support.String(), Why: a.Why,
		Label: layout.Label, Group: layout.Group, Required: layout.Required, Fixed: layout.Fixed,
	}
	if a.Kind == object.Integer {
		described.Min, described.Max = &limits.Min, &limits.Max
	} else if limits.Words == nil {
		described.MaxLength = limits.Max
	}
	return described
}

func listAttributes(*web.Exchange) (rowSource, error) {
	return rowSource{rows: slices.Values(attributeTable())}, nil
}
