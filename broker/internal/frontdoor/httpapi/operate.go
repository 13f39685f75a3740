package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/internal/storage/backup"
)

func (s *Server) reload(x *exchange) error {
	outcome, err := s.config.Reload()
	if err != nil {
		return err
	}
	outcome.NeedsRestart, outcome.Warnings = orEmpty(outcome.NeedsRestart), orEmpty(outcome.Warnings)
	return x.reply(http.StatusOK, outcome)
}

func (s *Server) backUp(x *exchange) error {
	snapshot, err := s.config.QMgr.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	x.w.Header().Set("Content-Type", "application/gzip")
	x.w.Header().Set("Ferry-Size", strconv.FormatInt(snapshot.Size(), 10))
	if err := backup.Write(pacedWriter{x}, snapshot.Files); err != nil {
		s.config.Logger.Warn("a backup has not been finished", "error", err)
		panic(http.ErrAbortHandler) // A part must not pass for the whole.
	}
	return nil
}

// pacedWriter bounds the time of each write, and not of all together.
type pacedWriter struct{ x *exchange }

func (p pacedWriter) Write(data []byte) (int, error) {
	if err := p.x.ctx.Err(); err != nil {
		return 0, err
	}
	_ = http.NewResponseController(p.x.w).SetWriteDeadline(time.Now().Add(transferTime))
	return p.x.w.Write(data)
}
