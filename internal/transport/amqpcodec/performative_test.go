package amqpcodec

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type composite interface {
	Decode(Value) error
	Append([]byte) []byte
}

func blank(d Descriptor) composite {
	return map[Descriptor]composite{
		DescOpen: new(Open), DescBegin: new(Begin), DescAttach: new(Attach), DescFlow: new(Flow),
		DescTransfer: new(Transfer), DescDisposition: new(Disposition), DescDetach: new(Detach), DescEnd: new(End),
		DescClose: new(Close), DescDeclare: new(Declare), DescDischarge: new(Discharge),
		DescSASLMechanisms: new(SASLMechanisms), DescSASLInit: new(SASLInit), DescSASLChallenge: new(SASLChallenge),
		DescSASLResponse: new(SASLResponse), DescSASLOutcome: new(SASLOutcome),
	}[d]
}

func decode(encoded []byte) (composite, error) {
	v, _, err := Parse(encoded)
	if err != nil {
		return nil, err
	}
	d, _ := v.Descriptor()
	c := blank(d)
	return c, c.Decode(v)
}

var (
	someMap = mapOf(AppendSymbol(nil, "k"), AppendUint(nil, 0))
	one     = Some[uint32](1)
)

// Each vector is worked out from the specification's field lists. In them, M stands for someMap.
var compositeVectors = []struct {
	hex   string
	value composite
}{
	{"005310 c00301 a100", &Open{MaxFrameSize: DefaultMaxFrameSize, ChannelMax: DefaultChannelMax}},
	{"005310 c0300a a101'c' a101'h' 7000000200 600000 5205 e00401a301'a' e00401a301'b' e00401a301'c' e00401a301'd' M",
		&Open{"c", "h", 512, 0, 5, []string{"a"}, []string{"b"}, []string{"c"}, []string{"d"}, someMap}},
	{"005311 c00504 40 43 43 43", &Begin{HandleMax: DefaultHandleMax}},
	{"005311 c01f08 600001 5202 5203 5204 5205 e00401a301'a' e00401a301'b' M",
		&Begin{Some[uint16](1), 2, 3, 4, 5, []string{"a"}, []string{"b"}, someMap}},
	{"005312 c0120a a101'n' 43 42 5002 5000 40 00533045 40 40 43",
		&Attach{Name: "n", SenderSettleMode: SenderMixed, Coordinator: &Coordinator{}}},
	{"005312 c0800e a101'n' 5201 41 5001 5001" +
		"005328 c02f0b a101's' 5202 a305'never' 5203 41 M a304'copy' M 00532645 40 e00401a301'q'" +
		"005329 c01d07 a101't' 40 a30b'link-detach' 40 40 40 e00601a303'top'" +
		"M 41 5204 5305 e00401a301'a' e00401a301'b' M",
		&Attach{
			"n", 1, RoleReceiver, SenderSettled, ReceiverSecond,
			&Source{Terminus{"s", DurableUnsettledState, ExpireNever, 3, true, someMap}, DistributeCopy, someMap, DeliveryState{Type: DescReleased}, nil, []string{"q"}},
			&Target{Terminus{Address: "t", ExpiryPolicy: ExpireOnLinkDetach}, []string{"top"}},
			nil, someMap, true, 4, 5, []string{"a"}, []string{"b"}, someMap,
		}},
	{"005313 c01a0b 5201 5202 5203 5204 5205 5206 5207 5208 41 40 M",
		&Flow{one, 2, 3, 4, Some[uint32](5), Some[uint32](6), Some[uint32](7), Some[uint32](8), true, false, someMap}},
	{"005314 c00a06 43 5201 a00107 43 40 42", &Transfer{DeliveryID: one, DeliveryTag: []byte{7}, MessageFormat: Some[uint32](0)}},
	{"005314 c0150b 43 404040 41 41 5001 005334c00401a00109 40 41 41",
		&Transfer{Settled: true, More: true, ReceiverSettleMode: Some(ReceiverSecond), State: DeliveryState{TxnID: []byte{9}}, Aborted: true, Batchable: true}},
	{"005315 c00b06 41 43 5201 41 00532445 41", &Disposition{RoleReceiver, 0, one, true, DeliveryState{Type: DescAccepted}, true}},
	{"005315 c00f05 42 43 40 40 005323c00502 5201 5302", &Disposition{State: DeliveryState{Type: DescReceived, SectionNumber: 1, SectionOffset: 2}}},
	{"005315 c01705 42 43 40 40 005325c00d01 00531dc00702 a301'c' a101'd'", &Disposition{State: Rejected(&Error{Condition: "c", Description: "d"})}},
	{"005315 c00e05 42 43 40 40 005333c00401 a00109", &Disposition{State: DeliveryState{Type: DescDeclared, DeclaredID: []byte{9}}}},
	{"005315 c01d05 42 43 40 40 005334c01302 a00109 005327c00a03 41 40 M",
		&Disposition{State: DeliveryState{Type: DescModified, TxnID: []byte{9}, DeliveryFailed: true, MessageAnnotations: someMap}}},
	{"005316 c01503 5201 41 00531dc00c03 a301'c' 40 M", &Detach{1, true, &Error{Condition: "c", Info: someMap}}},
	{"005317 45", &End{}},
	{"005318 c00a01 00531dc00401 a301'c'", &Close{&Error{Condition: "c"}}},
	{"005331 45", &Declare{}},
	{"005332 c00502 a00109 42", &Discharge{TxnID: []byte{9}}},
	{"005340 c00b01 e00801a305'PLAIN'", &SASLMechanisms{[]string{"PLAIN"}}},
	{"005341 c00903 a301'X' a000 a101'h'", &SASLInit{"X", []byte{}, "h"}},
	{"005342 c00301 a000", &SASLChallenge{[]byte{}}},
	{"005343 c00401 a00101", &SASLResponse{[]byte{1}}},
	{"005344 c00602 5001 a00102", &SASLOutcome{SASLBadCredentials, []byte{2}}},
}

