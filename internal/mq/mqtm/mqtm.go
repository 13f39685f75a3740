// Package mqtm encodes the two forms of a trigger: IBM MQ's MQTM, which is the trigger message, and MQTMC2, the text
// that the started program receives.
package mqtm

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// These identify a trigger message.
const (
	Format   = "MQTRIG"
	Encoding = 546 // Its integers are little-endian.
	// TentativeProperty is set on a trigger message that is not needed while the program of an earlier one is still
	// running.
	TentativeProperty = "ferry_tentative"
)

const (
	size       = 684
	headerSize = 8
	typeOffset = 168
	nameSize   = 48
)

// Trigger names a queue, and the program to start for it.
type Trigger struct {
	Queue           string
	Process         string
	Data            string
	ApplicationType int32
	ApplicationID   string
	EnvironmentData string
	UserData        string
}

type field struct {
	name         string
	text         *string
	offset, size int
}

// fields gives the offset and size of each text, which are the same in both forms.
func (t *Trigger) fields() []field {
	return []field{
		{"the queue's name", &t.Queue, headerSize, nameSize},
		{"PROCESS", &t.Process, 56, nameSize},
		{"TRIGDATA", &t.Data, 104, 64},
		{"APPLICID", &t.ApplicationID, 172, 256},
		{"ENVRDATA", &t.EnvironmentData, 428, 128},
		{"USERDATA", &t.UserData, 556, 128},
	}
}

func (t Trigger) layOut(header string) []byte {
	data := []byte(header + strings.Repeat(" ", size-headerSize))
	for _, f := range t.fields() {
		copy(data[f.offset:f.offset+f.size], *f.text)
	}
	return data
}

// Encode returns the MQTM. It refuses a text that is too long, because a truncated one could name another program.
func (t Trigger) Encode() ([]byte, error) {
	for _, f := range t.fields() {
		if len(*f.text) > f.size {
			return nil, fmt.Errorf("%s has %d bytes, and a trigger message holds %d: shorten it", f.name, len(*f.text), f.size)
		}
	}
	data := t.layOut("TM  \x01\x00\x00\x00")
	binary.LittleEndian.PutUint32(data[typeOffset:], uint32(t.ApplicationType))
	return data, nil
}

// Text returns the MQTMC2.
func (t Trigger) Text(qmgr string) string {
	return fmt.Sprintf("%s%-*s", t.layOut("TMC    2"), nameSize, qmgr)
}

// Decode reads an MQTM of either byte order.
func Decode(data []byte) (Trigger, error) {
	var t Trigger
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) != size || string(data[:4]) != "TM  " || order.Uint32(data[4:]) != 1 {
			continue
		}
		t.ApplicationType = int32(order.Uint32(data[typeOffset:]))
		for _, f := range t.fields() {
			text, _, _ := strings.Cut(string(data[f.offset:f.offset+f.size]), "\x00")
			*f.text = strings.TrimRight(text, " ")
		}
		return t, nil
	}
	return t, fmt.Errorf("these %d bytes are not a trigger message (MQTM)", len(data))
}
