//go:build !windows

package portmux

import "syscall"

const errAddressInUse = syscall.EADDRINUSE
