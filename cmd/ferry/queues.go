package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newQueuesCommand() *cobra.Command {
	table := &objectTable[client.Queue]{
		plural:   "queues",
		headings: strings.Fields("QUEUE TYPE DEPTH MAXDEPTH OLDEST CONSUMERS PRODUCERS CLUSTER NOTES"),
		name:     func(q client.Queue) string { return q.Name },
		isIdle:   func(q client.Queue) bool { return statusOf(q).Depth == 0 },
		cells:    queueCells,
	}
	table.read = func(ctx context.Context, c *client.Client, options client.ListOptions) ([]client.Queue, error) {
		if !table.json {
			options.Fields = strings.Fields("type status max_depth cluster cluster_namelist usage put get target remote_name remote_queue_manager")
		}
		return readAll(ctx, c.Resources().Queues.List, options)
	}
	command := &cobra.Command{
		Use:   "queues [PATTERN]",
		Short: "List queues, with their depths and consumers",
		Example: `  ferry queues
  ferry queues 'ORDERS*' --member '*'
  ferry queues --where 'depth>0' --where 'consumers=0' --sort age`,
	}
	table.register(command)
	command.Flags().Func("sort", "the `order` of the queues: name (the default), depth for the deepest first, or age for the oldest message first", func(order string) error {
		switch order {
		case "name":
			table.compare = nil
		case "depth":
			table.compare = func(a, b client.Queue) int { return cmp.Compare(statusOf(b).Depth, statusOf(a).Depth) }
		case "age":
			table.compare = func(a, b client.Queue) int {
				return cmp.Or(cmp.Compare(statusOf(b).OldestAgeSeconds, statusOf(a).OldestAgeSeconds), cmp.Compare(statusOf(b).Depth, statusOf(a).Depth))
			}
		default:
			return errors.New("give name, depth or age")
		}
		return nil
	})
	return command
}

// statusOf returns zeros for a queue that is not local.
func statusOf(q client.Queue) client.QueueStatus { return *cmp.Or(q.Status, new(client.QueueStatus)) }

func queueCells(q client.Queue) []string {
	var depth, maxDepth, oldest, consumers, producers string
	if s := q.Status; s != nil {
		depth, consumers, producers = strconv.Itoa(s.Depth), strconv.Itoa(s.Consumers), strconv.Itoa(s.Producers)
		maxDepth = fmt.Sprintf("%.0f", q.Attributes["max_depth"])
		if s.Depth > 0 {
			oldest = (time.Duration(s.OldestAgeSeconds) * time.Second).String()
		}
	}
	return []string{q.Name, q.Type, depth, maxDepth, oldest, consumers, producers, textOf(q.Attributes, "cluster"), strings.Join(queueNotes(q), ", ")}
}

func queueNotes(q client.Queue) (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	a := q.Attributes
	note(q.Type == "alias", "to "+cmp.Or(textOf(a, "target"), "nothing"))
	note(q.Type == "remote", "to "+cmp.Or(textOf(a, "remote_name"), "any queue")+" at "+cmp.Or(textOf(a, "remote_queue_manager"), "any queue manager"))
	note(textOf(a, "usage") == "XMITQ", "transmission queue")
	note(textOf(a, "cluster_namelist") != "", "in the clusters of "+textOf(a, "cluster_namelist"))
	note(a["put"] == false, "puts inhibited")
	note(a["get"] == false, "gets inhibited")
	status := statusOf(q)
	note(status.UncommittedPuts+status.UncommittedGets > 0, fmt.Sprintf("%d held or uncommitted", status.UncommittedPuts+status.UncommittedGets))
	return notes
}
