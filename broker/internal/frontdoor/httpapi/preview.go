package httpapi

import (
	"slices"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// A preview reads whole messages, since a stored id covers the body. It ends once it has read so many bytes from the local
// queue, or from the instances of a cluster queue.
const (
	maxPreviewRead        = 256 << 20
	maxClusterPreviewRead = 32 << 20
)

// previewLengthOf returns 0 if the request is for whole messages.
func previewLengthOf(q *web.Query) int { return q.Number("preview", 0, 1, client.MaxPreview) }

// previewToJSON has at most length bytes of the body, and no properties. It keeps none of the message's memory.
func previewToJSON(m *message.Message, length int) messageJSON {
	j, body := descriptorToJSON(m), m.Content.Body()
	j.BodyLength, j.AccountingToken = new(len(body.Bytes)), slices.Clone(j.AccountingToken)
	length = min(length, len(body.Bytes))
	for body.Kind == message.BodyText && 0 < length && length < len(body.Bytes) && !utf8.RuneStart(body.Bytes[length]) {
		length--
	}
	j.setBody(message.Body{Kind: body.Kind, Bytes: slices.Clone(body.Bytes[:length])})
	return j
}

func (h getHandlers) browsePreviews(x *web.Exchange) error {
	name, selection, all := x.Path("queue"), selectorOf(x.Query), x.Query.Flag("all_instances")
	return h.replyPreviews(x, name, cursorOf(x.Query), wantOf(x.Query, 100), func(from through.Cursor, want queue.Want) (rest.Page, error) {
		return rest.BrowsePage(x, name, from, want, selection, all)
	})
}

// replyPreviews joins several pages in one answer, and has only one of them in memory at a time.
func (h getHandlers) replyPreviews(x *web.Exchange, name string, from through.Cursor, want queue.Want, browse func(through.Cursor, queue.Want) (rest.Page, error)) error {
	length := previewLengthOf(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
	answer := messagesJSON{Messages: []messageJSON{}, More: true}
	for read, limit := 0, maxPreviewRead; answer.More && want.Max > 0 && read < limit; {
		page, err := browse(from, want)
		if err != nil && len(answer.Messages) == 0 {
			return err
		} else if err != nil {
			break // The request for the next page will meet the error.
		}
		size := h.addPreviews(&answer, name, page, length)
		from, read, want.Max = page.Cursor, read+size, want.Max-len(page.Found)
		answer.More = want.Max == 0 || size >= want.MaxBytes
		if from.QMgr != "" {
			limit, answer.More = maxClusterPreviewRead, len(page.Found) > 0
		}
	}
	answer.Cursor = from.String()
	return x.ReplyOK(answer)
}

// addPreviews returns the size of the page's whole messages.
func (h getHandlers) addPreviews(answer *messagesJSON, name string, page rest.Page, length int) (size int) {
	places := h.placesOf(name, page)
	for i, browsed := range page.Found {
		row := h.identified(previewToJSON(browsed.Message, length), browsed)
		row.Place = places[i]
		answer.Messages = append(answer.Messages, row)
		size += len(browsed.Message.Content)
	}
	answer.addMissed(page.Missed)
	return size
}

// placesOf gives none for the instances of a cluster queue, which have no common order.
func (h getHandlers) placesOf(name string, page rest.Page) []int {
	if page.Cursor.QMgr != "" {
		return make([]int, len(page.Found))
	}
	keys := make([]queue.Key, len(page.Found))
	for i, browsed := range page.Found {
		keys[i] = browsed.Key
	}
	return h.QMgr.Places(name, keys...)
}

func (a *messagesJSON) addMissed(hosts []through.Missed) {
	for _, missed := range hosts {
		if !slices.ContainsFunc(a.Missed, func(known client.MissedHost) bool { return known.QMgr == missed.QMgr }) {
			a.Missed = append(a.Missed, missedHost(missed.QMgr, missed.Err))
		}
	}
}
