package config

import (
	"slices"
	"testing"
)

func TestReferencesToUndefinedObjectsGiveWarnings(t *testing.T) {
	t.Chdir(t.TempDir())
	file, err := read(t, `mqsc = ["s.mqsc"]
cluster "SALES" { role = "full" }
queue "A" { cluster = "SALS" }
queue "B" { cluster = "SALES" }
queue "C" { cluster = "SCRIPTED" }
channel "S" {
  type    = "SDR"
  conname = "a:1"
  xmitq   = "QM22"
}`, `DEFINE CHANNEL(R) CHLTYPE(CLUSRCVR) CLUSTER(SCRIPTED)
DEFINE CHANNEL(T) CHLTYPE(SDR) CONNAME(A) XMITQ(QM2)
DEFINE QLOCAL(QM2) USAGE(XMITQ)
DEFINE QREMOTE(FAR) RNAME(Q) RQMNAME(Z) XMITQ(NOWHERE)`)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{
		"n.hcl:3:7: QLOCAL(A) is in the cluster SALS, which no cluster block or CLUSRCVR in the file or its scripts joins; did you mean SALES?",
		"n.hcl:6:9: CHANNEL(S) needs the transmission queue QM22, which neither the file nor its scripts define; did you mean QM2?",
		"s.mqsc:4:1: QREMOTE(FAR) needs the transmission queue NOWHERE, which neither the file nor its scripts define",
	}; !slices.Equal(file.Warnings, want) {
		t.Errorf("the warnings are %q", file.Warnings)
	}
}
