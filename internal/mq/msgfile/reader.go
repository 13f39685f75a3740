package msgfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Options say how a file is read.
type Options struct {
	// Edited accepts a file in which records were deleted, added or reordered, or were changed and have no check.
	Edited bool
	// Reserve, unless nil, is told how much memory a line may need before that is used. Its error ends the reading.
	Reserve func(bytes int) error
}

// Reader reads a file. Nothing that it returns can be relied on until Next has returned io.EOF.
type Reader struct {
	Header Header

	lines  *lineReader
	edited bool
	seen   []uint64 // A bit for each record's number.
	count  int
	checks checksum
}

// lineJSON is any line after the header.
type lineJSON struct {
	recordJSON
	bodyJSON
	Check string `json:"check"`
	lastLine
}

const maxIDLength = 128

var errNoHeader = errors.New(`this is not the header that ferry save writes, which has "ferry_messages": ` +
	"keep that line first and each record on a line of its own, as jq -c and curl --data-binary do")

// NewReader reads the header. Every error of a Reader but io.EOF is an *Error.
func NewReader(from io.Reader, options Options) (*Reader, error) {
	if options.Reserve == nil {
		options.Reserve = func(int) error { return nil }
	}
	r := &Reader{lines: newLineReader(from, options.Reserve), edited: options.Edited}
	if err := r.readHeader(); err != nil {
		return nil, r.At(err)
	}
	r.checks.add(r.Header.ID)
	return r, nil
}

func (r *Reader) readHeader() error {
	line, err := r.lines.next(maxShortLine)
	switch h := &r.Header; {
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case errors.Is(err, errLineTooLong):
		return errNoHeader
	case err != nil:
		return err
	case json.Unmarshal(line, h) != nil || h.Version < 1:
		return errNoHeader
	case h.Version > Version:
		return fmt.Errorf("the file has format %d, and this Ferry reads format %d: load it with a later Ferry", h.Version, Version)
	case h.ID == "" || len(h.ID) > maxIDLength:
		return fmt.Errorf(`the header needs an "id" of 1 to %d bytes, which no other file has`, maxIDLength)
	}
	return nil
}

// Line returns the number of the line that was read last.
func (r *Reader) Line() int { return r.lines.number }

// At blames the line that was read last.
func (r *Reader) At(cause error) error { return &Error{r.Line(), cause} }

// Next returns the next record, or io.EOF once the whole file has proved sound.
func (r *Reader) Next() (Record, error) {
	line, err := r.lines.next(MaxLine)
	if errors.Is(err, io.EOF) {
		err = errors.New("the file ends without its end record, so it has been cut short: copy it or save it again")
	}
	if err != nil {
		return Record{}, r.At(err)
	}
	var j lineJSON
	asWritten := hasOwnCheck(line)
	if err := decodeLine(line, &j, asWritten); err != nil {
		return Record{}, r.At(err)
	}
	if j.lastLine != (lastLine{}) {
		if err := r.finish(j.lastLine); err != nil {
			return Record{}, r.At(err)
		}
		return Record{}, io.EOF
	}
	record, err := r.toRecord(&j, asWritten)
	if err != nil {
		return Record{}, r.At(err)
	}
	return record, nil
}

func hasOwnCheck(line []byte) bool {
	covered := len(line) - len(checkField+`00000000"}`)
	if covered < 0 {
		return false
	}
	var check checksum
	_, _ = check.Write(line[:covered])
	return string(line[covered:]) == checkField+check.String()+`"}`
}

// decodeLine looks for unknown fields only in a line that has been changed, because that takes a copy of the line.
func decodeLine(line []byte, j *lineJSON, asWritten bool) (err error) {
	if !utf8.Valid(line) {
		return errors.New("the line is not UTF-8: the file is damaged, or has been converted to another encoding")
	}
	if asWritten {
		err = json.Unmarshal(line, j)
	} else {
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(j); err == nil && decoder.InputOffset() < int64(len(line)) {
			err = errors.New("more follows on the same line")
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("the field %q cannot be %.60s", wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], wrong.Value)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the line ends in the middle of a record, so the file has been cut short or the line broken: copy it or save it again")
	} else if err != nil {
		return fmt.Errorf("the line is no record of a message: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func (r *Reader) toRecord(j *lineJSON, asWritten bool) (record Record, err error) {
	record = Record{Number: j.Number, StoredID: j.StoredID}
	if record.Message, err = j.toMessage(); err != nil {
		return record, err
	}
	if record.Message.Content, err = joinContent(&j.headJSON, &j.bodyJSON); err != nil {
		return record, err
	}
	switch {
	case asWritten:
	case j.Check != "":
		// A tool such as jq may have changed only the spacing, the order of the fields or the escapes.
		if again, _ := writeChecked(io.Discard, record); again != j.Check {
			return record, errors.New(`the record does not match its "check", so it is damaged: if you have changed it on purpose, remove that field`)
		}
	case !r.edited:
		return record, errors.New(`the record has no "check": ` + ifEdited)
	}
	r.count++
	r.checks.add(j.Check)
	return record, r.noteNumber(j.Number)
}

const ifEdited = "if you have edited the file on purpose, load it with --edited, or edited=true"

func (r *Reader) noteNumber(n int) error {
	if n < 1 || n > MaxNumber {
		return fmt.Errorf(`a record needs an "n" from 1 to %d`, MaxNumber)
	}
	word, bit := n/64, uint64(1)<<(n%64)
	r.seen = append(r.seen, make([]uint64, max(word+1-len(r.seen), 0))...)
	if r.seen[word]&bit != 0 {
		return fmt.Errorf(`an earlier record has the "n" %d too: remove one, or give it a number of its own`, n)
	}
	r.seen[word] |= bit
	return nil
}

func (r *Reader) finish(last lastLine) error {
	switch {
	case last.End == nil:
		return fmt.Errorf("the file is incomplete, because its save failed: %.500s", last.Failed)
	case r.edited:
	case last.End.Messages != r.count:
		return fmt.Errorf("the end record counts %d messages, and the file has %d: %s", last.End.Messages, r.count, ifEdited)
	case last.End.Check != r.checks.String():
		return errors.New("the header or the records are not those that were saved, or not in their order: " + ifEdited)
	}
	switch _, err := r.lines.next(maxShortLine); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil && !errors.Is(err, errLineTooLong):
		return err
	}
	return errors.New("more follows the end record: load each saved file by itself")
}
