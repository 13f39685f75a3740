//go:build unix

package compat

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var write = flag.String("write", "", "have this build write one more archive in testdata, under this `name`")

// The archives must outlast any member's silence.
const cluster = `repository { member_expiry = "36500d" }
cluster "ARCHIVED" {
  role  = %q
  seeds = "127.0.0.1:%d"
}`

var xid = client.XID{Format: 7, Global: "global", Branch: "branch"}

// estate is a full repository, and a replicated queue manager at the end of a channel from that.
type estate struct {
	full  *ferrytest.Node
	group *ferrytest.Group
}

func newEstate(t *testing.T, dir string) estate {
	e := estate{ferrytest.NewNode(t, "QM1"), ferrytest.NewGroup(t, "QM2", 3).Configure("")}
	e.full.Configure(fmt.Sprintf(cluster, "full", e.full.Port))
	e.full.Dir = filepath.Join(dir, "QM1")
	for i, n := range e.group.Nodes {
		n.Dir = filepath.Join(dir, "QM2"+ferrytest.InstanceName(i))
	}
	return e
}

func writeArchive(t *testing.T, path string) {
	dir := t.TempDir()
	e, absent, ctx := newEstate(t, dir), ferrytest.NewNode(t, "QM3"), t.Context()
	n, c := e.full.Start(), e.full.Client()
	absent.Configure(fmt.Sprintf(cluster, "partial", n.Port))
	absent.Start().MQSC("DEF QL(FAR) CLUSTER(ARCHIVED)")
	n.AwaitMQSC("DIS QCLUSTER(FAR)", "QUEUE(FAR)")
	absent.Stop()

	e.group.Start().Nodes[0].MQSC("DEF QL(ARRIVED)\nDEF CHL(LINK) CHLTYPE(RCVR)")
	n.MQSC(`DEF QL(Q) DESCR('Café ''au lait''') MAXDEPTH(77) BOTHRESH(9)
		DEF QA(ALIAS) TARGET(Q)
		DEF QL(XA)
		DEF QL(NEWS)
		DEF SUB(S) TOPICSTR('news/#') DEST(NEWS) SELECTOR('kept IS NULL')
		SET CHLAUTH('OTHER') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
		DEF QL(QM2) USAGE(XMITQ)
		DEF QR(OVER) RNAME(ARRIVED) RQMNAME(QM2)
		DEF CHL(LINK) CHLTYPE(SDR) XMITQ(QM2) CONNAME('` + e.group.ConnName() + `')
		START CHL(LINK)`)
	n.MustRun("in a checkpoint", "put", "Q", "-p", "colour=red")
	n.Churn(func() bool {
		moved, _ := filepath.Glob(filepath.Join(n.Dir, "journal", "*.bodies"))
		return len(moved) > 0
	})
	n.MustRun("urgent", "put", "ALIAS", "--priority", "9")
	n.MustRun("retained", "pub", "news/today", "--retain")
	n.MustRun("taken", "put", "XA")
	branch := c.Branch(xid)
	must(t, branch.Start(ctx, "", 0))
	_, err := branch.Get(ctx, "XA", client.GetOptions{})
	must(t, err)
	_, err = branch.Put(ctx, "XA", client.PutOptions{}, client.Text("prepared"))
	must(t, cmp.Or(err, branch.End(ctx, "")))
	_, err = branch.Prepare(ctx)
	must(t, err)

	n.MustRun("arrived", "put", "OVER")
	n.AwaitDepth("QM2", 0)
	for _, instance := range e.group.Nodes {
		instance.Pause()
	}
	n.MustRun("in doubt", "put", "OVER")
	n.AwaitMQSC("DIS CHS(LINK) ALL", "INDOUBT(YES)", "RETRYING")
	n.MQSC("STOP CHL(LINK) MODE(FORCE)")
	n.Stop()
	for _, instance := range e.group.Nodes {
		instance.Kill()
	}
	must(t, pack(dir, path))
}

// pack leaves out what tells of the machine, and spare segments.
func pack(dir, path string) error {
	for _, pattern := range []string{"*/audit.log", "*/journal/*.tmp"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			_ = os.Remove(path)
		}
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(file, gzip.BestCompression)
	archive := tar.NewWriter(packed)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), packed.Close(), file.Close())
}

func unpack(t *testing.T, path string) (dir string) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	packed, err := gzip.NewReader(file)
	must(t, err)
	for dir, archive := t.TempDir(), tar.NewReader(packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		} else {
			must(t, err)
			if header.FileInfo().Mode()&fs.ModeDir != 0 {
				must(t, os.MkdirAll(filepath.Join(dir, header.Name), 0o700))
				continue
			}
		}
		content, err := io.ReadAll(archive)
		must(t, cmp.Or(err, os.WriteFile(filepath.Join(dir, header.Name), content, 0o600)))
	}
}

func TestDataOfEveryReleaseOpensWhole(t *testing.T) {
	if *write != "" {
		writeArchive(t, "testdata/"+*write+".tar.gz")
	}
	paths, _ := filepath.Glob("testdata/*.tar.gz")
	if len(paths) == 0 {
		t.Fatal("there is no archive")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { findEverything(t, newEstate(t, unpack(t, path))) })
	}
}

func findEverything(t *testing.T, e estate) {
	n := e.full.Start()
	n.Expect("DIS QL(Q) ALL\nDIS QA(ALIAS) TARGET\nDIS SUB(S) ALL\nDIS CHLAUTH('OTHER') ALL\nDIS CHS(LINK) ALL", "mqsc", 0,
		"DESCR(Café 'au lait')", "MAXDEPTH(77)", "TARGET(Q)", "kept IS NULL", "NOACCESS", "INDOUBT(YES)", "STATUS(STOPPED)")
	n.Expect("DIS QCLUSTER(FAR) CLUSQMGR", "mqsc", 0, "CLUSQMGR(QM3)")
	n.Expect("", "browse Q --json", 0, `"colour":"red"`, `"priority":9`)
	n.MustRun("fresh", "pub", "news/now")
	n.Expect("", "tx", 0, "prepared", xid.String())
	gets := func(n *ferrytest.Node, queue, want string) {
		t.Helper()
		if got := n.MustRun("", "get", queue); got != want {
			t.Errorf("%s has %q, not %q", queue, got, want)
		}
	}
	gets(n, "Q", "urgent\nin a checkpoint\n")
	gets(n, "NEWS", "retained\nfresh\n")
	gets(n, "XA", "")
	must(t, n.Client().Branch(xid).Commit(t.Context(), false))
	gets(n, "XA", "prepared\n")
	n.Expect("", "sub news/today -n 1", 0, "retained")

	for _, instance := range e.group.Nodes {
		instance.Start()
	}
	active := e.group.Nodes[e.group.AwaitHealthy()]
	n.MQSC(fmt.Sprintf("ALTER CHL(LINK) CHLTYPE(SDR) CONNAME('%s')\nSTART CHL(LINK)", e.group.ConnName()))
	n.AwaitDepth("QM2", 0)
	gets(active, "ARRIVED", "arrived\nin doubt\n")
	for _, node := range append(e.group.Nodes, n) {
		if log := node.Log(); strings.Contains(log, "[ERROR]") || strings.Contains(log, "receiving a copy") || strings.Contains(log, "starts a new cluster directory") {
			t.Errorf("something was made anew:\n%s", log)
		}
	}
}
