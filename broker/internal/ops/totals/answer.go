package totals

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

const (
	typeLocal   = "local"
	typeHolding = "holding"
)

// MemberQueues answers for this queue manager, or from the directory for another member. The answer is short if the caller
// knows the definitions and most queues are idle. It has nothing of other clusters, to which the caller may not belong.
func (s *Service) MemberQueues(cluster, qmid, known string) (answer client.MemberQueues, err error) {
	if qm := s.Relay.QMgr; s.Relay.IsSelf(qmid) {
		defs := qm.Catalog.Definitions(object.Queues)
		answer.Holding = s.holding(defs)
		maps.DeleteFunc(answer.Holding, func(queue string, _ client.QueueFigures) bool { return !s.Relay.Clusters.IsSharedIn(cluster, queue) })
		defs = slices.DeleteFunc(defs, func(def object.Definition) bool { return !slices.Contains(def.Clusters(qm.Catalog), cluster) })
		answer.Queues, answer.Figures = describe(defs), s.figures(defs)
	} else if answer.Queues, err = s.published(cluster, qmid); err != nil {
		return answer, err
	}
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(answer.Queues) // They hold only text, numbers and flags.
	if answer.Digest = hex.EncodeToString(digest.Sum(nil)[:16]); answer.Digest == known {
		answer.Queues = nil
	}
	return answer, nil
}

func (s *Service) published(cluster, qmid string) (queues []client.MemberQueue, err error) {
	objects, err := s.Relay.Clusters.QueuesOf(cluster, qmid)
	for _, o := range objects {
		if o.Kind == repository.QueueManagerAlias {
			o.Kind = repository.RemoteQueue
		}
		queues = append(queues, client.MemberQueue{Name: o.Name, Type: typeWord(object.Type(o.Kind)), PutInhibited: o.PutInhibited})
	}
	return queues, err
}

// typeWord turns QLOCAL into local, and so on.
func typeWord(t object.Type) string { return strings.ToLower(strings.TrimPrefix(string(t), "Q")) }

func describe(defs []object.Definition) []client.MemberQueue {
	queues := make([]client.MemberQueue, len(defs))
	for i, def := range defs {
		queues[i] = client.MemberQueue{
			Name: def.Name(), Type: typeWord(def.Type()),
			PutInhibited: !object.Put.Of(def), GetInhibited: def.Type() != object.QRemote && !object.Get.Of(def),
		}
		if def.Type() == object.QLocal {
			queues[i].MaxDepth = object.MaxDepth.Of(def)
		}
	}
	return queues
}

// figures leaves out the queues whose figures are all zero.
func (s *Service) figures(defs []object.Definition) map[string]client.QueueFigures {
	busy := map[string]client.QueueFigures{}
	for _, def := range defs {
		status, _ := s.Relay.QMgr.QueueStatus(def.Name())
		f := client.QueueFigures{Depth: status.Depth, OldestAgeSeconds: int64(status.OldestAge.Seconds()), Consumers: status.Inputs, Producers: status.Outputs}
		if put, get := s.Rates(def.Name()); put != nil && get != nil {
			f.PutRate, f.GetRate = *put, *get
		}
		if status.FullAt != "" {
			f.Full = 1
		}
		if f != (client.QueueFigures{}) {
			busy[def.Name()] = f
		}
	}
	return busy
}

// holding gives only depths and ages, since the hosts count the consumers here and what those take.
func (s *Service) holding(defs []object.Definition) map[string]client.QueueFigures {
	held := map[string]client.QueueFigures{}
	for _, def := range defs {
		if queue, isHolding := catalog.HeldFor(def); isHolding {
			if status, _ := s.Relay.QMgr.QueueStatus(def.Name()); status.Depth > 0 {
				held[queue] = client.QueueFigures{Depth: status.Depth, OldestAgeSeconds: int64(status.OldestAge.Seconds())}
			}
		}
	}
	return held
}
