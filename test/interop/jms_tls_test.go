//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// runTLSTest starts a node with TLS and users, makes the stores with the manual's commands, and runs cmd beside them.
func runTLSTest(t *testing.T, cmd *exec.Cmd) {
	ca, stranger := ferrytest.NewCertAuthority(t), ferrytest.NewCertAuthority(t)
	node := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	hash, err := broker.HashPassword("correct horse")
	must(t, err)
	node.Configure(ca.HCL + fmt.Sprintf(`
		user "shop" {
			role     = "application"
			password = %[1]q
		}
		user "till" {
			role     = "application"
			password = %[1]q
		}
		queue "ORDERS" {}
		queue "PAYROLL" {}
		grant {
			users  = ["shop", "till"]
			queues = ["ORDERS", "AMQ.**"]
			allow  = ["put", "get"]
		}
		`, hash))
	node.Start()
	for _, authority := range []*ferrytest.CertAuthority{ca, stranger} {
		authority.Issue(certs.Request{Name: "shop"})
		for _, line := range []string{
			"keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storepass changeit",
			"openssl pkcs12 -export -in shop.pem -inkey shop.key -out shop.p12 -passout pass:changeit",
		} {
			words := strings.Fields(line)
			tool := exec.CommandContext(testwait.Context(t), words[0], words[1:]...)
			tool.Dir = authority.Dir
			if output, err := tool.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", line, err, output)
			}
		}
	}
	cmd.Env = append(cmd.Environ(), "TOKEN="+node.Login.Token, "STORES="+filepath.ToSlash(ca.Dir), "OTHER_STORES="+filepath.ToSlash(stranger.Dir))
	run(t, cmd, node)
	if depth := node.Depth(ferrytest.DeadLetterQueue); depth > 0 {
		t.Errorf("there are %d dead letters", depth)
	}
}
