package admin

import (
	"fmt"
	"net/netip"
	"runtime"
	"time"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// Node describes the process in which the queue manager runs.
type Node struct {
	Version    string // Such as v1.2.3.
	Replicated bool
	Started    time.Time
	Ports      []Port
}

// Port is one that the node's configuration opens, with no LISTENER object.
type Port struct {
	Name, Description string
	Address           netip.AddrPort
}

// commandLevel is the release of IBM MQ whose commands and attributes Ferry's MQSC follows.
const commandLevel = 940

// productFields say what the queue manager is, and which of IBM MQ's capabilities it has.
func (n Node) productFields() []mqsc.Field {
	return []mqsc.Field{
		text("VERSION", versionCode(n.Version)), extension(text("PRODUCT", "Ferry "+n.Version)), number("CMDLEVEL", commandLevel),
		either("PLATFORM", runtime.GOOS == "windows", "WINDOWSNT", "UNIX"), text("COMMANDQ", ""),
		yesNo("DISTL", false), yesNo("AMQPCAP", true), yesNo("XRCAP", false), word("ADVCAP", "DISABLED"), word("SPLCAP", "DISABLED"),
	}
}

// versionCode writes Ferry's own version in IBM MQ's form, VVRRMMFF. A build without a version has zeros.
func versionCode(version string) string {
	var major, minor, patch uint
	_, _ = fmt.Sscanf(version, "v%d.%d.%d", &major, &minor, &patch)
	return fmt.Sprintf("%02d%02d%02d00", min(major, 99), min(minor, 99), min(patch, 99))
}
