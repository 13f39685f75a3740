//go:build security

package security

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// opensslConfig has a root, whose lists are of version 1 since it keeps no numbers, and an intermediate that signs for holders.
const opensslConfig = `
[req]
distinguished_name = any
[any]
[policy]
commonName = supplied
[authority]
basicConstraints = critical,CA:true
keyUsage = keyCertSign,cRLSign
[root]
database = root.txt
certificate = root.pem
private_key = root.key
default_md = sha256
default_crl_days = 7
[issuing]
database = issuing.txt
crlnumber = issuing.number
certificate = issuing.pem
private_key = issuing.key
default_md = sha256
default_crl_days = 7
`

// companyCA is run by OpenSSL, in the directory that its nodes use too.
type companyCA struct {
	t   *testing.T
	dir string
}

func newCompanyCA(t *testing.T) companyCA {
	ca := companyCA{t, t.TempDir()}
	for name, content := range map[string]string{"openssl.cnf": opensslConfig, "root.txt": "", "issuing.txt": "", "issuing.number": "01\n"} {
		must(t, os.WriteFile(ca.path(name), []byte(content), 0o600))
	}
	const newAuthority = "req -config openssl.cnf -x509 -extensions authority -nodes -days 400 "
	ca.openssl(newAuthority + "-newkey rsa:2048 -subj /O=Example/CN=Root -keyout root.key -out root.pem")
	ca.openssl(newAuthority + "-newkey ec -pkeyopt ec_paramgen_curve:P-384 -subj /O=Example/CN=Issuing -keyout issuing.key -out issuing.pem -CA root.pem -CAkey root.key")
	ca.openssl("x509 -in root.pem -out ca.pem")
	return ca
}

func (ca companyCA) path(name string) string { return filepath.Join(ca.dir, name) }

func (ca companyCA) openssl(command string) []byte {
	ca.t.Helper()
	var complaint strings.Builder
	cmd := exec.CommandContext(ca.t.Context(), "openssl", strings.Fields(command)...)
	cmd.Dir, cmd.Stderr = ca.dir, &complaint
	output, err := cmd.Output()
	if err != nil {
		ca.t.Fatalf("openssl %s: %v\n%s", command, err, &complaint)
	}
	return output
}

// certify has `ferry tls request` ask for a certificate, and signs it.
func (ca companyCA) certify(n *ferrytest.Node, name, flags string) ferrytest.Login {
	n.Expect("", fmt.Sprintf("tls request %s --dir %s --subject O=Example %s", name, ca.dir, flags), 0, name+".csr")
	signed := ca.openssl("x509 -req -CA issuing.pem -CAkey issuing.key -copy_extensions copy -days 90 -in " + name + ".csr")
	must(ca.t, os.WriteFile(ca.path(name+".pem"), append(signed, ca.openssl("x509 -in issuing.pem")...), 0o600))
	return ferrytest.Login{CA: ca.path("ca.pem"), Certificate: ca.path(name + ".pem"), Key: ca.path(name + ".key")}
}

// publish revokes the certificates in the files, and writes the authority's list in that form.
func (ca companyCA) publish(authority, form string, revoked ...string) {
	for _, file := range revoked {
		ca.openssl("ca -config openssl.cnf -name " + authority + " -revoke " + file)
	}
	ca.openssl("ca -config openssl.cnf -gencrl -out next.crl -name " + authority)
	must(ca.t, os.WriteFile(ca.path(authority+".crl"), ca.openssl("crl -in next.crl -outform "+form), 0o600))
}

func TestAClusterRunsOnACompanysAuthority(t *testing.T) {
	t.Parallel()
	ca := newCompanyCA(t)
	ca.publish("root", "PEM")
	ca.publish("issuing", "DER")
	full, partial, web := ferrytest.NewNode(t, "QM1"), ferrytest.NewNode(t, "QM2"), ferrytest.NewNode(t, "WEB")
	full.Expect("", "tls gossip-key init --dir "+ca.dir, 0)
	full.Expect("", "tls gossip-key init --dir "+ca.dir, 1, "exists")
	hcl := func(qmgrs string) string {
		return fmt.Sprintf(`tls {
			directory = %q
			queue_managers = [%s]
			full_repositories = ["CN=QM1,OU=Messaging"]
			users = ["OU=Staff,O=Example"]
			revocation_lists = [%q, %q]
		}
		`, ca.dir, qmgrs, ca.path("root.crl"), ca.path("issuing.crl")) + user("ann", `role = "admin"`) + user("admin", `role = "admin"`)
	}
	for n, unit := range map[*ferrytest.Node]string{full: "Messaging", partial: "Messaging", web: "Web"} {
		n.Login = ferrytest.Login{CA: ca.certify(n, n.Name, "--host 127.0.0.1 --subject OU="+unit).CA, User: "admin", Password: password}
	}
	full.Configure(hcl(`"OU=Messaging,O=Example"`) + ferrytest.ClusterBlock("full", full))
	partial.Configure(hcl(`"OU=Messaging,O=Example"`) + ferrytest.ClusterBlock("partial", full))
	web.Configure(hcl(`"OU=Messaging", "OU=Web"`) + ferrytest.ClusterBlock("partial", full))
	full.Start().MQSC("DEF QL(Q) CLUSTER(C)")
	partial.Start().Await("", []string{"status", "--wait", "30s"}, "partial repository")
	partial.MustRun("x", "put", "Q")
	full.AwaitDepth("Q", 1)
	partial.Expect("ALTER QMGR REPOS(C)", "mqsc", 10, "full repository")
	web.Start().Await("", []string{"status"}, "its log says why")
	full.AwaitLog("matches none of queue_managers")

	ann := full.As(ca.certify(full, "ann", "--for-user --subject OU=Staff"))
	ann.Expect("", "status", 0)
	full.As(ca.certify(full, "admin", "--for-user --subject OU=Printers")).Expect("", "status", 1, "matches none of users")
	full.Expect("", "tls revoke ann --dir "+ca.dir, 1, "revocation lists of its own")
	ca.publish("issuing", "DER", "ann.pem")
	ann.Await("", []string{"status"}, "may be revoked")
	full.Expect("", "status --member QM2", 0)
	ca.publish("root", "PEM", "issuing.pem")
	full.Await("", []string{"status", "--member", "QM2"}, `the authority "Issuing" is revoked`)
}

func TestOpenSSLReadsFerrysRevocationList(t *testing.T) {
	t.Parallel()
	ca, n := companyCA{t, ferrytest.NewCertAuthority(t).Dir}, ferrytest.NewNode(t, "QM1")
	for _, command := range []string{"node QM1 --host a.example --host b.example", "node QM1 --drop-host a.example", "user ann", "revoke ann"} {
		n.Expect("", "tls "+command+" --dir "+ca.dir, 0)
	}
	const verify = "verify -crl_check -CAfile ca.pem -CRLfile revoked.crl "
	ca.openssl(verify + "QM1.pem")
	ca.openssl("pkey -check -noout -in QM1.key")
	cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields(verify+"ann.pem")...)
	cmd.Dir = ca.dir
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "certificate revoked") {
		t.Errorf("got %s", output)
	}
}
