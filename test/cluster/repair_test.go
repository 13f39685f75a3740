//go:build multinode

package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/raftfsm"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// clusterFile returns the one file of a node's repository that matches the pattern.
func clusterFile(t *testing.T, n *ferrytest.Node, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(n.Dir, "clusters", "*", pattern))
	if len(paths) != 1 {
		t.Fatalf("%s has %q for %s", n.Name, paths, pattern)
	}
	return paths[0]
}

func TestDamageToARepositoryIsFoundAndStopsNoMessage(t *testing.T) {
	t.Parallel()
	n := ferrytest.StartCluster(t, 1, 1, "")[0]
	n.MQSC("DEF QL(Q) CLUSTER(C) DEFPSIST(YES)")
	n.MustRun("kept", "put", "Q")
	for _, size := range []int64{4 << 10, 8 << 10, 16 << 10} {
		n.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
		n.Await("", []string{"status", "--json"}, `"leader"`)
		n.Kill()
		must(t, os.Truncate(clusterFile(t, n, "raft/*/raft.db"), size))
		n.Expect("", "journal verify "+n.Dir, 10, "raft.db", "The journal is intact")
		n.Start().Expect("", "browse Q", 0, "kept")
		if info, err := os.Stat(clusterFile(t, n, "raft.damaged/*/raft.db")); err != nil || info.Size() != size {
			t.Fatalf("the store of %d bytes was not set aside: %v", size, err)
		}
	}
	n.Stop()
	n.Expect("", "journal verify "+n.Dir, 0)
	must(t, os.Truncate(clusterFile(t, n, "cache.json"), 9))
	n.Expect("", "journal verify "+n.Dir, 10, "cache.json")
	n.Start().Expect("", "get Q", 0, "kept")
}

func TestAWithdrawalWithNoFullRepositoryUpIsPublishedAfterARestart(t *testing.T) {
	t.Parallel()
	full, member := ferrytest.StartCluster(t, 1, 1, "")[0], ferrytest.NewNode(t, "QM2").Start()
	member.MQSC("DEF CHL(C.QM2) CHLTYPE(CLUSRCVR) CLUSTER(C)\nDEF CHL(C.QM1) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('" + full.ConnName() + "')")
	defineClusterQueue(full, "QL(Q)", member)
	full.Stop()
	member.MQSC("DELETE QL(Q)\nSTOP CHL(C.QM1)\nDELETE CHL(C.QM1)\nDELETE CHL(C.QM2)")
	member.Stop()
	member.Start()
	full.Start().Await("", []string{"route", "Q"}, "2085")
	full.Await("m", []string{"put", "Q"}, "2085")
}

func TestAClockThatJumpsRemovesNoMemberAndEmptiesNoCache(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, down, sender := nodes[0], nodes[1], nodes[2]
	defineClusterQueue(full, "QL(Q)", down)
	down.Stop()
	sender.MustRun("0", "put", "Q")
	sender.Stop()
	full.Stop()
	// To a process, dates that have moved back are the same as a clock that has moved on.
	const jump = 100 * 24 * time.Hour
	backdateDirectory(t, full, jump)
	backdateCache(t, full, jump)
	backdateCache(t, sender, jump)

	sender.Start().MustRun("1", "put", "Q")
	full.Start()
	defineClusterQueue(full, "QL(LATER)", sender)
	full.MustRun("2", "put", "Q")
	wantOnce(t, 3, down.Start())
}

func backdateCache(t *testing.T, n *ferrytest.Node, by time.Duration) {
	path := clusterFile(t, n, "cache.json")
	content, err := atomicfile.ReadChecked(path)
	must(t, err)
	content = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[^"]*"`).ReplaceAllFunc(content, func(quoted []byte) []byte {
		var at time.Time
		must(t, json.Unmarshal(quoted, &at))
		return fmt.Appendf(nil, "%q", at.Add(-by).Format(time.RFC3339Nano))
	})
	must(t, atomicfile.WriteChecked(path, content))
}

// backdateDirectory rewrites the stores of a lone full repository.
func backdateDirectory(t *testing.T, n *ferrytest.Node, by time.Duration) {
	path := clusterFile(t, n, "raft/voter.json")
	content, err := atomicfile.ReadChecked(path)
	must(t, err)
	var identity struct {
		Voter raftfsm.VoterID `json:"voter"`
	}
	must(t, json.Unmarshal(content, &identity))
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	must(t, err)
	defer mux.Close()
	config := raftfsm.Config{
		Cluster: "C", Dir: filepath.Dir(path), QMID: identity.Voter.QMID(), Mux: mux, Logger: hclog.NewNullLogger(),
		ElectionTimeout: time.Second, SnapshotEntries: 100, Resolve: func(raftfsm.VoterID) string { return "" }, OnChange: func() {},
	}
	node, err := raftfsm.Open(config)
	must(t, err)
	must(t, node.Close())
	owners := node.State().Owners
	for _, owner := range owners {
		owner.LastPublished = owner.LastPublished.Add(-by)
	}
	node, err = raftfsm.Bootstrap(config, node.Status().Group, raftfsm.Command{Merge: &raftfsm.Merge{Owners: owners}})
	must(t, err)
	must(t, node.Close())
}

func TestAFlippedBitInAVotersEpochIsDamageAndNoNewGroup(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 3, "")
	nodes[0].Stop()
	path := clusterFile(t, nodes[0], "raft/voter.json")
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Replace(content, []byte(`"epoch":1`), []byte(`"epoch":3`), 1), 0o600))
	nodes[0].Start().AwaitLog("fails its checksum")
	nodes[1].MQSC("DEF QL(NEW) CLUSTER(C)")
	nodes[0].AwaitMQSC("DIS QCLUSTER(NEW)", "QUEUE(NEW)")
}

func copyData(t *testing.T, from *ferrytest.Node) string {
	dir := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(dir, os.DirFS(from.Dir)))
	return dir
}

func TestARunningCloneIsRefusedAndARestoredMemberRepublishes(t *testing.T) {
	qm1, qm2, _ := startThreeMembers(t, "")
	qm2.Stop()
	backup := copyData(t, qm2)
	qm2.Start().MQSC("DELETE QL(Q)")
	defineClusterQueue(qm1, "QL(NEWER)", qm2)

	qm1.Expect("", "serve --name QM2 --listen 127.0.0.1:0 --http 127.0.0.1:0 --data "+backup, 1,
		"this queue manager is running already", "has run at "+qm2.Address(), "this process, at 127.0.0.1:")
	qm2.Expect("", "doctor --local", 10, "a copy of QM2's data directory was started")

	qm2.Stop()
	qm2.Dir = backup
	qm2.Start()
	qm1.AwaitMQSC("DIS QC(Q) CLUSQMGR", "CLUSQMGR(QM2)")
	qm1.Expect("DIS QC(NEWER)", "mqsc", 10)
}
