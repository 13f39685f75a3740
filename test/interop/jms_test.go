//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// compileJava builds sources for Qpid's jakarta or javax line, and returns a function that runs them. The sources stay as
// they are, except for the name of the JMS package.
func compileJava(t *testing.T, line, sources string) func(t *testing.T, args ...string) *exec.Cmd {
	dir, jars := t.TempDir(), filepath.Join(installed(t, line), "*")
	files, err := filepath.Glob(sources + "/*.java")
	must(t, err)
	for i, file := range files {
		code, err := os.ReadFile(file)
		must(t, err)
		if bytes.Contains(code, []byte("org.apache.qpid")) {
			t.Fatalf("%s must know nothing of its JMS provider", file)
		}
		files[i] = filepath.Join(dir, filepath.Base(file))
		must(t, os.WriteFile(files[i], bytes.ReplaceAll(code, []byte("jakarta.jms"), []byte(line+".jms")), 0o600))
	}
	const quickStart = "-XX:TieredStopAtLevel=1"
	javac := exec.CommandContext(testwait.Context(t), "javac", append([]string{"-J" + quickStart, "-encoding", "UTF-8", "-cp", jars, "-d", dir}, files...)...)
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	classPath := strings.Join([]string{dir, examples + "/jms", jars}, string(os.PathListSeparator))
	return func(t *testing.T, args ...string) *exec.Cmd {
		return exec.CommandContext(testwait.Context(t), "java", append([]string{quickStart, "-XX:+UseSerialGC", "-cp", classPath}, args...)...)
	}
}

func TestTheJMSExample(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"jakarta", "javax"} {
		t.Run(line, func(t *testing.T) { runExample(t, compileJava(t, line, examples+"/jms")(t, "Orders")) })
	}
}

func TestJMS(t *testing.T) {
	t.Parallel()
	const junit = "org.junit.runner.JUnitCore"
	java := compileJava(t, "jakarta", "jms")
	t.Run("one queue manager", func(t *testing.T) {
		t.Parallel()
		run(t, java(t, junit, "SessionTest", "MessageTest", "RefusalTest", "HttpTest"), startNode(t, "QM1"))
	})
	t.Run("amqps", func(t *testing.T) {
		t.Parallel()
		runTLSTest(t, java(t, junit, "TlsTest"))
	})
	t.Run("topics", func(t *testing.T) {
		t.Parallel()
		run(t, java(t, junit, "TopicTest"), startNode(t, "QM1"))
	})
	t.Run("request and reply", func(t *testing.T) {
		t.Parallel()
		a, b := startPair(t)
		_, qm2, qm3 := startCluster(t)
		routes := fmt.Sprintf("-Droutes=%[2]s,%[2]s %[1]s,%[2]s %s,%s", a.AMQPURL(), b.AMQPURL(), qm2.AMQPURL(), qm3.AMQPURL())
		run(t, java(t, routes, junit, "RequestReplyTest"), a)
	})
	t.Run("drain", func(t *testing.T) {
		t.Parallel()
		nodes := ferrytest.StartCluster(t, 3, 3, "")
		for _, host := range nodes[1:] {
			host.MQSC("DEFINE QLOCAL(WORK) CLUSTER(C) MAXDEPTH(999999)")
			nodes[0].AwaitMQSC("DISPLAY QCLUSTER(WORK) CLUSQMGR", "CLUSQMGR("+host.Name+")")
		}
		drained := nodes[1]
		hosts := fmt.Sprintf("-Dhosts=%s %s", drained.AMQPURL(), nodes[2].AMQPURL())
		runInteractive(t, java(t, hosts, junit, "DrainTest"), nodes[0], map[string]func(){
			"DRAIN":   func() { nodes[0].Expect("", "drain QM2", 0, "safe to stop") },
			"RESTART": func() { drained.Stop(); drained.Start() },
			"RESUME": func() {
				nodes[0].MustRun("", "resume", "QM2")
				nodes[0].Await("", []string{"route", "WORK"}, "waits its turn")
			},
		})
	})
	t.Run("replication", func(t *testing.T) {
		t.Parallel()
		g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
		first := g.Nodes[g.AwaitHealthy()]
		runInteractive(t, java(t, junit, "ReplicationTest"), first, map[string]func(){
			"KILL":   func() { first.Kill(); first.Start(); g.AwaitHealthy() },
			"SWITCH": func() { first.MustRun("", "replication", "switchover") },
		})
	})
	t.Run("redelivery", func(t *testing.T) {
		t.Parallel()
		node := startNode(t, "QM1")
		runRedeliveryTest(t, java(t, junit, "RedeliveryTest"), []*ferrytest.Node{node}, func() *ferrytest.Node { return node }, func() { node.Stop(); node.Start() })
	})
	t.Run("redelivery, replicated", func(t *testing.T) {
		t.Parallel()
		g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
		active := func() *ferrytest.Node { return g.Nodes[g.AwaitHealthy()] }
		runRedeliveryTest(t, java(t, junit, "RedeliveryTest"), g.Nodes, active, func() { active().MustRun("", "replication", "switchover") })
	})
	t.Run("failover", func(t *testing.T) {
		t.Parallel()
		node := startNode(t, "QM1")
		runInteractive(t, java(t, junit, "FailoverTest"), node, map[string]func(){
			"KILL": func() { node.Kill(); node.Start() },
			"TERM": func() { node.Stop(); node.Start() },
		})
	})
}

// runRedeliveryTest gives the program a proxy to the active node, which can drop answers.
func runRedeliveryTest(t *testing.T, cmd *exec.Cmd, nodes []*ferrytest.Node, active func() *ferrytest.Node, handOver func()) {
	proxy := newProxy(t, nodes...)
	cmd.Env = append(cmd.Environ(), "PROXY_URL="+proxy.url)
	kill := func() {
		node := active()
		node.Kill()
		node.Start()
		active()
	}
	runInteractive(t, cmd, active(), map[string]func(){
		"KILL": kill, "HAND OVER": func() { handOver(); active() }, "MUTE": proxy.mute, "CUT": proxy.cut,
		"KILL AND CUT": func() { kill(); proxy.cut() },
	})
}

// runInteractive runs a program that asks for an action by printing its name. It answers with a line once that is done.
func runInteractive(t *testing.T, cmd *exec.Cmd, node *ferrytest.Node, actions map[string]func()) {
	cmd.Env = append(cmd.Environ(), "AMQP_URL="+node.AMQPURL(), "FERRY_URL="+node.URL())
	answers, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if act := actions[lines.Text()]; act != nil {
			act()
			fmt.Fprintln(answers)
		}
		t.Log(lines.Text())
	}
	must(t, cmd.Wait())
}
