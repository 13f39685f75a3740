package message

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync/atomic"
)

// ID is a message, correlation or group identifier.
type ID [24]byte

// ParseID reads 48 hexadecimal digits.
func ParseID(text string) (ID, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, fmt.Errorf("%.60q is not an identifier: write 48 hexadecimal digits", text)
	}
	return ID(raw), nil
}

func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IDSource makes identifiers: 16 random bytes and a counter, so that none repeats after a restart or a restore.
type IDSource struct {
	prefix [16]byte
	count  atomic.Uint64
}

func NewIDSource() *IDSource {
	source := new(IDSource)
	_, _ = rand.Read(source.prefix[:]) // Documented never to fail.
	return source
}

func (s *IDSource) Next() ID { return s.Reserve(1) }

// Reserve returns the first of n new identifiers. Plus gives the others.
func (s *IDSource) Reserve(n int) ID {
	var id ID
	copy(id[:], s.prefix[:])
	return id.Plus(s.count.Add(uint64(n)) - uint64(n) + 1)
}

// Plus returns the identifier n places later in the same series.
func (id ID) Plus(n uint64) ID {
	counter := id[len(id)-8:]
	binary.BigEndian.PutUint64(counter, binary.BigEndian.Uint64(counter)+n)
	return id
}
