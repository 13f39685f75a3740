package cluster

import (
	"slices"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// QueuesOf lists the queues that a member has published. Only a full repository can tell.
func (m *Manager) QueuesOf(cluster, qmid string) ([]repository.Object, error) {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return nil, err
	}
	objects, known := ms.repository.ObjectsOf(qmid)
	if !known {
		return nil, reason.Errorf(reason.ClusterResolutionError,
			"%s does not have the whole directory of cluster %s: ask the member itself, or a full repository", m.QMgr.Name(), cluster)
	}
	return slices.DeleteFunc(objects, func(o repository.Object) bool { return o.Kind == repository.MemberNote }), nil
}

// IsSharedIn reports whether a cluster is known to have a queue. It does not wait, so it suits only a name that is in use here.
func (m *Manager) IsSharedIn(cluster, queue string) bool {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return false
	}
	answer, _ := m.directory.cachedAnswer(ms, queue)
	return len(answer.Instances) > 0
}
