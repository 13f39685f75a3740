package shared

import (
	"errors"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// after returns the definition of queue Q that the edits leave, or the error of the first that is refused.
func after(edits ...Edit) (d Definition, _ error) {
	for i, e := range edits {
		e.Kind, e.Name = Queue, "Q"
		p, err := e.plan("C", d, auth.Author{})
		if err != nil {
			return d, err
		}
		if c := p.change; c != nil {
			d = read(&repository.SharedRecord{Kind: c.Kind, Name: c.Name, Version: uint64(i + 1), Data: c.Data, Deleted: c.Delete})
		}
	}
	return d, nil
}

func depth(n string) map[string][]string { return map[string][]string{"max_depth": {n}} }

func block(previous, n string) Edit {
	return Edit{Action: Replace, Block: n, PreviousBlock: previous, Attributes: depth(n)}
}

func TestWhatEditsLeave(t *testing.T) {
	const all = "DEFINE QLOCAL('Q') SHARED('C') HOSTS('*')"
	first := Edit{Hosts: []string{"A*"}, Attributes: depth("1")}
	for name, test := range map[string]struct {
		edits []Edit
		want  string
	}{
		"an alteration keeps the rest": {[]Edit{first, {}}, "DEFINE QLOCAL('Q') SHARED('C') HOSTS('A*') MAXDEPTH(1)"},
		"a replacement does not":       {[]Edit{first, {Action: Replace}}, all},
		"nor a new definition":         {[]Edit{first, {Action: Delete}, {Action: Create}}, all},
		"a new block only creates":     {[]Edit{{}, block("", "1")}, all},
		"a changed block replaces":     {[]Edit{block("", "1"), {Attributes: depth("9")}, block("1", "2")}, all + " MAXDEPTH(2)"},
		"but once for all files":       {[]Edit{block("", "1"), block("1", "2"), {Attributes: depth("9")}, block("1", "2")}, all + " MAXDEPTH(9)"},
		"a late file undoes nothing":   {[]Edit{block("", "1"), block("1", "2"), block("2", "3"), block("1", "2")}, all + " MAXDEPTH(3)"},
		"a block can be taken back":    {[]Edit{block("", "1"), block("1", "2"), block("2", "1"), block("2", "1")}, all + " MAXDEPTH(1)"},
	} {
		if d, err := after(test.edits...); err != nil || d.Script("C", "Q") != test.want {
			t.Errorf("%s: got %s and %v, want %s", name, d.Script("C", "Q"), err, test.want)
		}
	}
	if d, _ := after(block("", "1"), Edit{Action: Delete}, block("", "1")); d.Exists() {
		t.Error("an old file has undone a deletion")
	}
}

func TestEditsThatAreRefused(t *testing.T) {
	for want, edits := range map[reason.Code][]Edit{
		reason.UnknownObjectName:     {{Action: Alter}},
		reason.DefinitionExists:      {{}, {Action: Create}},
		reason.DefinitionWrongType:   {{}, {Type: object.QAlias}},
		reason.OptionNotValidForType: {{Type: object.QModel}},
		reason.AttributeValueError:   {{Hosts: []string{"A[1]"}}},
		reason.ParameterSyntaxError:  {{Attributes: map[string][]string{"MAXDEPTH": {"1"}, "max_depth": {"2"}}}},
		reason.NotSupported:          {{Action: "rename"}},
	} {
		if _, err := after(edits...); !errors.Is(err, want) {
			t.Errorf("%+v gives %v, want %v", edits, err, want)
		}
	}
}

func TestAMembersNextStep(t *testing.T) {
	defined := func(edits ...Edit) Definition {
		d, err := after(edits...)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	here, elsewhere, adopting := defined(Edit{Hosts: []string{"?/*1"}}), defined(Edit{Hosts: []string{"B*"}}), defined(Edit{Adopt: true})
	deleted := defined(Edit{}, Edit{Action: Delete})
	queue, alias := object.New(object.QLocal, "Q"), object.New(object.QAlias, "Q")
	old := catalog.Sharing{Cluster: "C", Stamp: "old"}
	for name, test := range map[string]struct {
		d     Definition
		have  local
		next  step
		state catalog.SharingState
	}{
		"new":                     {here, local{}, define, catalog.Hosted},
		"changed":                 {here, local{queue, old}, define, catalog.Hosted},
		"current":                 {here, local{queue, catalog.Sharing{Cluster: "C", Stamp: stamp(here.Record)}}, nothing, catalog.Hosted},
		"local":                   {here, local{definition: queue}, clash, catalog.Hosted},
		"local, and not a host":   {elsewhere, local{definition: queue}, nothing, catalog.Hosted},
		"local, and deleted":      {deleted, local{definition: queue}, nothing, catalog.Hosted},
		"adopted":                 {adopting, local{definition: queue}, define, catalog.Hosted},
		"local of another type":   {adopting, local{definition: alias}, clash, catalog.Hosted},
		"of another cluster":      {adopting, local{queue, catalog.Sharing{Cluster: "D"}}, clash, catalog.Hosted},
		"narrowed":                {elsewhere, local{queue, old}, retire, catalog.Leaving},
		"leaving":                 {elsewhere, local{queue, catalog.Sharing{Cluster: "C", Stamp: stamp(elsewhere.Record), State: catalog.Leaving}}, remove, catalog.Leaving},
		"deleted":                 {deleted, local{queue, old}, retire, catalog.Deleted},
		"instance of a past type": {here, local{alias, old}, retire, catalog.Deleted},
	} {
		if next, state := nextStep("C", "A/PP/1", test.d, test.have); next != test.next || state != test.state {
			t.Errorf("%s: got step %d and state %q, want %d and %q", name, next, state, test.next, test.state)
		}
	}
}

func TestAnEmptyInstanceWaitsForMessagesThatHaveNowhereElseToGo(t *testing.T) {
	now := time.Now()
	recently, earlier := now.Add(-2*time.Second), now.Add(-time.Minute)
	deleted := object.New(object.QLocal, "Q")
	for name, test := range map[string]struct {
		def      object.Definition
		put, get time.Time
		want     bool
	}{
		"never used":          {def: deleted},
		"used long ago":       {deleted, earlier, earlier, false},
		"just emptied":        {deleted, earlier, recently, true},
		"just put to":         {deleted, recently, earlier, true},
		"others take it over": {object.Cluster.With(deleted, "C"), recently, recently, false},
	} {
		var status qmgr.QueueStatus
		status.LastPut, status.LastGet = test.put, test.get
		if got := expectsMore(test.def, status, now); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
