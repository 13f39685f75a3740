package configs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	reference, _ := filepath.Glob("../../docs/reference/*.md")
	for _, page := range slices.Concat(pages, reference, []string{"../../README.md"}) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchorsOf(target), link[2]) {
				t.Errorf("%s has the broken link %s", page, link[0])
			}
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	text, _ := os.ReadFile(page)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(string(text), -1) {
		anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^a-z0-9 _-]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

// The page runs as it is written, except for its ports.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/getting-started.md")
	if err != nil {
		t.Fatal(err)
	}
	page, first, dir := string(text), ferrytest.NewNode(t, "QM1"), t.TempDir()
	nodes := []*ferrytest.Node{first, ferrytest.NewNode(t, "EAST"), ferrytest.NewNode(t, "WEST")}
	for i, n := range nodes {
		page = strings.NewReplacer(ferrytest.Loopback(1414+i), n.Address(), ferrytest.Loopback(9080+i), ferrytest.Loopback(n.HTTPPort)).Replace(page)
	}
	var output []byte
	_, noCurl := exec.LookPath("curl")
	waiting := nodes[1:]
	for _, block := range regexp.MustCompile("(?s)```(sh|hcl)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		switch {
		case block[1] == "hcl":
			n := waiting[0]
			n.Configure(block[2])
			n.Args, waiting = []string{"--data", n.Dir}, waiting[1:]
		case block[2] == "ferry serve &\n":
			first.Start()
		case strings.HasPrefix(block[2], "ferry serve --config"):
			nodes[1].Start()
			nodes[2].Start()
		case strings.HasPrefix(block[2], "curl") && noCurl != nil:
			t.Log("curl is not installed, so a put and a get by command stand in for it")
			first.MustRun("one tea", "put", "ORDERS")
			output = append(output, first.MustRun("", "get", "ORDERS")...)
		default:
			shell := exec.Command("sh", "-ec", block[2])
			shell.Dir, shell.Env = dir, append(os.Environ(), "FERRY_URL="+first.URL(), "PATH="+filepath.Dir(ferrytest.Binary())+":"+os.Getenv("PATH"))
			printed, err := shell.CombinedOutput()
			output = append(output, printed...)
			if err != nil {
				t.Fatalf("%s gave %v:\n%s", block[2], err, printed)
			}
		}
	}
	for text, times := range map[string]int{"one coffee": 2, "one tea": 1, "one croissant": 1} {
		if strings.Count(string(output), text) != times {
			t.Errorf("%q is not shown %d times:\n%s", text, times, output)
		}
	}
}