func vectorBytes(source string) []byte {
	return unhex(strings.ReplaceAll(source, "M", "c10502 a301'k' 43"))
}

func TestCompositeVectors(t *testing.T) {
	for _, vector := range compositeVectors {
		want := vectorBytes(vector.hex)
		if got := vector.value.Append(nil); !bytes.Equal(got, want) {
			t.Errorf("%T is encoded as\n% x, want\n% x", vector.value, got, want)
		}
		if got, err := decode(want); err != nil || !reflect.DeepEqual(got, vector.value) {
			t.Errorf("got %+v, %v; want %+v", got, err, vector.value)
		}
	}
}

// A frame's buffer is used again, and all but the three frequent performatives are kept beyond that.
func TestRarePerformativesOwnTheirMemory(t *testing.T) {
	for _, vector := range compositeVectors {
		switch vector.value.(type) {
		case *Flow, *Transfer, *Disposition:
			continue
		}
		input := vectorBytes(vector.hex)
		got, _ := decode(input)
		clear(input)
		if !reflect.DeepEqual(got, vector.value) {
			t.Errorf("%T changed with its input", got)
		}
	}
}

func TestDefaultsAndOtherSpellings(t *testing.T) {
	for input, want := range map[string]composite{
		"00 a30f'amqp:close:list' d0 00000006 00000002 40 43": &Close{},
		"005340 c00401 a301'X'":                               &SASLMechanisms{[]string{"X"}},
		"005312 c00b06 a100 43 41 40 40 00532845": &Attach{
			Role: RoleReceiver, SenderSettleMode: SenderMixed, Source: &Source{Terminus: Terminus{ExpiryPolicy: ExpireOnSessionEnd}},
		},
	} {
		if got, err := decode(unhex(input)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestBadComposites(t *testing.T) {
	for _, c := range []struct {
		input     []byte
		condition Condition
		cause     string
	}{
		{unhex("005310 45"), CondInvalidField, "container-id of amqp:open:list is mandatory"},
		{unhex("005311 c00504 40 43 40 43"), CondInvalidField, "incoming-window"},
		{unhex("005312 c00402 a100 43"), CondInvalidField, "role"},
		{unhex("005313 c00403 40 43 43"), CondInvalidField, "outgoing-window"},
		{unhex("005314 45"), CondInvalidField, "handle"},
		{unhex("005315 c00201 41"), CondInvalidField, "first"},
		{unhex("005318 c00501 00531d45"), CondInvalidField, "condition"},
		{unhex("005340 c00501 e00200a3"), CondInvalidField, "mandatory"},
		{unhex("005344 c00301 5005"), CondInvalidField, "code"},
		{unhex("005314 c00201 44"), CondDecodeError, "must be of type uint, not ulong"},
		{unhex("005340 c00b01 f0000000057fffffff40"), CondDecodeError, "array of symbols"},
		{unhex("005315 c00905 42 43 40 40 00532845"), CondDecodeError, "outcome, not amqp:source:list"},
		{unhex("005315 c00c05 42 43 40 40 005325c0020143"), CondDecodeError, "expected amqp:error:list"},
		{(&Open{MaxFrameSize: 511}).Append(nil), CondInvalidField, "at least 512"},
		{(&Attach{SenderSettleMode: 3}).Append(nil), CondInvalidField, "snd-settle-mode"},
		{(&Attach{Target: &Target{Terminus: Terminus{ExpiryPolicy: "soon"}}}).Append(nil), CondInvalidField, "expiry-policy"},
		{(&Transfer{DeliveryTag: make([]byte, 33)}).Append(nil), CondInvalidField, "delivery-tag"},
		{(&Discharge{TxnID: make([]byte, 33)}).Append(nil), CondInvalidField, "txn-id"},
	} {
		_, err := decode(c.input)
		wantRefusal(t, err, c.condition, c.cause)
	}
}

func TestFrequentPerformativesRoundTrip(t *testing.T) {
	states := rapid.SampledFrom([]DeliveryState{
		{}, {Type: DescAccepted}, {TxnID: []byte{}}, {Type: DescReleased, TxnID: []byte{1}},
		{Type: DescModified, UndeliverableHere: true}, Rejected(nil), Rejected(&Error{Description: strings.Repeat("x", 300)}),
	})
	// One struct of each type is decoded into throughout, as a connection would, so that no field may be left over.
	var flow Flow
	var transfer Transfer
	var disposition Disposition
	rapid.Check(t, func(t *rapid.T) {
		number := func() uint32 { return rapid.Uint32().Draw(t, "number") }
		flag := func() bool { return rapid.Bool().Draw(t, "flag") }
		maybe := func() Optional[uint32] {
			if flag() {
				return Some(number())
			}
			return Optional[uint32]{}
		}
		tag := rapid.SampledFrom([][]byte{nil, {}, make([]byte, 32)}).Draw(t, "tag")
		for _, pair := range [][2]composite{
			{&flow, &Flow{maybe(), number(), number(), number(), maybe(), maybe(), maybe(), maybe(), flag(), flag(), Value{}}},
			{&transfer, &Transfer{number(), maybe(), tag, maybe(), flag(), flag(), Optional[ReceiverSettleMode]{Set: flag()}, states.Draw(t, "state"), flag(), flag(), flag()}},
			{&disposition, &Disposition{Role(flag()), number(), maybe(), flag(), states.Draw(t, "state"), flag()}},
		} {
			got, want := pair[0], pair[1]
			if err := got.Decode(ValueOf(want.Append(nil))); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
		}
		size := len(transfer.Append(nil))
		transfer.More = !transfer.More
		if len(transfer.Append(nil)) != size {
			t.Fatal("a transfer's length depends on More")
		}
	})
}
