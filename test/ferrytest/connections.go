package ferrytest

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
)

var directoryConnections = regexp.MustCompile(`(?m)^ferry_cluster_connections_total\{.*protocol="(?:lookup|notice|watch)".*\} (\S+)$`)

// DirectoryConnections returns how many connections the nodes have made and accepted for the sake of their clusters'
// directories. Those of gossip, which go on when nothing changes, are left out.
func DirectoryConnections(nodes ...*Node) (total int) {
	for _, n := range nodes {
		n.tb.Helper()
		response, err := http.Get(n.URL() + "/metrics")
		Must(n.tb, err)
		text, err := io.ReadAll(response.Body)
		response.Body.Close()
		Must(n.tb, err)
		samples := directoryConnections.FindAllSubmatch(text, -1)
		if len(samples) == 0 {
			n.tb.Fatalf("the metrics of %s count no connections", n.Name)
		}
		for _, sample := range samples {
			count, err := strconv.ParseFloat(string(sample[1]), 64)
			Must(n.tb, err)
			total += int(count)
		}
	}
	return total
}
