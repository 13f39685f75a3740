package launch

import "golang.org/x/sys/unix"

// hideOwnEnvironment closes this process's environment and memory in /proc to programs of the same user. That also stops
// core dumps, and the debuggers of users other than root, so it is done only when there is a secret to hide.
func hideOwnEnvironment() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // A sandbox that refuses the call is no reason to start no program.
}
