package reconcile

import (
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestAnEditedScriptSetsOnlyWhatTheEditChanged(t *testing.T) {
	t.Parallel()
	const define, alter = "DEFINE QL(Q) REPLACE ", "ALTER QL(Q) "
	const channel = "DEFINE CHANNEL(S) CHLTYPE(SDR) CONNAME('127.0.0.1(9)') XMITQ(X) REPLACE "
	const sources = "DEFINE QL(A) DEFPRTY(1) MAXDEPTH(1)\nDEFINE QL(B) DEFPRTY(2) MAXDEPTH(2)\n"
	for name, c := range map[string]struct{ before, operator, after, want string }{
		"untouched":     {define + "MAXDEPTH(10)", alter + "MAXDEPTH(999) NOSHARE", define + "MAXDEPTH(010) DESCR('x')", "QLOCAL(Q) DESCR(x) MAXDEPTH(999) NOSHARE"},
		"changed":       {define + "MAXDEPTH(10)", alter + "MAXDEPTH(999)", define + "MAXDEPTH(11)", "QLOCAL(Q) MAXDEPTH(11)"},
		"removed":       {define + "MAXDEPTH(10) DEFPRTY(1)", alter + "MAXDEPTH(999)", define, "QLOCAL(Q) MAXDEPTH(999)"},
		"a later ALTER": {define + "\n" + alter + "MAXDEPTH(10)", alter + "MAXDEPTH(999)", define + "DESCR('x')\n" + alter + "MAXDEPTH(10)", "QLOCAL(Q) DESCR(x) MAXDEPTH(999)"},
		"taken back":    {define, alter + "DEFPRTY(1)", define + "MAXDEPTH(1)\n" + define + "DESCR('x')", "QLOCAL(Q) DESCR(x) DEFPRTY(1)"},
		"made afresh":   {define + "\n" + alter + "MAXDEPTH(10)", alter + "MAXDEPTH(999)", "DELETE QL(Q)\n" + define + "\n" + alter + "MAXDEPTH(10)", "QLOCAL(Q) MAXDEPTH(10)"},
		"ALTER QMGR":    {"ALTER QMGR DEADQ(A)", "ALTER QMGR DEADQ(B)", "ALTER QMGR DEADQ(A) DESCR('x')", "QMGR(QM) DESCR(x) DEADQ(B)"},
		"a channel":     {channel + "BATCHSZ(2)", "ALTER CHANNEL(S) BATCHSZ(7)", channel + "BATCHSZ(2)\nALTER CHANNEL(S) BATCHSZ(2)\n" + channel + " BATCHSZ(02)", senderState + " BATCHSZ(7)"},
		"another LIKE": {sources + define + "LIKE(A)", alter + "MAXDEPTH(999)", sources + define + "LIKE(B)",
			"QLOCAL(A) DEFPRTY(1) MAXDEPTH(1)\nQLOCAL(B) DEFPRTY(2) MAXDEPTH(2)\nQLOCAL(Q) DEFPRTY(2) MAXDEPTH(999)"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, fakefs.New())
			n.start("", c.before)
			n.operator(c.operator)
			n.start("", c.after)
			n.has(c.want)
			if failures := n.applied.failures; failures != nil {
				t.Error(failures)
			}
		})
	}
}

func TestAnAlterationOutlastsAFailedEditAndShowsAsDrift(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start("", "DEFINE QL(Q) MAXDEPTH(10)")
	n.drifts()
	n.operator("ALTER QL(Q) MAXDEPTH(999)")
	n.start("", "DEFINE QL(Q) MAXDEPTH(10) DESCR('x')")
	n.start("", "DEFINE QL(Q) MAXDEPTH(10) DESCR('x') REPLACE")
	n.has("QLOCAL(Q) DESCR(x) MAXDEPTH(999)")
	n.drifts("QLOCAL(Q) has MAXDEPTH(999); the script says MAXDEPTH(10)")
}
