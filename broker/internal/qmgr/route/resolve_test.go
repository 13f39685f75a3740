package route

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// testCatalog holds definitions by name. The queue manager is named QM.
type testCatalog map[string]object.Definition

func (c testCatalog) QMgrDefinition() object.Definition { return c["QM"] }

func (c testCatalog) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	def, found := c[name]
	return def, found && def.Type().Namespace() == ns
}

// testDirectory holds the candidates of queues by name, and those of queue managers by "@" and the name.
type testDirectory map[string][]Candidate

func (d testDirectory) KnownInstances(name string) []Candidate { return d[name] }

func (d testDirectory) Instances(_ context.Context, name string) ([]Candidate, error) {
	if name == "UNANSWERED" {
		return nil, reason.ClusterResolutionError
	}
	return d[name], nil
}

func (d testDirectory) QMgrs(_ context.Context, name string) ([]Candidate, error) {
	return d["@"+name], nil
}

// newTestResolver takes definitions that are written as "TYPE NAME KEYWORD=value ...".
func newTestResolver(t *testing.T, directory testDirectory, definitions ...string) *Resolver {
	catalog := testCatalog{"QM": object.New(object.QMgr, "QM")}
	for _, text := range definitions {
		words := strings.Fields(text)
		def := object.New(object.Type(words[0]), words[1])
		for _, word := range words[2:] {
			keyword, value, _ := strings.Cut(word, "=")
			var err error
			if def, err = def.Set(keyword, value); err != nil {
				t.Fatal(err)
			}
		}
		catalog[def.Name()] = def
	}
	r := NewResolver("QM", catalog)
	r.UseDirectory(directory)
	return r
}

// outcome gives the name of the reason code, or the local queue and any onward address.
func outcome(r Route, err error) string {
	switch {
	case errors.Is(err, ErrNoBetter) || errors.Is(err, ErrTooLong):
		return err.Error()
	case err != nil:
		return reason.Of(err).Name()
	case r.Onward != nil:
		return strings.TrimPrefix(r.Queue, backlogPrefix) + " > " + r.Onward.Queue + "@" + r.Onward.QMgr
	}
	return r.Queue
}

func TestNameResolution(t *testing.T) {
	directory := testDirectory{"CQ": {member("A")}, "@A": {member("A")}, "@XQ": {member("XQ")}, "HOSTED": {member("QM", local), member("A")}}
	definitions := []string{
		"QLOCAL Q", "QLOCAL OFF PUT=DISABLED", "QLOCAL XQ USAGE=XMITQ", "QMODEL MODEL", "QLOCAL HOSTED CLUSTER=C",
		"QALIAS TO.Q TARGET=Q", "QALIAS TO.CQ TARGET=CQ", "QALIAS TO.ALIAS TARGET=TO.Q", "QALIAS TO.NONE TARGET=NONE",
		"QREMOTE REMOTE RNAME=R RQMNAME=XQ", "QREMOTE NAMED RNAME=R RQMNAME=FAR XMITQ=XQ", "QREMOTE BAD RNAME=R RQMNAME=FAR XMITQ=Q",
		"QREMOTE HERE RQMNAME=QM", "QREMOTE ANY", "QREMOTE LOOP RNAME=LOOP RQMNAME=QM",
	}
	resolver := newTestResolver(t, directory, definitions...)
	for to, want := range map[string]string{
		"Q":          "Q",
		"Q@QM":       "Q",
		"NONE":       reason.UnknownObjectName.Name(),
		"OFF":        reason.PutInhibited.Name(),
		"XQ":         reason.TransmissionHeaderError.Name(),
		"MODEL":      reason.OptionNotValidForType.Name(),
		"TO.Q":       "Q",
		"TO.CQ":      "A > CQ@A",
		"TO.ALIAS":   reason.AliasBaseTypeError.Name(),
		"TO.NONE":    reason.UnknownAliasBase.Name(),
		"REMOTE":     "XQ > R@XQ",
		"NAMED":      "XQ > R@FAR",
		"BAD":        reason.XmitQueueUsageError.Name(),
		"LOOP":       reason.RemoteQueueNameError.Name(),
		"HERE":       reason.RemoteQueueNameError.Name(),
		"Q@HERE":     "Q",
		"CQ@ANY":     "A > CQ@A",
		"CQ":         "A > CQ@A",
		"CQ@QM":      reason.UnknownObjectName.Name(),
		"HOSTED":     "HOSTED",
		"UNANSWERED": reason.ClusterResolutionError.Name(),
		"R@A":        "A > R@A",
		"R@FAR":      reason.UnknownRemoteQMgr.Name(),
	} {
		name, qmgr, _ := strings.Cut(to, "@")
		if got := outcome(resolver.Resolve(t.Context(), Request{Address: Address{Queue: name, QMgr: qmgr}})); got != want {
			t.Errorf("%s: got %s, want %s", to, got, want)
		}
	}
	resolver = newTestResolver(t, directory, append(definitions, "QMGR QM DEFXMITQ=XQ")...)
	if got := outcome(resolver.Resolve(t.Context(), Request{Address: Address{Queue: "R", QMgr: "FAR"}})); got != "XQ > R@FAR" {
		t.Errorf("with DEFXMITQ: got %s", got)
	}
}

