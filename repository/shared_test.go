package repository_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func (n *node) share(name, value string) {
	n.c.tb.Helper()
	change := repository.SharedChange{Kind: "test", Name: name, Data: json.RawMessage(value), Delete: value == ""}
	testwait.Until(n.c.tb, func() error { return n.ChangeShared(n.c.tb.Context(), n.Shared(), change) })
}

// awaitShared waits until the nodes have a value. An empty one is a tombstone.
func awaitShared(name, value string, nodes ...*node) {
	for _, n := range nodes {
		n.c.tb.Helper()
		testwait.Until(n.c.tb, func() error {
			if record := n.Shared().Get("test", name); record == nil || string(record.Data) != value || record.Deleted != (value == "") {
				return fmt.Errorf("%s has %+v as %s, want %s", n.name, record, name, value)
			}
			return nil
		})
	}
}

func TestOnlyAFullRepositoryChangesSharedRecordsAndOnlyFromTheLatest(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("F1", "F2")
	partial := c.partial("P", fulls[0])
	stale := fulls[1].Shared()
	fulls[0].share("A", "1")
	awaitShared("A", "1", fulls[1], partial)

	change := repository.SharedChange{Kind: "test", Name: "A", Data: json.RawMessage("2")}
	if err := partial.ChangeShared(t.Context(), partial.Shared(), change); !errors.Is(err, repository.ErrNotFull) {
		t.Errorf("a partial repository's change gives %v", err)
	}
	testwait.Until(t, func() error {
		err := fulls[1].ChangeShared(t.Context(), stale, change)
		if err == nil {
			t.Fatal("a change to an old set was taken")
		} else if errors.Is(err, repository.ErrSharedConflict) {
			return nil
		}
		return err
	})
	change.Data = json.RawMessage(`"` + strings.Repeat("x", repository.MaxSharedRecordBytes) + `"`)
	if err := fulls[0].ChangeShared(t.Context(), fulls[0].Shared(), change); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("a record that is too large gives %v", err)
	}
}

func TestSharedRecordsOfTwoGroupsAreMerged(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	a, b := c.fulls("A")[0], c.fulls("B")[0]
	a.share("OF.A", "1")
	a.share("BOTH", "1")
	a.share("DELETED", "1")
	b.share("OF.B", "2")
	b.share("BOTH", "2")
	b.share("DELETED", "")
	b.change(func(d *repository.Declaration) { d.Seeds = append(d.Seeds, a.asSeed()) })
	c.waitGroup(a, b)
	for name, value := range map[string]string{"OF.A": "1", "OF.B": "2", "BOTH": "2", "DELETED": ""} {
		awaitShared(name, value, a, b)
	}
}

func TestAMemberGivesSharedRecordsBackToAFullRepositoryThatHasLostThem(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("F")[0]
	partial := c.partial("P", full)
	full.share("KEPT", "1")
	full.share("DELETED", "")
	awaitShared("KEPT", "1", partial)
	awaitShared("DELETED", "", partial)

	full.stop()
	if err := os.RemoveAll(full.dir); err != nil {
		t.Fatal(err)
	}
	c.cut(1, partial)
	full.start()
	// The first value from a configuration file is later than the lost record, and still yields to it.
	initial := repository.SharedChange{Kind: "test", Name: "KEPT", Data: json.RawMessage("0"), Initial: true}
	testwait.Until(t, func() error { return full.ChangeShared(t.Context(), full.Shared(), initial) })
	c.cut(0, partial)
	awaitShared("KEPT", "1", full, partial)
	awaitShared("DELETED", "", full)
}
