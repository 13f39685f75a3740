//go:build unix

package ferrytest

import (
	"fmt"
	"syscall"

	"github.com/ferrymq/ferry/test/testwait"
)

// Pause freezes the node, as a virtual machine's host may do, until resume is called. It returns once every thread has
// stopped. On a busy machine, threads can run on for a while after the signal has been sent.
func (n *Node) Pause() (resume func()) {
	n.tb.Helper()
	process := n.process
	Must(n.tb, process.Signal(syscall.SIGSTOP))
	testwait.Until(n.tb, func() error {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(process.Pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		if err == nil && pid == 0 {
			return fmt.Errorf("%s has not stopped", n.Name)
		}
		return err
	})
	return func() { _ = process.Signal(syscall.SIGCONT) } // It may have been killed.
}
