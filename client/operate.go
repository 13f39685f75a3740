package client

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/ferrymq/ferry/internal/storage/backup"
)

// Backup writes a consistent copy of the running queue manager, and fails unless the copy is complete. Config.Timeout does
// not limit it. progress, which may be nil, is called with the bytes of the journal received so far.
func (c *Client) Backup(ctx context.Context, to io.Writer, progress func(done, total int64)) error {
	return c.endpoints.each(func(base string) error { return c.backupFrom(ctx, base, to, progress) })
}

func (c *Client) backupFrom(ctx context.Context, base string, to io.Writer, progress func(done, total int64)) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/v1/backup", nil)
	if err != nil {
		return err
	}
	c.setHeaders(req)
	response, err := c.config.HTTPClient.Do(req)
	if err != nil {
		return new(connectionWatch).failure(base, request{method: http.MethodGet}, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		answer, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		return refusal(base, response, answer)
	}
	count := &progressWriter{report: progress}
	count.total, _ = strconv.ParseInt(response.Header.Get("Ferry-Size"), 10, 64)
	return backup.Read(io.TeeReader(response.Body, to), func(_ string, content io.Reader) error {
		_, err := io.Copy(count, content)
		return err
	})
}

type progressWriter struct {
	done, total int64
	report      func(done, total int64)
}

func (w *progressWriter) Write(p []byte) (int, error) {
	w.done += int64(len(p))
	if w.report != nil {
		w.report(w.done, w.total)
	}
	return len(p), nil
}
