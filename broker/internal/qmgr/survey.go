package qmgr

import "github.com/ferrymq/ferry/broker/internal/qmgr/queue"

// Survey starts a survey of the handle's queue, which has to be closed as well.
func (in *Input) Survey() *queue.Survey { return in.queue.NewScanner() }
