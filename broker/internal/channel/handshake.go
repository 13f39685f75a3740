package channel

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// The handshake, at both ends: they check each other's identity, negotiate parameters, and settle the batches in doubt.

// parameters are the channel attributes that the two ends negotiate.
type parameters struct {
	BatchSize        int  `json:"batchSize"`
	MaxMessageLength int  `json:"maxMessageLength"`
	HeartbeatSeconds int  `json:"heartbeatSeconds"`
	SequenceWrap     int  `json:"sequenceWrap"`
	Fast             bool `json:"fast"` // Batches without a persistent message are not recorded.
	// Replicated overrides HBINT, so that the partner soon leaves an instance that has gone silent for the next active one.
	Replicated bool `json:"replicated,omitempty"`
	// KeepAlive makes both ends send heartbeats from a timer, and expect them. It applies only if both offer it.
	KeepAlive bool `json:"keepAlive,omitempty"`
	// Flow lets the receiver refuse single targets. It applies only if both offer it.
	Flow bool `json:"flow,omitempty"`
}

const replicatedHeartbeatSeconds = 2

func (m *Manager) parametersOf(def object.Definition) parameters {
	return parameters{
		Replicated:       m.config.Replicated,
		KeepAlive:        true,
		Flow:             m.offersFlow,
		BatchSize:        object.BatchSize.Of(def),
		MaxMessageLength: cmp.Or(object.MaxMsgLength.Of(def), object.MaxMsgLength.Of(m.qm.Catalog.QMgrDefinition())),
		HeartbeatSeconds: object.HeartbeatInterval.Of(def),
		SequenceWrap:     object.SequenceWrap.Of(def),
		Fast:             object.NonPersistentSpeed.Of(def) == object.SpeedFast,
	}
}

func (p parameters) negotiate(other parameters) parameters {
	agreed := parameters{
		BatchSize:        max(min(p.BatchSize, other.BatchSize), 1),
		MaxMessageLength: max(min(p.MaxMessageLength, other.MaxMessageLength), 0),
		SequenceWrap:     min(p.SequenceWrap, other.SequenceWrap),
		Fast:             p.Fast && other.Fast,
		Flow:             p.Flow && other.Flow,
	}
	if p.HeartbeatSeconds > 0 && other.HeartbeatSeconds > 0 {
		agreed.HeartbeatSeconds = min(max(p.HeartbeatSeconds, other.HeartbeatSeconds), 999_999)
	}
	agreed.Replicated = p.Replicated || other.Replicated
	if agreed.Replicated {
		agreed.HeartbeatSeconds = replicatedHeartbeatSeconds
	}
	agreed.KeepAlive = p.KeepAlive && other.KeepAlive && agreed.silenceLimit() > keepAliveSilence
	return agreed
}

func (p parameters) heartbeat() time.Duration { return time.Duration(p.HeartbeatSeconds) * time.Second }

// silenceLimit is how long HBINT lets a partner send nothing. Zero means no limit.
func (p parameters) silenceLimit() time.Duration {
	return p.heartbeat() + min(p.heartbeat(), time.Minute)
}

func (m *Manager) helloOf(p *plan) hello {
	return hello{
		Channel: p.def.Name(), QMgr: m.qm.Name(), QMID: m.qm.QMID(), XmitQ: p.xmitq,
		Cluster: object.Cluster.Of(p.def), To: p.partner.Name,
		Params: m.parametersOf(p.def), Offer: offerOf(p.def),
	}
}

// exchangeHello sends the hello, and returns the welcome if the partner is who it should be.
func exchangeHello(conn *frameConn, greeting hello) (welcome, error) {
	if err := sendJSON(conn, frameHello, greeting); err != nil {
		return welcome{}, err
	}
	answer, err := readJSON[welcome](conn, frameWelcome)
	if err == nil {
		err = conn.checkIdentity(cmp.Or(greeting.To, answer.QMgr), answer.QMID)
	}
	return answer, err
}

