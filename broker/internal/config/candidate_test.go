package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

const nodesSecret = "the-secret-of-the-node"

const runningText = `
data = "data"
mqsc = ["a.mqsc"]
locals { key = file("key") }
cluster "C" { key = local.key }
cluster "D" { key = env("CANDIDATE_KEY") }
queue "Q" { description = "in ${env("CANDIDATE_SITE")}" }
`

func writeTexts(t *testing.T, texts map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range texts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func runningFile(t *testing.T) *File {
	t.Helper()
	t.Setenv("CANDIDATE_KEY", nodesSecret)
	t.Setenv("CANDIDATE_OTHER", nodesSecret)
	t.Setenv("CANDIDATE_SITE", "Oslo")
	dir := writeTexts(t, map[string]string{"node.hcl": runningText, "key": nodesSecret, "other": nodesSecret, "a.mqsc": "DEFINE QLOCAL(A)"})
	running, err := Read(filepath.Join(dir, "node.hcl"))
	if err != nil {
		t.Fatal(err)
	}
	return running
}

func sentText(text string) client.Configuration {
	return client.Configuration{Path: "/elsewhere/copy.hcl", Sources: map[string]string{"copy.hcl": text}}
}

func TestACopyWithoutItsInputsHasTheNodesValues(t *testing.T) {
	running := runningFile(t)
	sent := sentText(strings.Replace(runningText, `["a.mqsc"]`, `["a.mqsc", "b.mqsc"]`, 1) + `queue "R" { description = env("CANDIDATE_SITE") }`)
	sent.Files, sent.Variables = map[string]string{"b.mqsc": "DEFINE QLOCAL(B)"}, map[string]string{"CANDIDATE_KEY": "the-shell-has-another-key"}
	copied, err := running.ReadCandidate(sent, nil)
	if err != nil {
		t.Fatal(err)
	}
	if copied.DataDir != running.DataDir || !reflect.DeepEqual(copied.ClusterKeys, running.ClusterKeys) {
		t.Errorf("the copy has the data %s and the keys %s", copied.DataDir, copied.ClusterKeys)
	}
	if len(copied.Commands) != 2 || copied.Commands[1].At.Path != filepath.FromSlash("/elsewhere/b.mqsc") {
		t.Errorf("the commands are %v", copied.Commands)
	}
	if got := fmt.Sprint(copied.Public); got != "map[CANDIDATE_SITE:Oslo]" {
		t.Errorf("the variables are %s", got)
	}
}

// Each candidate has to fail, and in the same words whether or not the node has what it asks for.
func TestACandidateCannotReadOrGuessTheNodesInputs(t *testing.T) {
	running := runningFile(t)
	dir := filepath.Dir(running.Path)
	additions := []string{
		`queue "X" { description = local.key }`,
		`queue "X" { description = file("key") }`,
		`queue "X" { description = file("other") }`,
		fmt.Sprintf(`queue "X" { description = file(%q) }`, filepath.Join(dir, "other")),
		`queue "X" { description = env("CANDIDATE_KEY") }`,
		`queue "X" { description = env("CANDIDATE_OTHER") }`,
		`cluster "E" { key = env("CANDIDATE_KEY") }`,
		`dead_letter_handler { rules = "key" }`,
	}
	texts := []string{
		strings.Replace(runningText, `"a.mqsc"`, `"key"`, 1),
		strings.Replace(runningText, `file("key")`, `file("other")`, 1),
		strings.Replace(runningText, `env("CANDIDATE_KEY")`, `env("CANDIDATE_KEY") == "`+nodesSecret+`" ? "0123456789abcdef" : "short"`, 1),
	}
	for _, addition := range additions {
		texts = append(texts, runningText+addition)
	}
	faults := func() (all []string) {
		for _, text := range texts {
			_, err := running.ReadCandidate(sentText(text), nil)
			if err == nil || strings.Contains(err.Error(), nodesSecret) {
				t.Fatalf("the candidate\n%s\ngives %v", text, err)
			}
			all = append(all, err.Error())
		}
		return all
	}
	with := faults()
	t.Setenv("CANDIDATE_OTHER", "")
	if err := os.Remove(filepath.Join(dir, "other")); err != nil {
		t.Fatal(err)
	}
	if without := faults(); !reflect.DeepEqual(with, without) {
		t.Errorf("the faults\n%q\ndiffer from\n%q", with, without)
	}
}

func TestGatherTakesWhatItCanReadDespiteManyFaults(t *testing.T) {
	t.Setenv("CANDIDATE_SITE", "Oslo")
	var text strings.Builder
	for i := range 2 * maxFaults {
		fmt.Fprintf(&text, "queue \"Q%d\" { description = file(\"missing%[1]d\") }\n", i)
	}
	text.WriteString(`queue "Z" { description = "${file("last")} ${env("CANDIDATE_SITE")}" }`)
	dir := writeTexts(t, map[string]string{"a.hcl": text.String(), "b.hcl": `mqsc = ["s.mqsc"]`, "last": "x", "s.mqsc": "* none", "unnamed": "y"})
	got, err := Gather(dir)
	want := client.Configuration{
		Path: dir, Sources: map[string]string{"a.hcl": text.String(), "b.hcl": `mqsc = ["s.mqsc"]`},
		Files: map[string]string{"last": "x", "s.mqsc": "* none"}, Variables: map[string]string{"CANDIDATE_SITE": "Oslo"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it has the files %v and the variables %v, with the error %v", got.Files, got.Variables, err)
	}
}

func TestACandidateLooksUpOnlyTheOSUsersThatTheNodeNames(t *testing.T) {
	if !osuser.Supported {
		t.Skip("os_users needs Linux")
	}
	const named = `os_users = ["root", "1234"]`
	if _, err := runningFile(t).ReadCandidate(sentText(named), nil); err == nil || !strings.Contains(err.Error(), "a plan looks up only") {
		t.Errorf("a name that the node does not have gives %v", err)
	}
	running, err := Read(filepath.Join(writeTexts(t, map[string]string{"node.hcl": `os_users = ["root"]`}), "node.hcl"))
	if err != nil {
		t.Fatal(err)
	}
	if copied, err := running.ReadCandidate(sentText(named), nil); err != nil || fmt.Sprint(copied.OSUsers) != "[0 1234]" {
		t.Errorf("the node's own name and a number give %v", err)
	}
}

func (noInputs) UserID(string) (string, error) { return "", os.ErrNotExist }
