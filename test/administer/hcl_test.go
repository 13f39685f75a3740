//go:build administer

package administer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func hclWrite(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func TestAFileBecomesADirectoryAndItsModelChanges(t *testing.T) {
	t.Parallel()
	const (
		locals  = "locals { depth = 10 }\n"
		model   = "queue \"MODEL\" { max_depth = local.depth * 2 }\n"
		orders  = "queue \"ORDERS\" { like = \"MODEL\" }\ntrigger_monitor {}\n"
		records = "authority_record {\n object_type = \"queue\"\n profile = \"ORDERS\"\n group = \"clerks\"\n rights = [\"put\"]\n}\n" +
			"channel_auth_record {\n profile = \"*\"\n type = \"blockaddr\"\n addresses = [\"192.0.2.*\"]\n}\n" +
			"queue \"INIT\" {}\ntrigger_monitor { queue = \"INIT\" }\n"
	)
	node := ferrytest.NewNode(t, "QM1")
	path := filepath.Join(node.Configure(locals+model+orders+records), "node.hcl")
	node.Start().MustRun("kept\n", "put", "ORDERS")

	must(t, os.Remove(path))
	must(t, os.Mkdir(path, 0o700))
	hclWrite(t, path, map[string]string{"a.hcl": records, "b.hcl": orders, "c.hcl": model, "d.hcl": locals, "b.hcl~": orders, ".b.hcl": orders})
	node.MustRun("", "validate", path)
	node.MustRun("", "plan", path)

	hclWrite(t, path, map[string]string{"d.hcl": "locals { depth = 11 }\n"})
	node.Expect("", "plan "+path, 2, "ORDERS", "22")
	node.MustRun("", "reload")
	node.Stop()
	node.Start().AwaitMQSC("DISPLAY QLOCAL(ORDERS) MAXDEPTH CURDEPTH\nDISPLAY AUTHREC\nDISPLAY CHLAUTH(*)", "MAXDEPTH(22)", "CURDEPTH(1)", "ENTITY(clerks)", "192.0.2.*")
}

func TestInstancesAgreeOnBlocksInAnyOrder(t *testing.T) {
	t.Parallel()
	const a, b = "queue \"A\" {}\n", "queue \"B\" {}\n"
	group := ferrytest.NewGroup(t, "QM1", 3).Configure(a + b).Start()
	first := group.AwaitHealthy()
	active := group.Nodes[first]
	path := filepath.Join(filepath.Dir(active.Dir), "node.hcl")
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(text), a+b, b+a, 1)), 0o600))
	active.MustRun("", "reload")
	if status, _ := active.Run("", "replication"); strings.Contains(status, "different objects") {
		t.Errorf("a block has only moved, but:\n%s", status)
	}

	// The others' file was applied before this one, and is not outdated by it.
	active.Kill()
	active.Start()
	next := group.Nodes[group.AwaitHealthy()]
	if next == active {
		next.MustRun("", "replication", "switchover")
		next = group.Nodes[group.AwaitHealthy()]
	}
	if log := next.Log(); strings.Contains(log, "has since replaced") {
		t.Errorf("the file is taken for an old one:\n%s", log)
	}
	next.PlanDump()
}
