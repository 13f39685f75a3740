package diagnose

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
)

func TestLostMembersComeFirstAndTheRestByUrgency(t *testing.T) {
	finding := func(qmgr, kind, subject, text string) client.Finding {
		return client.Finding{QMgrs: []string{qmgr}, Kind: kind, Subject: subject, Text: text}
	}
	var got []string
	for _, f := range byUrgency(mergeRepeated([]client.Finding{
		finding("QM3", "dead_letters", "DLQ", "dead letters"),
		finding("QM3", "channel", "C.QM5", "retrying"),
		finding("QM1", "member", "QM1", "suspended"),
		finding("QM1", "channel", "C.QM5", "retrying"),
		finding("QM2", "disk", "", "disk full"),
		finding("QM2", "novel", "", "of a later release"),
		finding("QM3", "member", "QM5", "lost"),
	})) {
		got = append(got, strings.Join(f.QMgrs, "+")+" "+f.Text)
	}
	want := []string{"QM3 lost", "QM2 of a later release", "QM2 disk full", "QM1+QM3 retrying", "QM3 dead letters", "QM1 suspended"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
