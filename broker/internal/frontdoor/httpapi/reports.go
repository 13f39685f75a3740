package httpapi

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A report is the JSON of a DISPLAY command's rows, so it has that command's rights. The tag mqsc gives each field's keyword.

func reportRoutes(c *Config) []web.Route {
	return []web.Route{
		listRoute("/v1/connections", "connections", "", web.Users, listing.NewSchema[client.Connection](), c.listConnections),
		web.Post("/v1/queues/{queue}/reset-statistics", "", web.Relayed, web.Users, c.resetStatistics),
		web.Get("/v1/connections/{id}", "", web.Relayed, web.Users, c.showConnection),
		reportRoute(c, "/v1/handles", "handles", "QSTATUS", "TYPE", "HANDLE", func(h *client.QueueHandle) []string {
			return []string{h.Queue, h.Connection, strconv.FormatBool(h.Input), strconv.FormatBool(h.Output)}
		}),
		reportRoute(c, "/v1/topics/settings", "topics", "TPSTATUS", "TYPE", "TOPIC", func(t *client.TopicSettings) []string { return []string{t.Topic} }),
		reportRoute(c, "/v1/topics/subscribers", "subscribers", "TPSTATUS", "TYPE", "SUB", func(s *client.TopicSubscriber) []string {
			return []string{s.Topic, s.ID}
		}),
		reportRoute(c, "/v1/topics/publishers", "publishers", "TPSTATUS", "TYPE", "PUB", func(p *client.TopicPublisher) []string {
			return []string{p.Topic, p.QMgr, p.Queue, p.CorrelationID, p.Stream}
		}),
		reportRoute(c, "/v1/pubsub", "relations", "PUBSUB", "TYPE", "ALL MULTICAST", func(r *client.PubSubRelation) []string {
			return []string{r.QMgr, r.Type, r.Cluster, r.CommInfo}
		}),
	}
}

// reportRoute lists what DISPLAY shows with each of the values of one option. A report about topics takes their pattern.
func reportRoute[T any](c *Config, path, field, objectType, keyword, values string, key func(*T) []string) web.Route {
	aboutTopics, parameters := objectType == "TPSTATUS", ""
	if aboutTopics {
		parameters = "topic"
	}
	return listRoute(path, field, parameters, web.Users, listing.NewSchema[T](), func(x *web.Exchange) (rowSource, error) {
		name := ""
		if aboutTopics {
			pattern, err := patternOrAll(x.Query)
			if name = pattern.Text; err != nil {
				return rowSource{}, err
			}
		}
		var items []T
		for value := range strings.FieldsSeq(values) {
			rows, err := c.display(x, objectType, name, map[string]string{keyword: value})
			if err != nil {
				return rowSource{}, err
			}
			for _, row := range rows {
				items = append(items, fromRow[T](row))
			}
		}
		return rowsOf(items, numbered(items, key)), nil
	})
}

// numbered adds to the keys of rows that are alike, such as two handles of one connection, so that each key is unique.
func numbered[T any](items []T, key func(*T) []string) func(*T) []string {
	counts, keys := map[string]int{}, map[*T][]string{}
	for i := range items {
		parts := key(&items[i])
		counts[listing.Key(parts...)]++
		keys[&items[i]] = append(parts, strconv.Itoa(counts[listing.Key(parts...)]))
	}
	return func(item *T) []string { return keys[item] }
}

// display returns the rows of a DISPLAY command, which are none if it finds nothing. A blank name means all.
func (c *Config) display(x *web.Exchange, objectType, name string, options map[string]string) ([]mqsc.Row, error) {
	result, err := c.run(x.Context(), x, "DISPLAY "+objectType, name, options)
	if errors.Is(err, reason.UnknownObjectName) {
		return nil, nil
	}
	return result.Rows, err
}

func fromRow[T any](row mqsc.Row) (item T) {
	for f, value := range reflect.ValueOf(&item).Elem().Fields() {
		if at := slices.IndexFunc(row.Fields, func(shown mqsc.Field) bool { return shown.Keyword == f.Tag.Get("mqsc") }); at >= 0 {
			setFromField(value, row.Fields[at])
		} else if f.Type == reflect.TypeFor[client.Attributes]() {
			value.Set(reflect.ValueOf(topicAttributesIn(row)))
		}
	}
	return item
}

func setFromField(to reflect.Value, from mqsc.Field) {
	number, _ := from.Value.Int()
	switch to.Interface().(type) {
	case time.Time:
		to.Set(reflect.ValueOf(from.Time.UTC()))
	case []string:
		to.Set(reflect.ValueOf(from.Value.Items()))
	case bool:
		to.SetBool(from.Value.Bool())
	case int, int64:
		to.SetInt(int64(number))
	default:
		to.SetString(from.Value.String())
	}
}

func topicAttributesIn(row mqsc.Row) client.Attributes {
	attributes := client.Attributes{}
	for a := range object.New(object.Topic, "").All() {
		if value, shown := row.Value(a.Keyword); shown && a.Keyword != object.TopicString.Keyword() {
			attributes[a.Name] = value
		}
	}
	return attributes
}

func (c *Config) resetStatistics(x *web.Exchange) error {
	result, err := c.run(x.Context(), x, "RESET QSTATS", x.Path("queue"), nil)
	queues := make([]client.QueueStatistics, len(result.Rows))
	for i, row := range result.Rows {
		queues[i] = fromRow[client.QueueStatistics](row)
	}
	return x.ReplyResult(http.StatusOK, map[string][]client.QueueStatistics{"queues": queues}, err)
}

// connections folds DISPLAY CONN's rows, one for each handle, into one for each connection.
func (c *Config) connections(x *web.Exchange) (all []client.Connection, err error) {
	rows, err := c.display(x, "CONN", "", map[string]string{"TYPE": "ALL"})
	places := map[string]int{}
	for _, row := range rows {
		conn := fromRow[client.Connection](row)
		if conn.UnitType != "XA" {
			conn.UnitXID = ""
		}
		if conn.UnitState == "NONE" {
			conn.RecoveryID = ""
		}
		at, seen := places[conn.ID]
		if !seen {
			at, conn.Handles = len(all), []client.ConnectionHandle{}
			all, places[conn.ID] = append(all, conn), at
		}
		if handle := fromRow[client.ConnectionHandle](row); handle.ObjectType != "" {
			all[at].Handles = append(all[at].Handles, handle)
		}
	}
	return all, err
}

func (c *Config) listConnections(x *web.Exchange) (rowSource, error) {
	all, err := c.connections(x)
	return rowSource{rows: func(yield func(listing.Row) bool) {
		for i, conn := range all {
			if !yield(listing.Row{Name: conn.ID, Labels: []string{conn.Application, conn.User, conn.ConnName}, Value: &all[i]}) {
				return
			}
		}
	}}, err
}

func (c *Config) showConnection(x *web.Exchange) error {
	all, err := c.connections(x)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(all, func(conn client.Connection) bool { return strings.EqualFold(conn.ID, x.Path("id")) }); at >= 0 {
		return x.ReplyOK(all[at])
	}
	return reason.Errorf(reason.UnknownObjectName, "there is no connection %s: it may have ended, and GET /v1/connections lists the others", object.Quote(x.Path("id")))
}
