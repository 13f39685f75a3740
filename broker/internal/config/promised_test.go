package config

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/test/promised"
)

// The settings of a block are taken from its answer to an unknown one.
func TestPromisedKeysRemain(t *testing.T) {
	answer := func(body, setting string) string {
		_, err := ReadFrom("n.hcl", oneText(fmt.Sprintf(body, setting)))
		return fmt.Sprint(err)
	}
	var names []string
	bodies := map[string]string{"": "%s = null"}
	for name, kind := range blockKinds {
		names, bodies[name+"."] = append(names, name), strings.Replace(kind.example(name), "...", "\n%s = null\n", 1)
	}
	for prefix, body := range bodies {
		if offered := regexp.MustCompile(`has no setting "zzzzzz"; use (.*)`).FindStringSubmatch(answer(body, "zzzzzz")); offered != nil {
			for _, setting := range regexp.MustCompile(`, | or `).Split(offered[1], -1) {
				names = append(names, prefix+setting)
			}
		}
	}
	needed := map[string]string{"channel": "type = \"SDR\"\n"}
	for _, key := range []string{"queue.type", "channel.chltype", "channel.start", "cluster.role", "cluster.seeds", "cluster.key"} {
		block, setting, _ := strings.Cut(key, ".")
		if body := strings.Replace(bodies[block+"."], "\n", "\n"+needed[block], 1); !strings.Contains(answer(body, setting), "has no attribute") {
			names = append(names, key)
		}
	}
	for _, form := range object.Forms() {
		for attribute := range form.All() {
			names = append(names, fmt.Sprintf("%s %s %s", form.TypeLabel(), attribute.Keyword, attribute.Name))
		}
	}
	promised.Check(t, "configuration", names)
}
