package main

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestABlockedLogHoldsUpOneLineAndThenDropsWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		log, line, began := &logWriter{out: to}, strings.Repeat("x", maxLogBacklog/4-1)+"\n", time.Now()
		for range 8 {
			_, _ = io.WriteString(log, line)
		}
		if took := time.Since(began); took != logWriteTimeout {
			t.Errorf("the writes took %v", took)
		}
		go func() {
			log.flush(time.Hour)
			_, _ = io.WriteString(log, "later\n")
			to.Close()
		}()
		all, _ := io.ReadAll(from)
		rest, found := bytes.CutPrefix(all, []byte(strings.Repeat(line, 5)))
		if !found || !bytes.Contains(rest, []byte(" 3 lines were dropped")) || !bytes.HasSuffix(rest, []byte("\nlater\n")) {
			t.Errorf("the log has %d bytes, and ends %q", len(all), all[max(len(all)-100, 0):])
		}
	})
}

func TestAMessageCannotForgeAnEntryOfTheLog(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	log := &logWriter{out: &out}
	hclog.New(&hclog.LoggerOptions{Output: log, DisableTime: true}).Warn("QM2 says x\n[INFO]  forged\x1b[2J", "lines", "one\ntwo")
	log.flush(time.Hour)
	if want := "[WARN]  QM2 says x\n  | [INFO]  forged\\x1b[2J:\n  lines=\n  | one\n  | two\n"; !strings.HasPrefix(out.String(), want) {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
