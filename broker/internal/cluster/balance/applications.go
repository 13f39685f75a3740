package balance

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// SettingName names the shared setting that lists the applications that may be moved.
const SettingName = "balance"

const (
	maxPatterns   = 256
	maxNameLength = 256
)

// generatedSuffix is the UUID that Qpid JMS appends to its jms.clientIDPrefix, with any separator before it.
var generatedSuffix = regexp.MustCompile(`[-_.]?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// ApplicationName returns the part of a container id that all the instances of an application share: what comes before
// the first colon, without a generated suffix.
func ApplicationName(container string) string {
	name, _, _ := strings.Cut(container, ":")
	if name = generatedSuffix.ReplaceAllString(name, ""); name == "" {
		return container
	}
	return name
}

// CheckPatterns refuses a list that has an item which no application's name could match.
func CheckPatterns(patterns []string) error {
	if len(patterns) > maxPatterns {
		return reason.Errorf(reason.AttributeValueError, "the list has %d applications, and may have %d: use patterns such as 'orders*'", len(patterns), maxPatterns)
	}
	for _, pattern := range patterns {
		switch {
		case pattern == "" || len(pattern) > maxNameLength || strings.ContainsFunc(pattern, func(r rune) bool { return !unicode.IsPrint(r) }):
			return reason.Errorf(reason.AttributeValueError, "%.60q is not an application's name: give 1 to %d printable characters", pattern, maxNameLength)
		case strings.Contains(pattern, ":"):
			return reason.Errorf(reason.AttributeValueError, "%q has a colon, and an application's name is the part of its client id before the first colon: give only that", pattern)
		case strings.Contains(strings.TrimSuffix(pattern, "*"), "*"):
			return reason.Errorf(reason.AttributeValueError, "%q has a * before its end: give a name, or the start of one followed by *", pattern)
		}
	}
	return nil
}

// Patterns returns the applications that a cluster may move.
func (b *Balancer) Patterns(cluster string) []string { return b.Shared.Setting(cluster, SettingName) }

// SetPatterns replaces that list on every member. ctx must carry an administrator.
func (b *Balancer) SetPatterns(ctx context.Context, cluster string, patterns []string) error {
	if err := CheckPatterns(patterns); err != nil {
		return err
	}
	return b.Shared.Set(ctx, cluster, SettingName, slices.Compact(slices.Sorted(slices.Values(patterns))))
}

func (b *Balancer) lists(cluster, application string) bool {
	return slices.ContainsFunc(b.Patterns(cluster), func(pattern string) bool { return mqsc.Match(pattern, application) })
}

// clusterOf returns the first cluster, by name, that lists an application, or "" if none does. It takes no lock.
func (b *Balancer) clusterOf(application string) string {
	for _, cluster := range b.Clusters.Connected() {
		if b.lists(cluster, application) {
			return cluster
		}
	}
	return ""
}
