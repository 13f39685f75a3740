package portmux

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

const (
	magic       = "FERRY"
	frameFormat = 1
	localFormat = 2 // Of a datagram that localKeys has sealed.
	headerSize  = len(magic) + 3
	maxFrame    = 4096
	maxCluster  = 255
)

type Protocol string

const (
	Channel Protocol = "channel" // messages; its cluster is always ""
	Relay   Protocol = "relay"   // HTTP requests of administration; its cluster is always ""
	Raft    Protocol = "raft"    // between full repositories
	Lookup  Protocol = "lookup"  // requests to a repository
	Gossip  Protocol = "gossip"  // memberlist's streams
	Notice  Protocol = "notice"  // changes pushed straight to a member
	Peer    Protocol = "peer"    // calls from one member to another, such as a demand for messages
	Watch   Protocol = "watch"   // a partial repository's look-ups, and the changes to what it has looked up
	// DatagramKey asks a port for the key with which to seal datagrams to it. Its cluster is always "".
	DatagramKey Protocol = "datagram-key"
	// Between the instances of a replicated queue manager. Their cluster is always "".
	Replication Protocol = "replication" // Raft
	Instance    Protocol = "instance"    // reports, and copies of the journal
)

type Preamble struct {
	Protocol Protocol `json:"protocol"`
	// MinVersion and MaxVersion bound the versions of Protocol that the caller speaks. Zero means 1.
	MinVersion int    `json:"min"`
	MaxVersion int    `json:"max"`
	Cluster    string `json:"cluster,omitempty"`
	// Group and Voter name the Raft group and the voter that the caller means to reach.
	Group string `json:"group,omitempty"`
	Voter string `json:"voter,omitempty"`
	// From is set by Dial, from the cluster's Gate.
	From Caller `json:"from,omitzero"`
}

type Cause string

const (
	WrongCluster Cause = "cluster"  // the far end is not in the cluster
	NotServed    Cause = "protocol" // it does not serve the protocol, or not yet
	WrongVersion Cause = "version"  // no version is common to both
	NotAdmitted  Cause = "admit"    // the service's Admit refused it
	OtherOSUser  Cause = "os-user"  // it does not serve the caller's OS user
)

// RefusedError is what Dial returns when a Ferry queue manager refuses the stream.
type RefusedError struct {
	Address string
	Cause   Cause
	// Detail continues a sentence whose subject is the far end.
	Detail string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the queue manager at %s %s", e.Address, e.Detail)
}

// reply is the answer to a preamble: a version, or the cause of a refusal.
type reply struct {
	Version int    `json:"version,omitempty"`
	Cause   Cause  `json:"cause,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// otherProtocolError holds the first bytes of a stream that did not start with the magic.
type otherProtocolError struct{ first []byte }

func (e *otherProtocolError) Error() string { return fmt.Sprintf("the stream starts with %q", e.first) }

func writeFrame[T Preamble | reply](w io.Writer, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	// A web server waits for the end of a line before it answers. The newline gets that answer, which shows the caller
	// that it has the wrong port.
	body = append(body, '\n')
	if len(body) > maxFrame {
		return fmt.Errorf("a preamble of %d bytes is over the limit of %d", len(body), maxFrame)
	}
	frame := binary.BigEndian.AppendUint16(append([]byte(magic), frameFormat), uint16(len(body)))
	_, err = w.Write(append(frame, body...))
	return err
}

// readFrame reads one frame and not a byte more.
func readFrame[T Preamble | reply](r io.Reader) (T, error) {
	var value T
	header := make([]byte, headerSize)
	n, err := io.ReadFull(r, header)
	if !strings.HasPrefix(magic, string(header[:min(n, len(magic))])) {
		return value, &otherProtocolError{header[:n]}
	}
	if err != nil {
		return value, err
	}
	if format := header[len(magic)]; format != frameFormat {
		return value, fmt.Errorf("the preamble has format %d and this Ferry knows %d; upgrade the older side", format, frameFormat)
	}
	size := binary.BigEndian.Uint16(header[len(magic)+1:])
	if size > maxFrame {
		return value, fmt.Errorf("a preamble of %d bytes is over the limit of %d", size, maxFrame)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("malformed preamble: %w", err)
	}
	return value, nil
}

// versions applies the defaults of a version range.
func versions(lowest, highest int) (int, int) {
	lowest = max(lowest, 1)
	return lowest, max(highest, lowest)
}
