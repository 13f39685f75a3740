package transfer

import (
	"context"
	"crypto/rand"
	"io"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/msgfile"
)

// Save is a request to write the messages of a queue to a file.
type Save struct {
	Queue string
	Selection
	Caller
}

// Save changes nothing on the queue. If it fails once it has begun to write, the file ends with the cause.
func (s *Service) Save(ctx context.Context, request Save, to io.Writer) error {
	local, err := s.localQueue(ctx, request.Queue)
	if err != nil {
		return err
	}
	from, err := s.openSource(local, request.Selection, queue.PassOptions{Reserve: request.reserve})
	if err != nil {
		return err
	}
	status := local.Queue.Status()
	file, err := msgfile.NewWriter(to, msgfile.Header{
		ID: rand.Text(), Queue: request.Queue, QMgr: s.qm.Name(), SavedAt: time.Now().UTC().Truncate(time.Millisecond), Depth: status.Depth,
	})
	if err != nil {
		return err
	}
	if err := s.writeRecords(ctx, request, from, file); err != nil {
		_ = file.Fail(err) // The file has no end record either way.
		return err
	}
	return file.End(from.Held, status.UncommittedPuts)
}

func (s *Service) writeRecords(ctx context.Context, request Save, from source, file *msgfile.Writer) error {
	for saved := 0; request.Count == 0 || saved < request.Count; {
		found, more, err := from.visit(ctx)
		if err != nil || !more {
			return err
		}
		if found.Message == nil {
			continue
		}
		if err := request.admit(found.Message); err != nil {
			return err
		}
		if err := file.Write(msgfile.Record{StoredID: s.qm.StoredID(found).String(), Message: found.Message}); err != nil {
			return err
		}
		from.queue.NoteSaved(found, request.By)
		saved++
	}
	return nil
}
