package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const (
	dialTimeout = 10 * time.Second
	// briefDial limits the first try of each of several addresses, so that a silent one does not hold up the others.
	briefDial = time.Second
	// redialInterval is how often an address that has not answered is dialled again, while the earlier dials go on. TCP
	// doubles its waits, and so would be slow to find that a partition has healed.
	redialInterval = 2 * time.Second
)

// dialer makes the outgoing connections of senders, requesters and pings.
type dialer struct {
	mux  Mux
	auth *auth.Authority
}

// dial tries each address of a channel's CONNAME, and returns the first connection on which greet succeeds.
func (d dialer) dial(ctx context.Context, def object.Definition, greet func(*frameConn) error) (*frameConn, error) {
	addresses, err := object.ParseConnName(object.ConnName.Of(def))
	if err != nil || len(addresses) == 0 {
		return nil, errors.Join(err, errors.New("it has no address to call: give it a CONNAME"))
	}
	if len(addresses) > 1 {
		// If a standby has refused, the next retry finds the active instance sooner than waiting for the slow addresses would.
		conn, err := d.dialInOrder(ctx, def, addresses, greet)
		if err == nil || errors.As(err, new(*portmux.RefusedError)) || !errors.Is(err, errSlow) {
			return conn, err
		}
	}
	return d.dialTogether(ctx, def, addresses, greet)
}

var errSlow = errors.New("no answer has come")

func addFailure(failures error, address string, err error) error {
	return joinOnOneLine(failures, fmt.Errorf("CONNAME %s: %w", object.FormatConnName(address), err))
}

func joinOnOneLine(failures, err error) error {
	if failures == nil {
		return err
	}
	return fmt.Errorf("%w; %w", failures, err)
}

func (d dialer) dialInOrder(ctx context.Context, def object.Definition, addresses []string, greet func(*frameConn) error) (_ *frameConn, failures error) {
	for _, address := range addresses {
		brief, cancel := context.WithTimeout(ctx, briefDial)
		answer := d.dialOne(brief, address)
		if answer.err != nil && errors.Is(brief.Err(), context.DeadlineExceeded) {
			answer.err = networkError{errSlow}
		}
		cancel()
		conn, err := d.open(ctx, def, answer, greet)
		if err == nil {
			return conn, nil
		}
		failures = addFailure(failures, address, err)
	}
	return nil, failures
}

// dialTogether takes the addresses in the order in which they answer.
func (d dialer) dialTogether(ctx context.Context, def object.Definition, addresses []string, greet func(*frameConn) error) (_ *frameConn, failures error) {
	for len(addresses) > 0 {
		answer, err := d.firstToAnswer(ctx, addresses)
		if err != nil {
			return nil, joinOnOneLine(failures, err)
		}
		conn, err := d.open(ctx, def, answer, greet)
		if err == nil {
			return conn, nil
		}
		failures = addFailure(failures, answer.address, err)
		addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == answer.address })
	}
	return nil, failures
}

type dialResult struct {
	address string
	conn    *portmux.Conn
	err     error
}

func (d dialer) dialOne(ctx context.Context, address string) dialResult {
	conn, err := d.mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Channel})
	if err != nil {
		return dialResult{address: address, err: networkError{err}}
	}
	return dialResult{address: address, conn: conn}
}

// firstToAnswer dials all the addresses, repeatedly, until one answers or each has failed.
func (d dialer) firstToAnswer(ctx context.Context, addresses []string) (_ dialResult, failures error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	outcomes, underWay := make(chan dialResult), 0
	defer func() {
		cancel()
		for range underWay {
			if spare := <-outcomes; spare.conn != nil {
				_ = spare.conn.Close()
			}
		}
	}()
	callAll := func() {
		for _, address := range addresses {
			underWay++
			go func() { outcomes <- d.dialOne(ctx, address) }()
		}
	}
	callAll()
	again, failed := time.Tick(redialInterval), make(map[string]error)
	for slices.ContainsFunc(addresses, func(address string) bool { return failed[address] == nil }) {
		select {
		case <-again:
			callAll()
		case outcome := <-outcomes:
			underWay--
			if outcome.err == nil {
				return outcome, nil
			}
			failed[outcome.address] = cmp.Or(failed[outcome.address], outcome.err)
		}
	}
	for _, address := range addresses {
		failures = addFailure(failures, address, failed[address])
	}
	return dialResult{}, failures
}

// open checks the partner that has answered a dial, and greets it. It returns the error of a dial that has failed.
func (d dialer) open(ctx context.Context, def object.Definition, answer dialResult, greet func(*frameConn) error) (*frameConn, error) {
	if answer.err != nil {
		return nil, answer.err
	}
	conn := newFrameConn(answer.conn)
	defer conn.closeWith(ctx)()
	conn.attempt = conn.callerInfo(def.Name(), answer.address)
	err := d.auth.CheckPartner(def, conn.attempt)
	if err == nil {
		err = greet(conn)
	}
	if err != nil {
		_ = answer.conn.Close()
		return nil, err
	}
	return conn, nil
}
