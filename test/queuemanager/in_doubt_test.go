//go:build unix

package queuemanager

import "testing"

func TestResolveSendsAgainWhatALostPartnerLeftInDoubt(t *testing.T) {
	a, b := startPair(t, senderC+startC, receiverC)
	a.SendUnanswered("C", b, "FAR", "", "doubtful")
	b.Kill()
	b.Dir += ".new"
	b.Start().MQSC("DEF QL(Q)\n" + receiverC)
	a.AwaitMQSC(statusC, "STATUS(RUNNING)", "INDOUBT(YES)")
	a.MQSC("RESOLVE CHL(C) ACTION(BACKOUT)")
	b.AwaitDepth("Q", 1)
	a.AwaitMQSC(statusC, "INDOUBT(NO)")
}
