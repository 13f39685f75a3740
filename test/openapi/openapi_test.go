//go:build openapi

// Package openapi generates a Python client from the description that a secure node serves, and uses it there.
package openapi

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

func TestAGeneratedClient(t *testing.T) {
	tools, err := filepath.Abs("../../.tools/openapi/bin")
	ferrytest.Must(t, err)
	if _, err := os.Stat(tools); err != nil {
		t.Fatalf("run make test-openapi, which installs the generator: %v", err)
	}
	ca := ferrytest.NewCertAuthority(t)
	hash := strings.TrimSpace(ferrytest.NewNode(t, "OFFLINE").MustRun("secret\n", "password"))
	nodes := ca.StartCluster(2, 1, "user \"rita\" {\n role = \"reader\"\n password = \""+hash+"\"\n}\n")
	node, work := nodes[0], t.TempDir()
	description := filepath.Join(work, "openapi.yaml")

	run := func(tool string, args ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), filepath.Join(tools, tool), args...)
		command.Env = append(command.Environ(), "PATH="+tools+string(filepath.ListSeparator)+os.Getenv("PATH"), "PYTHONPATH="+work, "MYPYPATH="+work,
			"NO_PROXY=127.0.0.1", "RUFF_NO_CACHE=true", "DESCRIPTION="+description,
			"FERRY_URL="+node.URL(), "FERRY_CA="+node.Login.CA, "FERRY_TOKEN="+node.Login.Token, "OTHER_MEMBER="+nodes[1].Name)
		output, err := command.CombinedOutput()
		t.Logf("%s %s\n%s", tool, args[0], output)
		ferrytest.Must(t, err)
	}
	run("python", "-B", "checked.py")
	run("openapi-spec-validator", description)
	run("openapi-python-client", "generate", "--fail-on-warning", "--meta", "none", "--path", description, "--output-path", filepath.Join(work, "ferry_client"))
	run("ruff", "check", "--ignore", "I", "..", "../../docs") // All the repository's Python, in any order of imports.
	run("mypy", "--strict", "--cache-dir", os.DevNull, ".")
	run("python", "-B", "-W", "ignore::ResourceWarning", "-m", "unittest", "typed_test", "routes_test")
}
