//go:build xa

package xa

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// shop runs narayana/Application.java, whose transaction log outlives each run.
type shop struct {
	t                   *testing.T
	node                *ferrytest.Node
	postgres            *server
	ferryProxy, dbProxy *proxy
	dir                 string
}

func openShop(t *testing.T) *shop {
	s := &shop{t: t, node: startNode(t), postgres: startPostgres(t, 10), dir: t.TempDir()}
	s.ferryProxy, s.dbProxy = newProxy(t, s.node.HTTPPort), newProxy(t, s.postgres.port)
	s.postgres.exec("CREATE TABLE orders (text text)")
	s.node.MQSC("DEF QL(EMPTY)\nDEF QL('a/b%')")
	return s
}

func (s *shop) command(actions string) *exec.Cmd {
	jars, err := filepath.Abs("../../.tools/xa")
	must(s.t, err)
	urls := fmt.Sprintf("http://127.0.0.1:%d,%s", ferrytest.FreePort(s.t), s.ferryProxy.url())
	cmd := exec.CommandContext(s.t.Context(), "java", append([]string{"-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", jars + ":" + jars + "/*", "Application",
		urls, fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/postgres?user=app&sslmode=disable", s.dbProxy.port)}, strings.Fields(actions)...)...)
	cmd.Dir = s.dir
	return cmd
}

func (s *shop) run(actions string, texts ...string) {
	s.t.Helper()
	output, err := s.command(actions).CombinedOutput()
	for _, text := range texts {
		if err != nil || !strings.Contains(string(output), text) {
			s.t.Fatalf("%s gave %v, and not %q:\n%s", actions, err, text, output)
		}
	}
}

func TestNarayanaCommitsAndRollsBack(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.node.MustRun("tea", "put", "IN")
	s.ferryProxy.breakAt("/get?", true).proceed <- false
	s.run("careless rollback commit read-only joined time-out outside", "unknown: true", "careless: jakarta.transaction.RollbackException",
		"rollback: done", "commit: done", "read-only: done", "joined: done", "[2, OUT@QM1, é, -]", "[6, -, -, 0.5]", "rolled back", "is in no transaction")
	s.postgres.await("SELECT text FROM orders ORDER BY text", "found false tea")
	s.node.Expect("", "browse OUT --json", 0, `"tea after 2"`, `"n":7`, `"AP8="`, "日本")
	s.node.AwaitDepth("OUT", 3)
	s.node.MustRun("cake", "put", "IN")
	s.ferryProxy.breakAt("/end", true).proceed <- false
	s.run("commit", "commit: jakarta.transaction.RollbackException")
	s.node.Expect("", "tx", 0, "Nothing is in doubt.")
}

func TestNarayanaRecoversAfterACrashBetweenThePhases(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	for _, c := range []struct {
		proxy    *proxy
		marker   string
		atAnswer bool
		commits  bool
	}{
		{s.ferryProxy, "/prepare", true, false},
		{s.dbProxy, "COMMIT PREPARED", false, true},
		{s.ferryProxy, "/commit", false, true},
	} {
		s.node.MustRun("tea", "put", "IN")
		point, app := c.proxy.breakAt(c.marker, c.atAnswer), s.command("commit")
		must(t, app.Start())
		select {
		case <-point.reached:
		case <-time.After(testwait.Timeout):
			t.Fatalf("nobody sends %q", c.marker)
		}
		must(t, app.Process.Kill())
		_ = app.Wait()
		point.proceed <- false
		s.node.Kill()
		s.node.Start().Expect("", "tx", 0, "prepared")
		expectQueues(t, s.node, "", "")

		s.run("recover", "recover: done")
		s.node.Expect("", "tx", 0, "Nothing is in doubt.")
		s.postgres.await(listPrepared["postgres"], "")
		if stored := s.postgres.query("DELETE FROM orders RETURNING text"); c.commits && stored == "tea" {
			expectQueues(t, s.node, "", "tea after 0")
		} else if !c.commits && stored == "" {
			expectQueues(t, s.node, "tea", "")
		} else {
			t.Fatalf("after a crash at %s the database has %q", c.marker, stored)
		}
	}
}
