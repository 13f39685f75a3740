package journal

import (
	"time"

	"golang.org/x/sys/unix"
)

// pause sleeps in the kernel, because the runtime's timers round a short wait up to a millisecond.
func pause(d time.Duration) {
	length := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&length, nil) // A signal only shortens it.
}
