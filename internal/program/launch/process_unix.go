//go:build unix

package launch

import (
	"os"
	"os/exec"
	"syscall"
)

// prepare gives the program a process group, so that a signal reaches its children too.
func prepare(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	return nil
}

func terminate(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGTERM) }

func kill(process *os.Process) {
	_ = syscall.Kill(-process.Pid, syscall.SIGKILL)
	_ = process.Kill() // It may have left its group.
}
