package mqsc

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// withSharing adds Ferry's own options for shared definitions to the rules of the objects that can be shared, and DISPLAY SHARED.
func withSharing(all []*rule) []*rule {
	cluster := nameOption("SHARED")
	for _, r := range all {
		switch {
		case !slices.Contains([]string{"QLOCAL", "QALIAS", "QREMOTE", "QUEUE", "TOPIC"}, r.objectType):
		case r.setsAttributes():
			r.options = slices.Concat(r.options, []option{cluster, nameOption("HOSTS").list(), flagOption("ADOPT")})
		case r.verb == "DELETE":
			r.options = slices.Concat(r.options, []option{cluster})
		}
	}
	return append(all, &rule{
		verb: "DISPLAY", objectType: "SHARED", name: genericName, types: []object.Type{object.QLocal, object.QAlias, object.QRemote, object.Topic},
		options: []option{inCluster, wordOption("TYPE", "ALL QLOCAL QALIAS QREMOTE TOPIC")},
		shows:   strings.Fields("SHARED TYPE HOSTS INSTANCE PROBLEM VERSION AUTHOR REPOS ALTDATE ALTTIME"),
	})
}

// IsShared reports that the command changes a cluster's shared definition, and not an object of this queue manager.
func (c Command) IsShared() bool {
	return slices.ContainsFunc([]string{"SHARED", "HOSTS", "ADOPT"}, func(keyword string) bool { return c.options[keyword].Keyword != "" })
}

// Setting writes an attribute so that a command can give it again.
func Setting(keyword string, v object.Value) string { return settingOf(keyword, v) }
