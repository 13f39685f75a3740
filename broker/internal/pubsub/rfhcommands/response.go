package rfhcommands

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/rfh"
)

// The report options by which a datagram asks for a response.
const (
	onSuccess message.Report = 0x1 // PAN
	onFailure message.Report = 0x2 // NAN
)

func wantsResponse(m *message.Message, failure, warning error) bool {
	wanted := onSuccess
	if failure != nil {
		wanted = onFailure
	} else if warning != nil {
		wanted |= onFailure
	}
	return m.ReplyToQueue != "" && (m.Type == message.TypeRequest || m.Report&wanted != 0)
}

// addDetails adds a subscription to the response, if FullResp asks for that.
func (c *command) addDetails(s *pubsub.Subscription) {
	if !c.has("FullResp") || len(c.details) > rfh.MaxPairs/2 {
		return
	}
	h := rfh.Header{Pairs: c.details}
	h.Add(prefix+"Topic", s.RFH.Topic)
	h.Add(prefix+"StreamName", s.RFH.Stream)
	h.Add(prefix+"QName", s.Destination().Queue)
	h.Add(prefix+"QMgrName", s.Destination().QMgr)
	h.Add(prefix+"RegOpts", s.RFH.Options...)
	if s.RFH.Exclusive {
		h.Add(prefix+"RegOpts", "Locked")
	}
	h.Add(prefix+"SubIdentity", s.RFH.Identities...)
	if s.RFH.Named {
		h.Add(prefix+"SubName", s.Name())
	}
	if id := object.DestinationCorrelID.Of(s.Definition); id != "" {
		h.Add(prefix+"CorrelId", id)
	}
	if data := object.UserData.Of(s.Definition); data != "" {
		h.Add(prefix+"SubUserData", data)
	}
	c.details = h.Pairs
}

func (c *command) response(failure error) *message.Message {
	completion, cause := "0", cmp.Or(failure, c.warning)
	if failure != nil {
		completion = "2"
	} else if cause != nil {
		completion = "1"
	}
	h := rfh.Header{BigEndian: c.header.BigEndian}
	h.Encoding = h.OwnEncoding()
	h.Add(prefix+"CompCode", completion)
	h.Add(prefix+"Reason", strconv.Itoa(int(reason.Of(cause))))
	h.Add(prefix+"ReasonText", reason.Of(cause).Name())
	if bad, ok := errors.AsType[*rfh.StringError](cause); ok {
		h.Add(prefix+"ErrorPos", strconv.Itoa(bad.At))
	}
	if c.faulty != "" {
		h.Add(prefix+"ParmId", strings.ToValidUTF8(c.faulty[:min(len(c.faulty), 64)], ""))
	}
	if refusal, ok := errors.AsType[*reason.Error](cause); ok {
		h.Add("FerryCause", strings.ReplaceAll(refusal.Cause[:min(len(refusal.Cause), 2048)], "\x00", " "))
	}
	brief := len(h.Pairs)
	h.Pairs = append(h.Pairs, c.details...)
	body, err := h.Encode(nil)
	if err != nil { // The details do not fit.
		h.Pairs = h.Pairs[:brief]
		body, _ = h.Encode(nil)
	}
	reply := c.message.NewReport(0, 0)
	reply.Type, reply.Format, reply.Encoding, reply.Content = message.TypeReply, rfh.Format, h.OwnEncoding(), message.BinaryContent(body)
	return reply
}

func (r *reader) respond(ctx context.Context, c *command, failure error) {
	reply, to := c.response(failure), route.Address{Queue: c.message.ReplyToQueue, QMgr: c.message.ReplyToQMgr}
	r.qm.FillDescriptor(&reply.Descriptor)
	err := r.unit.Forward(ctx, route.Request{Address: to}, reply)
	if err != nil {
		err = r.unit.DeadLetter(ctx, qmgr.Undeliverable{Message: reply, To: to, Cause: err, By: unitOwner})
	}
	if err != nil {
		r.logger.Warn("a response is lost", "to", to.String(), "error", err)
	}
}