// handshake greets the requester that has called, or else dials, and then settles the batches in doubt.
func (c *senderConnection) handshake(ctx context.Context) (err error) {
	greeting := c.manager.helloOf(c.plan)
	var answer welcome
	greet := func(conn *frameConn) (err error) {
		c.status.doing.set(Resynchronizing)
		if answer, err = exchangeHello(conn, greeting); err != nil {
			c.status.doing.set(Connecting) // It may have another address to try.
		}
		return err
	}
	if c.requesterCall == nil {
		c.status.doing.set(Connecting)
		c.conn, err = c.manager.dialer.dial(ctx, c.plan.def, greet)
	} else {
		c.conn, c.requesterCall.used = c.requesterCall.conn, true
		detach := c.conn.closeWith(ctx)
		err = greet(c.conn)
		detach()
	}
	if err != nil {
		return err
	}
	c.params = greeting.Params.negotiate(answer.Params)
	if err = c.resynchronize(answer); err != nil {
		c.conn.sayGoodbye(goodbye{Cause: err.Error()})
		_ = c.conn.socket.Close()
	}
	return err
}

// resynchronize settles the batches in doubt by the receiver's checkpoint, applies any RESET, and sends the begin frame.
func (c *senderConnection) resynchronize(answer welcome) (err error) {
	if err := answer.Compression.check(); err != nil {
		return err
	}
	c.sequenceState, err = c.manager.sequences.acquire(sequenceID{c.name, c.plan.xmitq, answer.QMID})
	if c.sequenceState == nil {
		return errors.Join(err, errors.New("the channel is being resolved"))
	}
	reset := c.manager.controls.of(c.name).Reset
	acceptGap := reset.AcceptGap || answer.Reset.AcceptGap && c.canAcceptGap(answer.Checkpoint)
	if err := c.sequenceState.settleAt(answer.Checkpoint, acceptGap); err != nil {
		return err
	}
	if c.numbering, err = c.sequenceState.renumber(cmp.Or(reset.Next, answer.Reset.Next)); err != nil {
		return err
	}
	if err := c.manager.controls.finishReset(c.name, reset); err != nil {
		return err
	}
	if c.plan.unknown != nil {
		return nil
	}
	if err := sendJSON(c.conn, frameBegin, c.numbering); err != nil {
		return err
	}
	c.conn.startHeartbeats(c.params)
	c.failure, c.packer = nil, newPacker(answer.Compression)
	c.status.connected(c.conn, answer.QMgr, answer.QMID, c.params, answer.Compression, c.lastNumber())
	if c.requesterCall != nil {
		c.status.update(func(s *Status) { s.ConnName = c.conn.partnerAddress() })
	}
	c.enter(Running, route.Ready)
	if !c.stuck {
		c.logger.Info("channel is running", "partner", answer.QMgr)
		c.events.started(c.manager.qm.Events, c.status.read())
	}
	if count := c.manager.sequences.inDoubt(c.name); count > 0 {
		c.logger.Warn("messages are in doubt with an earlier partner: settle them with RESOLVE CHANNEL", "messages", count)
	}
	return nil
}

// checkIdentity checks the name and QMID that the partner claims against its certificate.
func (conn *frameConn) checkIdentity(name, qmid string) error {
	if !conn.socket.IsNamed(name) || !conn.socket.Owns(qmid) {
		return conn.socket.NotAllowedError(name + ", with QMID " + qmid)
	}
	return nil
}

// handshake answers the sender's hello with the checkpoint, and waits for its begin frame.
func (r *receiver) handshake() (err error) {
	m := r.manager
	if r.checkpoint, _, err = m.sequences.received.Get(r.id.key()); err != nil {
		return err
	}
	// The sender will act on the checkpoint. Only a commit proves that no other instance has moved it since.
	if m.config.Replicated {
		err = m.sequences.received.Save(r.id.key(), r.checkpoint)
	}
	if err := cmp.Or(err, context.Cause(r.ctx)); err != nil {
		return err
	}
	reset := m.controls.of(r.id.Channel).Reset
	answer := welcome{QMgr: m.qm.Name(), QMID: m.qm.QMID(), Checkpoint: r.checkpoint, Params: r.params, Compression: r.compression, Reset: reset}
	if err := sendJSON(r.conn, frameWelcome, answer); err != nil {
		return err
	}
	if r.numbering, err = readJSON[numbering](r.conn, frameBegin); err != nil {
		return err
	}
	r.conn.startHeartbeats(r.params)
	r.status.connected(r.conn, r.greeting.QMgr, r.greeting.QMID, r.params, r.compression, r.lastNumber(r.checkpoint))
	r.stuckOn, _ = m.stuck.Get(r.id)
	if r.stuckOn == "" {
		r.logger.Info("channel is running")
		r.events.started(m.qm.Events, r.status.read())
	}
	return m.controls.finishReset(r.id.Channel, reset)
}
