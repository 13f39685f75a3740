//go:build multinode && upgrade && unix

package replication

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var older = flag.String("from", "", "the `binary` to upgrade from (default this build)")

// nextBuild speaks versions 1 and 2 of every protocol between queue managers. Version 2 inverts each byte, so two ends
// that were wrong about their version would understand nothing.
func nextBuild(t *testing.T) string {
	const agree = "\tif conn.Version == 2 {\n conn.Conn = inverted{conn.Conn}\n m.log.logger.Info(\"speaking version 2\", \"protocol\", conn.Preamble.Protocol)\n}\n"
	return ferrytest.Variant(t,
		ferrytest.Edit{File: "internal/transport/portmux/mux.go", Text: "versions(s.MinVersion, s.MaxVersion)", Replacement: "1, 2"},
		ferrytest.Edit{File: "internal/transport/portmux/dial.go", Text: "versions(p.MinVersion, p.MaxVersion)", Replacement: "1, 2"},
		ferrytest.Edit{File: "internal/transport/portmux/accept.go", Text: "go service.Serve(conn)", Replacement: agree + "go service.Serve(conn)"},
		ferrytest.Edit{File: "internal/transport/portmux/dial.go", Text: "\treturn conn, nil\n}\n\nfunc (m *Mux) propose", Replacement: agree + `return conn, nil }
			type inverted struct{ net.Conn }
			func invert(data []byte) []byte { for i := range data { data[i] ^= 0xff }; return data }
			func (c inverted) Read(data []byte) (int, error) { n, err := c.Conn.Read(data); invert(data[:n]); return n, err }
			func (c inverted) Write(data []byte) (int, error) { return c.Conn.Write(invert(append([]byte(nil), data...))) }
			func (m *Mux) propose`})
}

func TestARollingUpgradeUnderLoad(t *testing.T) {
	next, g, full, partial := nextBuild(t), ferrytest.NewGroup(t, "QM1", 3), ferrytest.NewNode(t, "QM2"), ferrytest.NewNode(t, "QM3")
	all := []*ferrytest.Node{g.Nodes[0], full, g.Nodes[1], partial, g.Nodes[2]}
	for _, n := range all {
		n.Binary = cmp.Or(*older, ferrytest.Binary())
	}
	full.Configure(ferrytest.ClusterBlock("full", full))
	partial.Configure(ferrytest.ClusterBlock("partial", full))
	full.Start().MQSC("DEF QL(OUT) CLUSTER(C) MAXDEPTH(9999999)")
	g.Configure(ferrytest.ClusterBlock("full", full)).Start().Nodes[0].MQSC("DEF QL(IN) CLUSTER(C) MAXDEPTH(9999999)")
	partial.Start().Await("", []string{"route", "IN"}, "QM1")
	l := startLoad(t, g)
	l.produce(partial.Client(), "IN")

	for i, n := range all {
		awaitVoters(t, full.Client(), "QM1a QM1b QM1c QM2")
		l.awaitProgress()
		if i <= 2 && strings.Contains(g.Nodes[0].Log(), "protocol=replication") {
			t.Fatal("version 2 is spoken before two instances have it")
		}
		n.Stop()
		n.Binary = next
		n.Start()
		g.AwaitHealthy()
		partial.MQSC(fmt.Sprintf("DEF QL(STEP%d) CLUSTER(C)", i))
		g.Nodes[0].Await("x", []string{"put", fmt.Sprint("STEP", i)}, "Put 1")
		partial.AwaitDepth(fmt.Sprint("STEP", i), 1)
	}
	l.awaitProgress()
	l.end()
	l.verify(map[string]*client.Client{"IN": g.Client(), "OUT": full.Client()})
	for _, protocol := range []string{"channel", "raft", "lookup", "gossip", "notice", "watch", "replication", "instance"} {
		if !strings.Contains(full.Log()+partial.Log()+g.Nodes[0].Log(), "protocol="+protocol) {
			t.Errorf("version 2 of %s was never spoken", protocol)
		}
	}
}
