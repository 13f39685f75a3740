package broker

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// runRecord is in the journal from a start until a clean end. The log's seal cannot tell: idleness seals it too.
type runRecord struct {
	Started time.Time `json:"started"`
}

// noteRun logs how the last run ended and what it left, and records this one.
func (t *tenure) noteRun() error {
	const key = "current"
	runs := table.Open[runRecord](t.qm.Tables(), table.Runs)
	last, unclean, err := runs.Get(key)
	if err != nil {
		return err
	}
	if messages, queues := t.holdings(); unclean && t.replica != nil {
		t.config.Logger.Warn("taking over: the last active instance did not end cleanly", "messages", messages, "queues", queues)
	} else if unclean {
		t.config.Logger.Warn("recovered from the journal: the last run did not end cleanly",
			"last_start", last.Started.Format(time.RFC3339), "messages", messages, "queues", queues)
	} else if messages > 0 {
		t.config.Logger.Info("messages are waiting from the last run", "messages", messages, "queues", queues)
	}
	t.closers = append(t.closers, func() error {
		select {
		case <-t.qm.Failed():
			return nil // Closing the queue manager gives the cause.
		default:
			return runs.Erase(key)
		}
	})
	return runs.Save(key, runRecord{Started: t.qm.Started()})
}

// holdings counts the messages, and the queues that have any.
func (t *tenure) holdings() (messages, queues int) {
	for _, def := range t.qm.Definitions(object.Queues) {
		if status, _ := t.qm.QueueStatus(def.Name()); status.Depth > 0 {
			messages, queues = messages+status.Depth, queues+1
		}
	}
	return messages, queues
}
