package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const (
	dialTimeout = 10 * time.Second
	// briefDial is the first try's time if there are other addresses, so that a silent one does not hold them up.
	briefDial = time.Second
	// redialInterval is how often an address that has not answered is called again, beside the calls under way. TCP
	// doubles its waits, and so would be slow to find that a partition has healed.
	redialInterval = 2 * time.Second
)

// dial tries each address of a channel's CONNAME, and returns the line of the first with which greet succeeds.
func (m *Manager) dial(ctx context.Context, def object.Definition, greet func(*line) error) (*line, error) {
	addresses, err := object.ParseConnName(object.ConnName.Of(def))
	if err != nil || len(addresses) == 0 {
		return nil, errors.Join(err, errors.New("it has no address to call: give it a CONNAME"))
	}
	if len(addresses) > 1 {
		// If a standby has answered, the next try finds its successor sooner than patience would.
		l, err := m.dialInOrder(ctx, def, addresses, greet)
		if err == nil || errors.As(err, new(*portmux.RefusedError)) || !errors.Is(err, errSlow) {
			return l, err
		}
	}
	return m.dialTogether(ctx, def, addresses, greet)
}

var errSlow = errors.New("no answer has come")

func addFailure(failures error, address string, err error) error {
	err = fmt.Errorf("CONNAME %s: %w", object.FormatConnName(address), err)
	if failures == nil {
		return err
	}
	return fmt.Errorf("%w; %w", failures, err)
}

func (m *Manager) dialInOrder(ctx context.Context, def object.Definition, addresses []string, greet func(*line) error) (_ *line, failures error) {
	for _, address := range addresses {
		brief, cancel := context.WithTimeout(ctx, briefDial)
		answer := m.dialOne(brief, address)
		if answer.err != nil && errors.Is(brief.Err(), context.DeadlineExceeded) {
			answer.err = networkError{errSlow}
		}
		cancel()
		l, err := m.open(ctx, def, answer, greet)
		if err == nil {
			return l, nil
		}
		failures = addFailure(failures, address, err)
	}
	return nil, failures
}

// dialTogether takes the addresses in the order in which they answer.
func (m *Manager) dialTogether(ctx context.Context, def object.Definition, addresses []string, greet func(*line) error) (_ *line, failures error) {
	for len(addresses) > 0 {
		answer, err := m.firstToAnswer(ctx, addresses)
		if err != nil && failures != nil {
			return nil, fmt.Errorf("%w; %w", failures, err)
		} else if err != nil {
			return nil, err
		}
		l, err := m.open(ctx, def, answer, greet)
		if err == nil {
			return l, nil
		}
		failures = addFailure(failures, answer.address, err)
		addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == answer.address })
	}
	return nil, failures
}

// dialled is the outcome of one call.
type dialled struct {
	address string
	conn    *portmux.Conn
	err     error
}

func (m *Manager) dialOne(ctx context.Context, address string) dialled {
	conn, err := m.mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Channel})
	if err != nil {
		return dialled{address: address, err: networkError{err}}
	}
	return dialled{address: address, conn: conn}
}

// firstToAnswer calls all the addresses, again and again, until one answers or each has failed.
func (m *Manager) firstToAnswer(ctx context.Context, addresses []string) (_ dialled, failures error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	outcomes, underWay := make(chan dialled), 0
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
			go func() { outcomes <- m.dialOne(ctx, address) }()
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
	return dialled{}, failures
}

// open checks and greets the partner that has answered a call, or returns why none has.
func (m *Manager) open(ctx context.Context, def object.Definition, answer dialled, greet func(*line) error) (*line, error) {
	if answer.err != nil {
		return nil, answer.err
	}
	l := newLine(answer.conn)
	defer l.closeWith(ctx)()
	err := m.auth.CheckPartner(def, l.knock(def.Name(), answer.address))
	if err == nil {
		err = greet(l)
	}
	if err != nil {
		_ = answer.conn.Close()
		return nil, err
	}
	return l, nil
}

func (m *Manager) helloOf(p *plan) hello {
	return hello{
		Channel: p.def.Name(), QMgr: m.qm.Name(), QMID: m.qm.QMID(), XmitQ: p.xmitq,
		Cluster: object.Cluster.Of(p.def), To: p.partner.Name,
		Terms: m.termsOf(p.def), Offer: offerOf(p.def),
	}
}

// introduce says hello, and returns the answer.
func introduce(l *line, greeting hello) (welcome, error) {
	if err := sendJSON(l, frameHello, greeting); err != nil {
		return welcome{}, err
	}
	answer, err := readJSON[welcome](l, frameWelcome)
	if err == nil {
		err = l.identify(cmp.Or(greeting.To, answer.QMgr), answer.QMID)
	}
	return answer, err
}