func TestTheFirstDefaultsAndTheShortestLifetimeApply(t *testing.T) {
	resolver := newTestResolver(t, nil, "QALIAS A TARGET=Q DEFPRTY=3 CAPEXPRY=50", "QLOCAL Q DEFPRTY=7 CAPEXPRY=20")
	got, err := resolver.Resolve(t.Context(), Request{Address: Address{Queue: "A"}})
	if err != nil || got.Defaults.Priority != 3 || got.Lifetime != 2*time.Second {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBindingsAndMoves(t *testing.T) {
	small := func(c *Candidate) { c.MaxLength = 10 }
	for _, c := range []struct {
		name       string
		candidates []Candidate
		request    Request
		want       string
	}{
		{"a handle stays bound", []Candidate{member("A"), member("B", failing)}, Request{Binding: "B"}, "B > Q@B"},
		{"even if puts are disabled there", []Candidate{member("A"), member("B", inhibited)}, Request{Binding: "B"}, reason.PutInhibited.Name()},
		{"but leaves a member that drains", []Candidate{member("A"), member("B", draining)}, Request{Binding: "B"}, "A > Q@A"},
		{"a group does not", []Candidate{member("A"), member("B", draining)}, Request{Group: message.ID{1}, GroupBinding: "B"}, "B > Q@B"},
		{"a backlog moves", []Candidate{member("A"), member("B", failing)}, Request{Move: Move{FromChannel: "B"}}, "A > Q@A"},
		{"only to a member that is ready", []Candidate{member("A", failing), member("B", stopped)}, Request{Move: Move{FromChannel: "B"}}, ErrNoBetter.Error()},
		{"a drain", []Candidate{member("QM", local), member("A")}, Request{Move: Move{FromDraining: true}}, "A > Q@A"},
		{"a drain of a long message", []Candidate{member("QM", local), member("A", small)}, Request{Move: Move{FromDraining: true}, Length: 11}, ErrTooLong.Error()},
	} {
		var definitions []string
		if hasLocal(c.candidates) {
			definitions = []string{"QLOCAL Q CLUSTER=C"}
		}
		c.request.Queue = "Q"
		if got := outcome(newTestResolver(t, testDirectory{"Q": c.candidates}, definitions...).Resolve(t.Context(), c.request)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestOnlyAPutAdvancesTheRoundRobin(t *testing.T) {
	resolver, got := newTestResolver(t, testDirectory{"Q": {member("A"), member("B"), member("C")}}), ""
	for _, request := range []Request{{}, {Explain: new(Explanation)}, {DryRun: true}, {}, {}} {
		request.Queue = "Q"
		resolved, _ := resolver.Resolve(t.Context(), request)
		got += resolved.Member
	}
	if got != "ABABC" {
		t.Errorf("got %s", got)
	}
}
