package object

import (
	goflag "flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = goflag.Bool("update", false, "write docs/reference/attributes.md again")

const referencePath = "../../../docs/reference/attributes.md"

const referenceIntro = `# Attributes

<!-- Generated from the tables in internal/mq/object by: go test ./internal/mq/object -update -->

Each attribute has a keyword and a name. [MQSC](mqsc.md) uses the keyword. The configuration file (HCL) and the
JSON API under /v1 use the name, and also accept the keyword in lower case. In both, an attribute whose two values
mean on and off also takes true and false.

The Support column says what Ferry does with the attribute:

| Support | Meaning |
|---|---|
| honoured | The attribute has the effect described. |
| kept | The attribute is stored and displayed, but has no effect. Any value but the default gives a warning. |
| refused | Any value but the default is an error, because ignoring it would mislead about safety, limits or data. |

The defaults are IBM MQ's, except that DEADQ names a queue, CONNAUTH is blank, and a new queue manager lifts MAXHANDS
and the MAXMSGL of the channels that govern applications. A new object takes its defaults from the SYSTEM default
object of its type, which you can alter. In a topic, ASPARENT takes the value of the nearest topic object above it in
the topic tree.

An attribute is kept only if that cannot mislead about safety, limits or data. The Support column gives the ground in
parentheses:

| Ground | Meaning |
|---|---|
`

var grounds = []ground{absentFeature, tuning, safer, reporting, fileDecides, note}

func TestEveryKeptAttributeStatesItsGround(t *testing.T) {
	for _, s := range schemas {
		for _, a := range s.attributes {
			reasons := map[Support][]string{a.Support: {a.Why}}
			for _, e := range a.exceptions {
				reasons[e.support] = append(reasons[e.support], e.why)
			}
			if keeps := reasons[Kept] != nil; keeps != slices.Contains(grounds, a.ground) {
				t.Errorf("%s of %s: kept is %t, and its ground is %q", a.Keyword, s.label(), keeps, a.ground.name)
			}
			if slices.Contains(slices.Concat(reasons[Kept], reasons[Refused]), "") {
				t.Errorf("%s of %s is kept or refused without a reason", a.Keyword, s.label())
			}
		}
	}
}

func TestReferencePageIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntro)
	for _, g := range grounds {
		fmt.Fprintf(&page, "| %s | %s |\n", g.name, g.meaning)
	}
	writeSection(&page, "Queue manager", qmgrTable)
	writeSection(&page, "Queues", queueTable)
	writeSection(&page, "Channels", channelTable)
	writeSection(&page, "Processes", processTable)
	writeSection(&page, "Namelists", namelistTable)
	writeSection(&page, "Topics", topicTable)
	writeSection(&page, "Subscriptions", subTable)
	writeSection(&page, "Multicast groups (COMMINFO)", comminfoTable)
	writeSection(&page, "Authentication information (AUTHINFO)", authInfoTable)
	writeSection(&page, "Listeners", listenerTable)
	writeSection(&page, "Services", serviceTable)
	if *update {
		if err := os.WriteFile(referencePath, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(referencePath)
	if err != nil || strings.ReplaceAll(string(stored), "\r\n", "\n") != page.String() {
		t.Fatalf("docs/reference/attributes.md is stale (%v): run go test ./internal/mq/object -update", err)
	}
}

func writeSection(page *strings.Builder, title string, table []Attribute) {
	fmt.Fprintf(page, "\n## %s\n\n", title)
	var members []*schema
	for _, s := range schemas {
		if &s.table[0] == &table[0] {
			members = append(members, s)
		}
	}
	if len(members) > 1 {
		page.WriteString("| Type | Default object | Support |\n|---|---|---|\n")
		for _, s := range members {
			support := "honoured"
			if s.form&doorChannels != 0 {
				support = "honoured if the channel [governs HTTP or AMQP clients](channels.md#channels-for-applications); otherwise kept (absent feature), since nobody can connect through it"
			} else if s.typ == ClientChannel {
				support = "kept (absent feature), with all its attributes that are not refused: " + noClients
			}
			fmt.Fprintf(page, "| %s | %s | %s |\n", shortLabel(s), s.template, support)
		}
		page.WriteString("\n")
	}
	page.WriteString("| Keyword | Name | Types | Values | Default | Meaning | Support |\n|---|---|---|---|---|---|---|\n")
	for _, a := range table {
		initial := a.Default.String()
		if a.Keyword == channelTypeAttribute.Keyword {
			initial = ""
		} else if a.Kind == Flag {
			initial = a.Format(a.Default)
		}
		keyword := a.Keyword
		if a.synonym != "" {
			keyword += ", " + a.synonym
		}
		fmt.Fprintf(page, "| %s | `%s` | %s | %s | %s | %s | %s |\n", keyword, a.Name, typesOf(a, members), a.Range(), initial, a.Description, supportOf(a))
	}
}

func shortLabel(s *schema) string {
	if s.kind != "" {
		return string(s.kind)
	}
	return string(s.typ)
}

func typesOf(a Attribute, members []*schema) string {
	var labels []string
	for _, s := range members {
		if a.forms == 0 || a.forms&s.form != 0 {
			labels = append(labels, shortLabel(s))
		}
	}
	if len(labels) == len(members) && len(members) > 1 {
		return "all"
	}
	return strings.Join(labels, " ")
}

func supportOf(a Attribute) string {
	describe := func(level Support, why string) string {
		text := level.String()
		if level == Kept {
			text += " (" + a.ground.name + ")"
		}
		return strings.TrimSuffix(text+": "+why, ": ")
	}
	support := describe(a.Support, a.Why)
	for _, e := range a.exceptions {
		support += fmt.Sprintf("; %s is %s", e.label, describe(e.support, e.why))
	}
	if a.ReadOnly {
		support += "; read-only"
	}
	if a.Secret {
		support += "; never shown"
	}
	return support
}
