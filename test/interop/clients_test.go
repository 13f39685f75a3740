//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// installed finds what ./install has installed.
func installed(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../../.tools/interop", name))
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run `make test-interop`, which installs the clients: %v", err)
	}
	return path
}

func python(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(testwait.Context(t), installed(t, "python/bin/python"), append([]string{"-B"}, args...)...)
}

func javascript(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(testwait.Context(t), "node", args...)
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+installed(t, "node_modules"))
	return cmd
}

func run(t *testing.T, cmd *exec.Cmd, node *ferrytest.Node) {
	t.Helper()
	cmd.Env = append(cmd.Environ(), "AMQP_URL="+node.AMQPURL(), "FERRY_URL="+node.URL())
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
}

func TestThePythonExample(t *testing.T) {
	t.Parallel()
	runExample(t, python(t, examples+"/python/orders.py"))
}

func TestTheNodeExample(t *testing.T) {
	t.Parallel()
	runExample(t, javascript(t, examples+"/node/orders.js"))
}

func TestProton(t *testing.T) {
	t.Parallel()
	run(t, python(t, "clients/proton_test.py", "--verbose"), startNode(t, "QM1"))
}

func TestRhea(t *testing.T) {
	t.Parallel()
	run(t, javascript(t, "clients/rhea_test.js"), startNode(t, "QM1"))
}

// goValues are the values of proton_types.py and rhea_types.js, except for the char and decimals, which go-amqp lacks.
var goValues = map[string]any{
	"boolean": true, "ubyte": uint8(255), "ushort": uint16(65535), "uint": uint32(4294967295), "ulong": uint64(1 << 40),
	"byte": int8(-128), "short": int16(-32768), "int": int32(-2147483648), "long": int64(-1 << 40),
	"float": float32(1.5), "double": -2.25, "timestamp": time.UnixMilli(1700000000123).UTC(),
	"uuid":   amqp.UUID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
	"binary": []byte{0, 255}, "string": "färja ⛴", "symbol": amqp.Symbol("sym"),
	"list": []any{"a", nil, []any{true}}, "map": map[string]any{"k": "v", "null": nil}, "array": []int32{1, 70000},
}

// Each client sends a message for each type, and after a channel each browses what all have sent.
func TestEveryTypeBetweenClients(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	run(t, python(t, "clients/proton_types.py", "send"), a)
	run(t, javascript(t, "clients/rhea_types.js", "send"), a)
	sender := newSender(t, a, "SERVICE")
	for name, value := range goValues {
		m := durable(value)
		m.Properties = &amqp.MessageProperties{Subject: &name}
		must(t, sender.Send(testwait.Context(t), m, nil))
	}
	const others = "'char', 'decimal32', 'decimal64', 'decimal128', 'described'"
	total := 3*len(goValues) + 2*5
	awaitDepth(t, "SERVICE", total, b)

	run(t, python(t, "clients/proton_types.py", "check", strconv.Itoa(total)), b)
	run(t, javascript(t, "clients/rhea_types.js", "check", strconv.Itoa(total)), b)
	receiver := newReceiver(t, b, "SERVICE", amqp.ReceiverOptions{
		Credit: 100, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("JMSType NOT IN (" + others + ")")},
	})
	for range 3 * len(goValues) {
		m, err := receiver.Receive(testwait.Context(t), nil)
		must(t, err)
		got, want := m.Value, goValues[*m.Properties.Subject]
		if when, ok := got.(time.Time); ok {
			got = when.UTC()
		}
		if symbol, ok := want.(amqp.Symbol); ok {
			want = string(symbol) // As go-amqp decodes it.
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, want %#v", *m.Properties.Subject, got, want)
		}
	}
}
