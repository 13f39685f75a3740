// Package testport reserves ports for servers that a test starts, stops and starts again.
//
// The kernel chooses each port. On Linux the reservation lasts while the server is down: see reserve_linux.go. Other
// systems have no way to share a port with a server that does not expect it, so reserve_other.go only finds a free one.
package testport

import "errors"

// errPortTaken says that the port that the kernel offered is of no use, and that another may be.
var errPortTaken = errors.New("every port that the kernel offered is taken")

// Reserve returns a port that is free on 127.0.0.1 for TCP and UDP. It is not returned again until release is called.
func Reserve() (port int, release func(), err error) {
	for range 100 {
		port, release, err = reserve()
		if !errors.Is(err, errPortTaken) {
			break
		}
	}
	return port, release, err
}
