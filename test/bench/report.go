package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

const crowdedFerry = "Ferry, crowded"

// report gathers what the workloads measured.
type report struct {
	rates     []rateRow
	backlogs  []backlogRow
	idleRows  []idleRow
	failovers []failoverRow
	matching  []float64 // Nanoseconds, among 100 subscriptions and among 100,000.
}

// rateRow holds the medians of one broker's runs.
type rateRow struct {
	workload, title, broker string
	sample
	slowest, fastest float64
	// Cores that were busy, on average, during a run.
	brokerCores, clientCores float64
}

type backlogRow struct {
	broker             string
	resident, recovery float64
}

type failoverRow struct {
	backlog int64
	seconds []float64 // Sorted.
}

type idleRow struct {
	state                  string
	setUp, resident, cores float64
}

func (r *report) addRates(w workload, broker string, samples []sample) {
	sorted := func(measure func(sample) float64) (values []float64) {
		for _, s := range samples {
			values = append(values, measure(s))
		}
		slices.Sort(values)
		return values
	}
	rates := sorted(func(s sample) float64 { return s.rate })
	r.rates = append(r.rates, rateRow{
		workload: w.name, title: w.title, broker: broker, slowest: rates[0], fastest: rates[len(rates)-1],
		sample: sample{
			rate:      median(rates),
			brokerCPU: median(sorted(func(s sample) float64 { return s.brokerCPU })),
			clientCPU: median(sorted(func(s sample) float64 { return s.clientCPU })),
		},
		brokerCores: median(sorted(func(s sample) float64 { return s.rate * s.brokerCPU / 1e6 })),
		clientCores: median(sorted(func(s sample) float64 { return s.rate * s.clientCPU / 1e6 })),
	})
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// ratesOf returns zeros for a workload that was not run.
func (r *report) ratesOf(workload, broker string) sample {
	for _, row := range r.rates {
		if row.workload == workload && row.broker == broker {
			return row.sample
		}
	}
	return sample{}
}

func (r *report) backlogOf(broker string) backlogRow {
	for _, row := range r.backlogs {
		if row.broker == broker {
			return row
		}
	}
	return backlogRow{}
}

// target holds if more/less is at least factor. A zero for either means that it was not measured.
type target struct {
	claim              string
	more, less, factor float64
}

func (r *report) targets() []target {
	rate := func(workload string, factor float64) target {
		return target{workload + ": Ferry's rate over RabbitMQ's", r.ratesOf(workload, ferry).rate, r.ratesOf(workload, rabbitMQ).rate, factor}
	}
	cpu := func(workload string, factor float64) target {
		return target{workload + ": RabbitMQ's CPU over Ferry's", r.ratesOf(workload, rabbitMQ).brokerCPU, r.ratesOf(workload, ferry).brokerCPU, factor}
	}
	overBest := func(workload string, factor float64) target {
		t := target{claim: workload + ": Ferry's rate over the best peer's", more: r.ratesOf(workload, ferry).rate, factor: factor}
		if one, other := r.ratesOf(workload, rabbitMQ).rate, r.ratesOf(workload, nats).rate; one > 0 && other > 0 {
			t.less = max(one, other)
		}
		return t
	}
	var slowest float64
	for _, row := range r.failovers {
		slowest = max(slowest, slices.Max(row.seconds))
	}
	ours, theirs := r.backlogOf(ferry), r.backlogOf(rabbitMQ)
	matching := slices.Concat(r.matching, []float64{0, 0})
	return []target{
		overBest("A", 1.25),
		rate("B", 2), cpu("B", 4), rate("C", 2), cpu("C", 5), rate("L", 4), rate("H", 2.5), rate("P", 3), rate("R", 3),
		{"G: Ferry's rate through a member over its rate in H", r.ratesOf("G", ferryCluster).rate, r.ratesOf("G", ferry).rate, 0.7},
		overBest("B3", 2), overBest("C3", 2), {"K: 2 s over the slowest failover", 2, slowest, 1},
		{"M: matches a second among 100,000 subscriptions over those among 100", matching[0], matching[1], 1.0 / 3},
		{"F: RabbitMQ's memory over Ferry's", theirs.resident, ours.resident, 15},
		{"F: RabbitMQ's time to first message over Ferry's", theirs.recovery, ours.recovery, 20},
	}
}

func (r *report) print(w io.Writer, o options) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	defer table.Flush()
	if len(r.rates) > 0 {
		fmt.Fprintf(table, "\n%d cores, RabbitMQ %s, NATS %s. Medians of %d × %v; every message arrived once.\n",
			runtime.NumCPU(), rabbitMQVersion, natsVersion, o.rounds, o.duration)
		r.printRates(table)
	}
	if len(r.backlogs) > 0 {
		fmt.Fprintf(table, "\nF: backlog of %d\tResident MiB\tkill -9 to first message\n", o.backlog)
		for _, row := range r.backlogs {
			fmt.Fprintf(table, "%s\t%.0f\t%.2f s\n", row.broker, row.resident, row.recovery)
		}
	}
	if len(r.failovers) > 0 {
		fmt.Fprint(table, "\nK: backlog\tKills\tkill -9 to an acknowledged put\tSlowest\n")
		for _, row := range r.failovers {
			fmt.Fprintf(table, "%d\t%d\t%.2f s\t%.2f s\n", row.backlog, len(row.seconds), median(row.seconds), slices.Max(row.seconds))
		}
	}
	if len(r.idleRows) > 0 {
		fmt.Fprint(table, "\nS: Ferry at rest\tSet-up\tResident MiB\tCPU, of a core\n")
		for _, row := range r.idleRows {
			fmt.Fprintf(table, "%s\t%.1f s\t%.0f\t%.1f%%\n", row.state, row.setUp, row.resident, 100*row.cores)
		}
	}
	r.printTargets(table)
}

func (r *report) printRates(table io.Writer) {
	fmt.Fprint(table, "\nWorkload\tBroker\tMessages/s\tRange\tFerry's is\tBroker µs\tClient µs\tBroker cores\tClient cores\n")
	for i, row := range r.rates {
		name, ratio := "", ""
		if i == 0 || r.rates[i-1].workload != row.workload {
			name = row.workload + ": " + row.title
		}
		if ours := r.ratesOf(row.workload, ferry).rate; ours > 0 && row.broker != ferry {
			ratio = fmt.Sprintf("%.2f×", ours/row.rate)
		}
		fmt.Fprintf(table, "%s\t%s\t%.0f\t%.0f-%.0f\t%s\t%.1f\t%.1f\t%.2f\t%.2f\n",
			name, row.broker, row.rate, row.slowest, row.fastest, ratio, row.brokerCPU, row.clientCPU, row.brokerCores, row.clientCores)
	}
}

func (r *report) printTargets(table io.Writer) {
	measured := slices.DeleteFunc(r.targets(), func(t target) bool { return t.more == 0 || t.less == 0 })
	if len(measured) > 0 {
		fmt.Fprint(table, "\nTarget\tMeasured\tWanted\t\n")
	}
	for _, t := range measured {
		verdict := "met"
		if t.more/t.less < t.factor {
			verdict = "MISSED"
		}
		fmt.Fprintf(table, "%s\t%.2f×\t%.3g×\t%s\n", t.claim, t.more/t.less, t.factor, verdict)
	}
}
