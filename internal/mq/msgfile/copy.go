package msgfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Copy passes on a file as a Writer has written it, and fails unless that is complete. It holds no whole record in memory.
// progress is called after each record.
func Copy(to io.Writer, from io.Reader, progress func(header Header, records int)) (header Header, end End, err error) {
	lines := bufio.NewReaderSize(io.TeeReader(from, to), maxShortLine)
	line, err := lines.ReadSlice('\n')
	if err == nil && (json.Unmarshal(line, &header) != nil || header.Version < 1) {
		err = errors.New("it does not begin as a file of messages")
	}
	for records := 0; err == nil; records++ {
		progress(header, records)
		if line, err = lines.ReadSlice('\n'); err == nil && !bytes.HasPrefix(line, []byte(`{"n":`)) {
			end, err = endOf(line, records)
			return header, end, err
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return header, end, err
}

func endOf(line []byte, records int) (End, error) {
	var last lastLine
	switch err := json.Unmarshal(line, &last); {
	case err == nil && last.Failed != "":
		return End{}, errors.New(last.Failed)
	case err != nil || last.End == nil || last.End.Messages != records:
		return End{}, fmt.Errorf("the line after message %d is not the end record that it should be", records)
	}
	return *last.End, nil
}
