package msgfile

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"unicode/utf8"
)

// Writer writes a file. It makes no copy of a body.
type Writer struct {
	to     *bufio.Writer
	count  int
	checks checksum
}

// NewWriter writes the header at once, and sets its Version.
func NewWriter(to io.Writer, header Header) (*Writer, error) {
	w := &Writer{to: bufio.NewWriterSize(to, 64<<10)}
	w.checks.add(header.ID)
	header.Version = Version
	return w, w.flushLine(header)
}

// Write adds a record, and sets its Number.
func (w *Writer) Write(record Record) error {
	if w.count == MaxNumber {
		return fmt.Errorf("a file holds at most %d messages: give a count, or a selector", MaxNumber)
	}
	w.count++
	record.Number = w.count
	check, err := writeChecked(w.to, record)
	if err != nil {
		return err
	}
	w.checks.add(check)
	_, err = w.to.WriteString(checkField + check + "\"}\n")
	return err
}

// End completes the file, and notes how many messages the save could not see.
func (w *Writer) End(held, uncommitted int) error {
	return w.flushLine(lastLine{End: &End{Messages: w.count, Held: held, Uncommitted: uncommitted, Check: w.checks.String()}})
}

// Fail ends a file that cannot be completed, so that its reader can tell why.
func (w *Writer) Fail(cause error) error { return w.flushLine(lastLine{Failed: cause.Error()}) }

func (w *Writer) flushLine(value any) error {
	line, err := marshal(value)
	if err == nil {
		_, err = w.to.Write(append(line, '\n'))
	}
	return cmp.Or(err, w.to.Flush())
}

// writeChecked writes the part of a record's line that its check covers, and returns the check.
func writeChecked(to io.Writer, record Record) (string, error) {
	j := recordToJSON(record)
	var b body
	j.headJSON, b = splitContent(record.Message.Content)
	fields, err := marshal(&j)
	if err != nil {
		return "", err
	}
	var check checksum
	to = io.MultiWriter(to, &check)
	if _, err := to.Write(append(fields[:len(fields)-len("}")], `,"`+b.field+`":"`...)); err != nil {
		return "", err
	}
	if err := writeBody(to, b); err != nil {
		return "", err
	}
	_, err = to.Write([]byte(`"`))
	return check.String(), err
}

// writeBody writes the inside of a JSON string, in pieces.
func writeBody(to io.Writer, b body) error {
	const piece = 3 << 14 // A multiple of three needs no padding in base64.
	var encoded []byte
	for rest := b.bytes; len(rest) > 0; {
		n := min(len(rest), piece)
		switch {
		case b.field != textField:
			encoded = base64.StdEncoding.AppendEncode(encoded[:0], rest[:n])
		case isPlain(rest[:n]):
			encoded = rest[:n]
		default:
			for n < len(rest) && !utf8.RuneStart(rest[n]) {
				n++
			}
			quoted, _ := marshal(string(rest[:n])) // Every string can be encoded.
			encoded = quoted[1 : len(quoted)-1]
		}
		if _, err := to.Write(encoded); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}
