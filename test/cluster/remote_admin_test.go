//go:build multinode

package cluster

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func ibmCommand(t *testing.T, at *ferrytest.Node, gateway, qmgr, command string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, at.URL()+"/ibmmq/rest/v2/admin/action/qmgr/"+qmgr+"/mqsc",
		strings.NewReader(`{"type": "runCommand", "parameters": {"command": "`+command+`"}}`))
	must(t, err)
	request.Header.Set("ibm-mq-rest-csrf-token", "")
	request.Header.Set("ibm-mq-rest-gateway-qmgr", gateway)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.Status + " " + string(body)
}

func TestAnyMemberRelaysAdministration(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	x := startOutside(t, qm1)
	for _, c := range []struct{ gateway, qmgr, want string }{
		{"QM2", "QM3", "QMNAME(QM3)"}, {"QM2", "QM2", "QMNAME(QM2)"}, {"", "QM3", "MQWB0009E"}, {"QM1", "QM3", "this is QM2"}, {"QM2", "qm3", "did you mean QM3"},
	} {
		if got := ibmCommand(t, qm2, c.gateway, c.qmgr, "DIS QMGR DEADQ"); !strings.Contains(got, c.want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
	qm2.Expect("DEF QL(MADE)", "mqsc --member QM3", 0)
	qm3.Expect("DIS QL(MADE)", "mqsc", 0)
	x.Expect("", "status --member QM1", 0, "Queue manager QM1")

	qm2.Expect("", "suspend QM3 --force", 0, "QM3 is suspended from cluster C")
	qm1.Await("", []string{"route", "Q"}, "the member is suspended")
	qm2.MustRun("", "resume", "QM3")
	qm1.Await("", []string{"route", "Q"}, "waits its turn")

	relayed, err := client.New(client.Config{URL: qm2.URL(), Member: "QM3"})
	must(t, err)
	if _, err := relayed.Get(t.Context(), "Q", client.GetOptions{}); err == nil || !strings.Contains(err.Error(), "is not relayed") {
		t.Errorf("a relayed get gives %v", err)
	}
	qm3.Kill()
	qm2.Expect("", "suspend QM3 --cluster C", 1, "QM3 must be running")
}

func TestAMemberCanRefuseRemoteAdministration(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "remote_admin = false")
	nodes[0].Expect("DEF QL(MADE)", "mqsc --member QM2", 20, "remote_admin = false")
	nodes[0].Expect("", "suspend QM2", 1, "remote_admin = false")
	nodes[0].Expect("", "drain", 0, "safe to stop")
}
