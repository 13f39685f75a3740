package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

func startFile(t *testing.T, dir, text string) (*broker.Broker, *client.Client) {
	t.Helper()
	path := filepath.Join(dir, "node.hcl")
	if err := os.WriteFile(path, []byte("data = \"data\"\nlisten = \"127.0.0.1:0\"\nhttp = \"127.0.0.1:0\"\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, _, err := broker.ReadConfig(path)
	if err != nil {
		t.Fatal(err)
	}
	node := must(broker.Start(config))
	t.Cleanup(func() { _ = node.Close() })
	return node, must(client.New(client.Config{URL: node.HTTPAddr()}))
}

func TestNoChannelConnectsBeforeTheFileIsApplied(t *testing.T) {
	const receiver = "name = \"TO\"\nqueue \"Q\" {}\nchannel \"C\" { type = \"RCVR\" }"
	const sender = `
queue "TO" { usage = "XMITQ" }
channel "C" {
  type               = "SDR"
  transmission_queue = "TO"
  connection_name    = %q
}`
	old, oldClient := startFile(t, t.TempDir(), receiver)
	moved, movedClient := startFile(t, t.TempDir(), receiver)
	if err := oldClient.StopChannel(t.Context(), "C", client.Quiesce); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	from, c := startFile(t, dir, fmt.Sprintf(sender, old.Addr()))
	must(c.Put(t.Context(), "Q", client.PutOptions{QMgr: "TO"}, client.Text("waiting")))
	if err := from.Close(); err != nil {
		t.Fatal(err)
	}
	if err := oldClient.StartChannel(t.Context(), "C"); err != nil {
		t.Fatal(err)
	}

	var delay strings.Builder // Time for a channel that did not wait to reach the old address.
	for i := range 50 {
		fmt.Fprintf(&delay, "queue \"Q%d\" {}\n", i)
	}
	startFile(t, dir, delay.String()+fmt.Sprintf(sender, moved.Addr()))
	testwait.Until(t, func() error {
		if must(oldClient.Queue(t.Context(), "Q")).Status.Depth > 0 {
			t.Fatal("the message went to the address that the file no longer gives")
		}
		if depth := must(movedClient.Queue(t.Context(), "Q")).Status.Depth; depth != 1 {
			return fmt.Errorf("the depth is %d", depth)
		}
		return nil
	})
}
