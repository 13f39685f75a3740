package osuser

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// searchProc is askKernel for kernels and sandboxes without socket diagnostics. It reads the list of all TCP sockets.
func searchProc(local, remote netip.AddrPort) (socket, error) {
	// The kernel writes the list a page at a time, and can skip a socket if others come and go meanwhile.
	for range 3 {
		if local.Addr().Is4() {
			if found, err := searchFile("/proc/net/tcp", local, remote); !errors.Is(err, errElsewhere) {
				return found, err
			}
		}
		// A kernel without IPv6 has no such file.
		found, err := searchFile("/proc/net/tcp6", in16(local), in16(remote))
		if !errors.Is(err, errElsewhere) && !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
	}
	return socket{}, errElsewhere
}

func in16(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
}

func searchFile(path string, local, remote netip.AddrPort) (socket, error) {
	file, err := os.Open(path)
	if err != nil {
		return socket{}, err
	}
	defer file.Close()
	return searchList(file, local, remote)
}

// searchList reads lines of the form:
//
//	number: local remote state queues timer retransmissions uid probes inode ...
func searchList(list io.Reader, local, remote netip.AddrPort) (socket, error) {
	ends := ": " + procForm(local) + " " + procForm(remote) + " "
	lines := bufio.NewScanner(list)
	for lines.Scan() {
		_, rest, found := strings.Cut(lines.Text(), ends)
		fields := strings.Fields(rest)
		if !found || len(fields) < 7 {
			continue
		}
		state, stateErr := strconv.ParseUint(fields[0], 16, 8)
		uid, uidErr := strconv.ParseUint(fields[4], 10, 32)
		inode, inodeErr := strconv.ParseUint(fields[6], 10, 64)
		return socket{state: uint8(state), uid: uint32(uid), held: inode != 0}, errors.Join(stateErr, uidErr, inodeErr)
	}
	if err := lines.Err(); err != nil {
		return socket{}, err
	}
	return socket{}, errElsewhere
}

// procForm writes an address as the list does: each four bytes as a number in the machine's order.
func procForm(a netip.AddrPort) string {
	var text []byte
	for word := range slices.Chunk(a.Addr().AsSlice(), 4) {
		text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}
