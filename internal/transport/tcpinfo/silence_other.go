//go:build !linux

package tcpinfo

import (
	"net"
	"time"
)

func silenceOf(net.Conn) (silence time.Duration, known bool) { return 0, false }
