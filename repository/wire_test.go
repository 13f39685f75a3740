package repository

import (
	"encoding/json"
	"testing"
)

// Members on other releases, and stored files, use these keys, whatever the fields are called.
func TestMessagesAndFilesKeepTheirKeys(t *testing.T) {
	t.Parallel()
	const (
		group    = `{"epoch":1,"id":"G"}`
		at       = `{"group":` + group + `,"index":2}`
		date     = `"2026-01-02T03:04:05Z"`
		record   = `{"data":{},"updated":` + date + `}`
		listings = `[{"qmid":"A","name":"QM","full":true,"member":` + record + `,"object":` + record + `}]`
		member   = `{"qmid":"A","name":"QM","address":"h:1"}`
		ban      = `{"incarnation":1,"by":"QM","at":` + date + `}`
		version  = `{"incarnation":1,"counter":2}`
		status   = `{"version":` + version + `,"digest":"d","ban":` + ban + `}`
		process  = `{"id":"P","started":` + date + `,"where":"here","instance":"a"}`
		excluded = `{"clashes":[{"holder":` + member + `,"newcomer":` + member + `,"sameName":true,"channels":["C"]}],` +
			`"removed":[{"qmid":"A","name":"QM","by":"B","at":` + date + `,"channels":["C"]}],"withdrawn":[{"name":"QM","at":` + date + `}]}`
	)
	for text, value := range map[string]any{
		`{"from":"A","incarnation":1,"process":` + process + `,"group":` + group + `,"forwarded":true,"roster":true,"hello":true,` +
			`"query":{"names":{"Q":"d"},"seen":` + at + `,"inherited":{"A":"QM"}},` +
			`"join":{"voter":"A/1","voting":true},"leave":"A/1"}`: &request{},
		`{"error":"e","refusal":"r","greeting":{"qmid":"A","name":"QM","receivers":["C"],"process":` + process + `,"callerAt":"h:1"},` +
			`"roster":[` + member + `],"findings":{"at":` + at + `,"sure":true,"unsure":"u","informed":true,"awaited":{"A":"QM"},` +
			`"entries":{"Q":{"digest":"d","listings":` + listings + `}},"withheld":true,"fulls":` + listings + `,"disputes":` + excluded +
			`,"standing":` + status + `},"outcome":{"refusal":"base","standing":` + status + `,"from":1,"index":2,"names":["Q"]}}`: &reply{},
		`{"name":"QM","suspended":true,"draining":true,"standby":true,"held":true,"voter":"1","at":` + at + `,"sure":true}`: &gossipState{},
		`{"run":"R","forget":["Q"],"query":{"seen":` + at + `,"ahead":["A"]},"incarnation":1,"ready":true,"ack":1}`:         &watchMessage{},
		`{"at":` + at + `,"summary":{"at":` + at + `,"standing":` + status + `,"uncommitted":{"A":` + version + `},"committed":{"B":` + version +
			`}},"changes":{"Q":{"digest":"d","listings":` + listings + `,"base":"b","gone":["B"]}},"recheck":["R"]}`: &watchFrame[entryChange]{},
		`{"at":` + at + `,"from":1,"names":["Q"]}`:                                                 &notice{},
		`{"suspended":true,"draining":true,"receivers":[{"channel":"C"}],"instances":{"a":"h:1"}}`: &memberRecord{},
		`{"format":1,"version":` + version + `,"digest":"d","published":"p","address":"h:1","ban":` + ban +
			`,"full":true,"record":"{}","listed":{"group":` + group + `,"members":{"A":"QM"}}}`: &ownState{},
		`{"format":1,"entries":{"Q":{"digest":"d","listings":` + listings + `,"origin":` + group + `,"confirmed":` + date + `}},` +
			`"fulls":` + listings + `,"disputes":` + excluded + `,"reached":{"C [h:1]":` + group + `},"clock":` + date +
			`,"silences":{"A":{"heard":` + date + `,"since":` + date + `}}}`: &cacheFile{},
	} {
		if err := json.Unmarshal([]byte(text), value); err != nil {
			t.Errorf("%T: %v", value, err)
		} else if got := string(encode(value)); got != text {
			t.Errorf("%T is encoded as\n%s, want\n%s", value, got, text)
		}
	}
}
