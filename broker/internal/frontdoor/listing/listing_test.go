package listing

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

type instance struct {
	State string `json:"state"`
}

type status struct {
	Depth int       `json:"depth" mqsc:"CURDEPTH"`
	Age   int64     `json:"oldest_age_seconds"`
	Put   time.Time `json:"last_put,omitzero"`
	Rate  *float64  `json:"rate,omitempty"`
}

type item struct {
	Name       string         `json:"name"`
	Tags       []string       `json:"tags"`
	Attributes map[string]any `json:"attributes"`
	Status     *status        `json:"status,omitempty"`
	Instances  []instance     `json:"instances"`
}

var (
	schema = NewSchema[item](object.New(object.QLocal, ""))
	noon   = time.Date(2026, 5, 31, 12, 0, 0, 0, time.UTC)
)

// rows are as they are that many seconds after noon.
func rows(seconds int64) []Row {
	queue := object.New(object.QLocal, "")
	inhibited, _ := object.Description.With(queue, "it's, and").Set("PUT", "DISABLED")
	all := []Row{
		{Value: &item{Name: "d"}},
		{Value: &item{Name: "B", Status: &status{10, 5 + seconds, noon, new(10.25)}, Tags: []string{"x"}}, Definition: inhibited, Since: noon.Add(-5 * time.Second)},
		{Value: &item{Name: "A", Status: &status{9, 7 + seconds, noon.Add(time.Millisecond), new(9.5)}}, Definition: queue, Since: noon.Add(-7 * time.Second)},
		{Value: &item{Name: "C", Status: &status{}, Instances: []instance{{"RETRYING"}, {"RUNNING"}}}, Definition: queue},
	}
	for i := range all {
		all[i].Name = all[i].Value.(*item).Name
	}
	return all
}

// names reads all the pages, a minute apart, and returns the rows' names or the error.
func names(o Options) (got string) {
	for seconds := int64(0); ; seconds += 60 {
		query, err := schema.Parse(o)
		if err != nil {
			return err.Error()
		}
		page, err := query.Select(slices.Values(rows(seconds)))
		if err != nil {
			return err.Error()
		}
		for _, row := range page.Rows {
			got += row.Name
		}
		if o.Cursor = page.Cursor; o.Cursor == "" {
			return got
		}
	}
}

func TestSelectingAndSortingGiveTheSameRowsInPagesOfAnySize(t *testing.T) {
	for o, want := range map[Options]string{
		{}:                                    "ABCd",
		{Name: "*B"}:                          "B",
		{Search: "D"}:                         "d",
		{Sort: "-name"}:                       "dCBA",
		{Sort: "depth"}:                       "CABd",
		{Sort: "-CURDEPTH"}:                   "BACd",
		{Sort: "age"}:                         "CBAd",
		{Sort: "-status.oldest_age_seconds"}:  "ABCd",
		{Sort: "-last_put"}:                   "ABCd",
		{Sort: "put,-name"}:                   "BCAd",
		{Sort: "-rate"}:                       "BACd",
		{Where: "rate>9.5"}:                   "B",
		{Where: "depth>9"}:                    "B",
		{Where: "curdepth LE 9 and depth!=0"}: "A",
		{Where: "put=false"}:                  "B",
		{Where: "put eq enabled, name lk A*"}: "A",
		{Where: "descr='it''s, and'"}:         "B",
		{Where: "description=''"}:             "AC",
		{Where: "state=running"}:              "C",
		{Where: "tags=x"}:                     "B",
		{Where: "tags ex x"}:                  "ACd",
		{Where: "last_put>2026-05-31T14:00:00+02:00"}: "A",
		{Where: "last_put<2026-06-01"}:                "AB",
	} {
		for o.Max = range 6 {
			if got := names(o); got != want {
				t.Errorf("%+v: got %s, want %s", o, got, want)
			}
		}
	}
}

func TestMistakesAreRefusedWithTheirCures(t *testing.T) {
	byName, _ := schema.Parse(Options{Max: 1})
	page, _ := byName.Select(slices.Values(rows(0)))
	for o, want := range map[Options]string{
		{Where: "rate>NaN"}:                  "such as 0.5",
		{Sort: "dpeth"}:                      "depth",
		{Sort: "status"}:                     "cannot compare",
		{Sort: "name,name,name,name,name"}:   "at most 4",
		{Fields: "colour"}:                   "no such field",
		{Where: "depth"}:                     "takes conditions",
		{Where: "depth>1,"}:                  "takes conditions",
		{Where: "depth==1"}:                  "takes conditions",
		{Where: "depth is 1"}:                "the operator",
		{Where: "depth>many"}:                "with a number",
		{Where: "last_put>noon"}:             "with a time",
		{Cursor: "x"}:                        "not one that a list has given",
		{Cursor: page.Cursor, Sort: "depth"}: "another order",
	} {
		if got := names(o); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", o, got, want)
		}
	}
}

func TestChosenFieldsKeepTheirPlaces(t *testing.T) {
	value := &item{Name: "A", Attributes: map[string]any{"max_depth": 1, "usage": "NORMAL"}, Status: &status{Depth: 2}, Instances: []instance{{"UP"}}}
	for fields, want := range map[string]string{
		"depth,MAXDEPTH,last_put": `{"attributes":{"max_depth":1},"name":"A","status":{"depth":2}}`,
		"depth,status,age":        `{"name":"A","status":{"depth":2,"oldest_age_seconds":0}}`,
		"state":                   `{"instances":[{"state":"UP"}],"name":"A"}`,
	} {
		query, err := schema.Parse(Options{Fields: fields})
		if got, _ := json.Marshal(query.Choose(value)); err != nil || string(got) != want {
			t.Errorf("%s: got %s and %v, want %s", fields, got, err, want)
		}
	}
}

func FuzzOptions(f *testing.F) {
	f.Add("depth>1 and descr lk 'a*'", "-age,name", "depth,attributes", "eyJhIjp7ImsiOiJRUT09In19")
	f.Fuzz(func(t *testing.T, where, sort, fields, cursor string) {
		query, err := schema.Parse(Options{Where: where, Sort: sort, Fields: fields, Cursor: cursor, Max: 2})
		if err != nil {
			return
		}
		page, _ := query.Select(slices.Values(rows(0)))
		for _, row := range page.Rows {
			if _, err := json.Marshal(query.Choose(row.Value)); err != nil || len(page.Rows) > 2 {
				t.Errorf("%d rows, and %v", len(page.Rows), err)
			}
		}
	})
}
