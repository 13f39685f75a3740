package main

import (
	"errors"
	"time"

	"github.com/prometheus/procfs"
)

// usage is what some processes have used.
type usage struct {
	cpu      float64 // Seconds, user and system.
	resident float64 // MiB.
}

// usage sums over the deployment's processes and all their descendants.
func (d *deployment) usage() (total usage, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return total, err
	}
	stats := make(map[int]procfs.ProcStat, len(all))
	for _, p := range all {
		if stat, err := p.Stat(); err == nil { // Others' processes come and go.
			stats[p.PID] = stat
		}
	}
	roots := make(map[int]bool)
	for _, p := range d.processes {
		if _, alive := stats[p.running.Pid]; !alive {
			return total, errors.New("a server has exited")
		}
		roots[p.running.Pid] = true
	}
	for pid, stat := range stats {
		for pid != 0 && !roots[pid] {
			pid = stats[pid].PPID
		}
		if pid != 0 {
			total.cpu += stat.CPUTime()
			total.resident += float64(stat.ResidentMemory()) / (1 << 20)
		}
	}
	return total, nil
}

// settledUsage first waits, for some seconds at most, until the deployment uses next to no CPU. So work that a broker puts
// off is charged to it, and does not slow the next broker's run.
func (d *deployment) settledUsage() (usage, error) {
	const pause, quiet = 100 * time.Millisecond, 0.015
	before, err := d.usage()
	for deadline := time.Now().Add(3 * time.Second); err == nil && time.Now().Before(deadline); {
		time.Sleep(pause)
		var now usage
		now, err = d.usage()
		if now.cpu-before.cpu < quiet {
			return now, err
		}
		before = now
	}
	return before, err
}

// ownCPU returns the seconds of CPU that this process has used, with the children that it has waited for.
func ownCPU() (float64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	stat, err := self.Stat()
	stat.UTime += uint(stat.CUTime)
	stat.STime += uint(stat.CSTime)
	return stat.CPUTime(), err
}

// meter measures the CPU that a run costs the broker and the client.
type meter struct {
	deployment     *deployment
	broker, client float64
}

func startMeter(d *deployment) (meter, error) {
	broker, err := d.usage()
	client, clientErr := ownCPU()
	return meter{d, broker.cpu, client}, errors.Join(err, clientErr)
}

// sample is one run.
type sample struct {
	rate                 float64 // Messages a second.
	brokerCPU, clientCPU float64 // Microseconds a message.
}

func (m meter) stop(messages int64, seconds float64) (sample, error) {
	client, clientErr := ownCPU()
	broker, err := m.deployment.settledUsage()
	n := float64(messages)
	return sample{n / seconds, (broker.cpu - m.broker) * 1e6 / n, (client - m.client) * 1e6 / n}, errors.Join(err, clientErr)
}
