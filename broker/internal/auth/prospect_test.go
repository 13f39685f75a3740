package auth_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
)

func TestAProspectIsJudgedByTheMemberThatItWouldMoveTo(t *testing.T) {
	qm := qmgrtest.New(t, "QM2")
	authority, err := auth.Open(auth.Config{QMgr: qm.Manager, Logger: hclog.NewNullLogger(), Policy: auth.Policy{
		Users: []auth.User{{Name: "ada", Role: auth.Admin}},
	}})
	qmgrtest.Must(t, err)
	_, err = authority.SetRule(auth.Rule{Profile: "CLOSED", Type: "ADDRESSMAP", Address: "192.0.2.*", Source: "NOACCESS"}, "ADD")
	qmgrtest.Must(t, err)
	for _, c := range []struct {
		user, channel string
		admitted      bool
	}{{"ada", "SYSTEM.DEF.AMQP", true}, {"bob", "SYSTEM.DEF.AMQP", false}, {"", "SYSTEM.DEF.AMQP", false}, {"ada", "CLOSED", false}} {
		sent, err := json.Marshal(auth.Prospect{Subscriber: auth.Subscriber{Name: c.user, Login: c.user}, BySecret: true, Address: netip.MustParseAddr("192.0.2.1")})
		qmgrtest.Must(t, err)
		var prospect auth.Prospect
		qmgrtest.Must(t, json.Unmarshal(sent, &prospect))
		if _, err := authority.WouldAdmit(auth.Door{Name: "AMQP", Channel: c.channel}, prospect); (err == nil) != c.admitted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
