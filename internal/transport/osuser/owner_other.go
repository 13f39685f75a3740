//go:build !linux

package osuser

import (
	"context"
	"errors"
	"net"
)

// Supported says that this system tells who has the other end of a connection.
const Supported = false

func findOwner(*net.TCPConn) (uint32, error) { return 0, errors.ErrUnsupported }

func awaitOwner(context.Context, *net.TCPConn) (uint32, error) { return 0, errors.ErrUnsupported }
