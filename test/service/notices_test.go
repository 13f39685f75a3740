//go:build service && unix

package service

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// useName has a member look a name up, until it is told whether the name exists.
func useName(t *testing.T, n *ferrytest.Node, name string, exists bool) {
	t.Helper()
	testwait.Until(t, func() error {
		route, err := n.Client().Route(t.Context(), name, client.RouteOptions{})
		if err == nil && route.Arrives != exists {
			err = fmt.Errorf("%s routes %s as %+v", n.Name, name, route)
		}
		return err
	})
}

// cachesMark makes no look-up, so it shows only what the member was sent.
func cachesMark(t *testing.T, n *ferrytest.Node, queue, mark string) error {
	result, err := n.Client().MQSC(t.Context(), fmt.Sprintf("DISPLAY QCLUSTER(%s) WHERE(DESCR EQ '%s')", queue, mark))
	if err == nil && result.Reason != 0 {
		err = fmt.Errorf("%s lacks %s: %s", n.Name, mark, strings.Join(result.Text, " "))
	}
	return err
}

// A busy machine can break a stream, which costs connections and delays a change. So these tests repeat their changes until
// one round is undisturbed, which none would be if the changes themselves were the cause.

func TestAChangeOpensNoConnectionToAMemberThatHasNotUsedTheName(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 5, 2, "")
	owner, user, bystander := nodes[2], nodes[3], nodes[4]
	owner.MQSC("DEFINE QLOCAL(Q) CLUSTER(C)\nDEFINE QLOCAL(OTHER) CLUSTER(C)")
	useName(t, user, "Q", true)
	useName(t, bystander, "OTHER", true)
	changes := 0
	round := func(owner *ferrytest.Node) error {
		connections, owners := ferrytest.DirectoryConnections(user, bystander), ferrytest.DirectoryConnections(owner)
		for range 3 {
			changes++
			mark := fmt.Sprint("change", changes)
			owner.MQSC(fmt.Sprintf("DEFINE QLOCAL(Q) CLUSTER(C) DESCR('%s') REPLACE\nDEFINE QLOCAL(NEW%d) CLUSTER(C)", mark, changes))
			if err := cachesMark(t, user, "Q", mark); err != nil {
				return err
			}
		}
		if ferrytest.DirectoryConnections(owner) == owners {
			t.Fatal("the owner's own connections are not counted")
		}
		if more := ferrytest.DirectoryConnections(user, bystander) - connections; more > 0 {
			return fmt.Errorf("%d connections were made", more)
		}
		return nil
	}
	testwait.Until(t, func() error { return round(owner) })
	testwait.Until(t, func() error { return round(nodes[0]) })
	if cachesMark(t, bystander, "Q", fmt.Sprint("change", changes)) == nil {
		t.Error("the bystander was sent a name that it has not used")
	}
}

func TestCachesFollowChangesThroughPausesAndKills(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 5, 3, "")
	fulls, owner, user := nodes[:3], nodes[3], nodes[4]
	owner.MQSC("DEFINE QLOCAL(Q) CLUSTER(C)")
	useName(t, user, "Q", true)
	change := func(mark string) { owner.MQSC(fmt.Sprintf("ALTER QLOCAL(Q) DESCR('%s')", mark)) }
	await := func(mark string) { testwait.Until(t, func() error { return cachesMark(t, user, "Q", mark) }) }

	resume := user.Pause()
	change("missed")
	change("while paused")
	resume()
	await("while paused")

	// One of them is the one that the user watches.
	for _, full := range fulls {
		full.Kill()
		change("without " + full.Name)
		await("without " + full.Name)
		full.Start()
	}
}
