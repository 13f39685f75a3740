package broker

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// runRecord is in the journal from a start until a clean end. The journal's own end marker cannot tell a clean end,
// since an idle journal writes one too.
type runRecord struct {
	Started time.Time `json:"started"`
}

// recordRun logs how the last run ended and what it left, and records this one until endRun is called.
func recordRun(qm *qmgr.Manager, replicated bool, logger hclog.Logger) (endRun func() error, unclean bool, err error) {
	const key = "current"
	runs := table.Open[runRecord](qm.Tables(), table.Runs)
	last, unclean, err := runs.Get(key)
	if err != nil {
		return nil, false, err
	}
	switch messages, queues := countMessages(qm); {
	case unclean && replicated:
		logger.Warn("taking over: the last active instance did not end cleanly", "messages", messages, "queues", queues)
	case unclean:
		logger.Warn("recovered from the journal: the last run did not end cleanly",
			"last_start", last.Started.Format(time.RFC3339), "messages", messages, "queues", queues)
	case messages > 0:
		logger.Info("messages are waiting from the last run", "messages", messages, "queues", queues)
	}
	endRun = func() error {
		if qm.Err() != nil {
			return nil // Closing the queue manager gives the cause.
		}
		return runs.Erase(key)
	}
	return endRun, unclean, runs.Save(key, runRecord{Started: qm.Started()})
}

func countMessages(qm *qmgr.Manager) (messages, queues int) {
	for _, def := range qm.Catalog.Definitions(object.Queues) {
		if status, _ := qm.QueueStatus(def.Name()); status.Depth > 0 {
			messages += status.Depth
			queues++
		}
	}
	return messages, queues
}
