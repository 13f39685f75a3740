package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// printShared says who has caught up with a cluster's shared definitions, if it has any.
func printShared(w io.Writer, status *client.SharedStatus) {
	if status == nil {
		return
	}
	names := map[string][]string{}
	for _, m := range status.Members {
		if m.Problems > 0 {
			m.Name += fmt.Sprintf(" (%s)", mqtext.Count(m.Problems, "problem"))
		}
		names[m.State] = append(names[m.State], m.Name)
	}
	line := mqtext.Count(status.Definitions, "shared definition")
	for _, state := range [][2]string{{"current", "caught up"}, {"behind", "behind"}, {"down", "down"}, {"declines", "declining"}, {"older", "on an older release"}} {
		if members := names[state[0]]; members != nil {
			line += fmt.Sprintf("; %s: %s", state[1], strings.Join(members, ", "))
		}
	}
	printf(w, "  %s\n", line)
}
