//go:build chaos && linux

package chaos

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// content is the part of a message that must arrive as it was sent. The zero value stands for a message that is malformed.
type content struct {
	body     []byte
	priority int
	label    string // A property.
}

const (
	priorities    = 10
	labelProperty = "label"
	poisonEvery   = 10_000
)

var filler = func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

// isPoison picks the messages on which every consumer fails.
func isPoison(number int) bool { return number%poisonEvery == poisonEvery/10 }

// content derives a message from its number, so that a consumer can check every byte. A few are large.
func (f *flow) content(number int) content {
	random := rand.New(rand.NewPCG(uint64(f.id), uint64(number)))
	size := random.IntN(400)
	if random.IntN(5000) == 0 {
		size = random.IntN(100_000)
	}
	return content{
		body:     append(binary.BigEndian.AppendUint32([]byte{byte(f.id)}, uint32(number)), filler[random.IntN(len(filler)-size):][:size]...),
		priority: []int{0, 4, 4, 9}[random.IntN(4)],
		label:    strconv.FormatUint(random.Uint64(), 36),
	}
}

func asMessages(contents []content) (all []client.Message) {
	for _, p := range contents {
		descriptor := client.Descriptor{Priority: &p.priority, Properties: client.Properties{labelProperty: client.String(p.label)}}
		all = append(all, client.Message{Descriptor: descriptor, Body: p.body})
	}
	return all
}

func fromMessage(m client.Message) content {
	if m.Priority == nil || m.Persistence != client.Persistent {
		return content{}
	}
	return content{m.Body, *m.Priority, m.Properties[labelProperty].Value}
}

// asAMQP gives each message an idempotency key, if keyed is set.
func asAMQP(contents []content, keyed bool) (encoded [][]byte) {
	for _, p := range contents {
		head := (&amqpcodec.Header{Durable: true, Priority: amqpcodec.Some(uint8(p.priority))}).Append(nil)
		if keyed {
			out, annotations := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(head, amqpcodec.DescMessageAnnotations))
			head = annotations.End(amqpcodec.AppendString(amqpcodec.AppendSymbol(out, "x-opt-idempotency-key"), p.label))
		}
		out, properties := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(head, amqpcodec.DescApplicationProperties))
		out = properties.End(amqpcodec.AppendString(amqpcodec.AppendString(out, labelProperty), p.label))
		encoded = append(encoded, amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(out, amqpcodec.DescData), p.body))
	}
	return encoded
}

func fromAMQP(payload []byte) (p content, deliveryCount int) {
	var header amqpcodec.Header
	sections, err := amqpcodec.ParseMessage(payload)
	if err != nil || header.Decode(sections.Header) != nil || !header.Durable {
		return p, 0
	}
	for value := range sections.Body.Values() {
		data, _ := value.Bytes()
		p.body = append(p.body, data...)
	}
	property, _ := sections.ApplicationProperties.Lookup(labelProperty)
	label, _ := property.Text()
	p.priority, p.label = int(header.Priority.Or(amqpcodec.DefaultPriority)), string(label)
	return p, int(header.DeliveryCount)
}
