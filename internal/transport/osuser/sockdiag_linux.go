package osuser

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// These are the structures of sock_diag(7). Ports and addresses are big-endian, and the rest in the machine's order.
type (
	diagID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	diagRequest struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              diagID
	}
	diagReply struct {
		Family, State, _, _ uint8
		ID                  diagID
		_                   [3]uint32
		UID, Inode          uint32
	}
)

// askKernel looks up the one TCP socket that has these ends, at a cost that does not grow with the number of sockets.
func askKernel(local, remote netip.AddrPort) (socket, error) {
	const (
		loopback = 1 // With this interface's index, the kernel also finds a socket that is bound to the interface.
		anything = ^uint32(0)
	)
	request := diagRequest{
		Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anything,
		ID: diagID{Interface: loopback, Cookie: [2]uint32{anything, anything}},
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], remote.Port())
	copy(request.ID.Local[:], local.Addr().AsSlice())
	copy(request.ID.Remote[:], remote.Addr().AsSlice())

	switch reply, err := exchange(request); {
	case errors.Is(err, unix.ENOENT):
		return socket{}, errElsewhere
	case err != nil:
		return socket{}, fmt.Errorf("the kernel does not describe its sockets: %w", err)
	case reply.ID.RemotePort != request.ID.RemotePort: // Lacking the connection, the kernel offers a listener on that port.
		return socket{}, errElsewhere
	default:
		return socket{state: reply.State, uid: reply.UID, held: reply.Inode != 0}, nil
	}
}

func exchange(request diagRequest) (reply diagReply, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, err
	}
	defer unix.Close(fd)
	buffer, err := binary.Append(make([]byte, 0, 1024), binary.NativeEndian, request)
	if err != nil {
		return reply, err
	}
	if err := unix.Sendto(fd, buffer, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return reply, err
	}
	// The kernel has answered by the time that the send returns.
	buffer = buffer[:cap(buffer)]
	n, from, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return reply, err
	}
	messages, err := syscall.ParseNetlinkMessage(buffer[:n])
	if sender, ok := from.(*unix.SockaddrNetlink); !ok || sender.Pid != 0 || err != nil || len(messages) != 1 {
		return reply, unix.EBADMSG
	}
	if messages[0].Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		var code int32
		_, err = binary.Decode(messages[0].Data, binary.NativeEndian, &code)
		return reply, errors.Join(err, unix.Errno(-code))
	}
	_, err = binary.Decode(messages[0].Data, binary.NativeEndian, &reply)
	return reply, err
}
