package diagnose

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestWarningsGiveTheFigureAndTheCure(t *testing.T) {
	doubt := func(state channel.State, count int) string {
		return describeInDoubt(channel.Status{Name: "A.B", State: state, Partner: "B", InDoubt: count})
	}
	for _, c := range []struct{ got, want string }{
		{describeDisk(journal.Stats{Room: 1 << 30}), ""},
		{describeDisk(journal.Stats{Room: 3 << 19, LowOnRoom: true}), "will be refused; 1.5 MiB of room is left"},
		{describeDisk(journal.Stats{LowOnRoom: true, Refusing: true}), "are refused (2056); 0.0 MiB"},
		{doubt(channel.Retrying, 50), "channel A.B has 50 messages in doubt with B, which their next handshake settles"},
		{doubt(channel.Running, 1), "1 message in doubt with an earlier partner"},
		{doubt(channel.Stopped, 1), "RESOLVE CHANNEL('A.B') with ACTION(BACKOUT)"},
	} {
		if !strings.Contains(c.got, c.want) || c.want == "" && c.got != "" {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
