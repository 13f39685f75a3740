package amqp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	// everyQMgr, at the end of a browser's address, asks for all instances of a cluster queue.
	everyQMgr = "@*"
	// missedHosts is the link property that names the hosts that a browser of a cluster queue leaves out.
	missedHosts = "ferry-missed-hosts"
)

// browser returns copies of a queue's next messages, which hold nothing.
type browser func(context.Context, queue.Want) ([]qmgr.Delivery, error)

func (l *link) openBrowser(name string, filter qmgr.InputOptions, allInstances bool, answer *amqpcodec.Attach) (browser, error) {
	if l.conn.session.BrowsesCluster(name, allInstances) {
		return l.openClusterBrowser(name, filter, answer)
	}
	opened, err := l.conn.session.OpenBrowser(name, 0, filter.Match, filter.Selector)
	if err != nil {
		return nil, err
	}
	l.opened = opened.Handle
	return func(ctx context.Context, want queue.Want) ([]qmgr.Delivery, error) {
		found, err := opened.Next(ctx, want)
		copies := make([]qmgr.Delivery, len(found))
		for i := range found {
			copies[i].Message = found[i].Message
		}
		return copies, err
	}, nil
}

// openClusterBrowser names in the answer the hosts that cannot be browsed. The loss of another host ends the link, since that
// is the only way left to say that the browse is incomplete.
func (l *link) openClusterBrowser(name string, filter qmgr.InputOptions, answer *amqpcodec.Attach) (browser, error) {
	opened, err := l.conn.session.OpenClusterBrowser(name, through.Cursor{}, filter)
	if err != nil {
		return nil, err
	}
	if err := opened.Probe(); err != nil {
		opened.Close()
		return nil, err
	}
	l.opened = opened.Handle
	var names []string
	for _, missed := range opened.Missed() {
		names = append(names, missed.QMgr)
	}
	if len(names) > 0 {
		answer.Properties = symbolMap(symbolPair{missedHosts, amqpcodec.AppendString(nil, strings.Join(names, ","))})
	}
	return func(ctx context.Context, want queue.Want) ([]qmgr.Delivery, error) {
		found, err := opened.Next(ctx, want)
		for _, missed := range opened.Missed() {
			if len(found) == 0 && !slices.Contains(names, missed.QMgr) {
				return nil, fmt.Errorf("the browse of %s is incomplete: %w", name, missed.Err)
			}
		}
		copies := make([]qmgr.Delivery, len(found))
		for i := range found {
			copies[i].Message = found[i].Message
		}
		return copies, err
	}, nil
}
