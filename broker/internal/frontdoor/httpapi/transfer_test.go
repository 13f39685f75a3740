package httpapi

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func TestTransfersAreRepeatedAfterALostAnswer(t *testing.T) {
	n, ctx := withQueue(t, "DEFINE QLOCAL(R)"), t.Context()
	n.put("1", "2", "3")
	var file bytes.Buffer
	if saved := ok(n.Save(ctx, "Q", &file, client.SaveOptions{}))(t); saved.Messages != 3 {
		t.Fatal(saved)
	}
	n.loseAnswers.Store(1)
	if got := ok(n.retrying().Load(ctx, "R", bytes.NewReader(file.Bytes()), client.LoadOptions{}))(t); got.Earlier != 3 || got.Put != 0 {
		t.Errorf("%+v", got)
	}
	n.loseAnswers.Store(1)
	if got := ok(n.retrying().Move(ctx, "Q", "R", client.MoveOptions{Selection: client.Selection{Count: 1}, IdempotencyKey: "k"}))(t); got.Earlier != 1 {
		t.Errorf("%+v", got)
	}
	n.refused(second(n.Move(ctx, "Q", "R", client.MoveOptions{Selection: client.Selection{Count: 2}, IdempotencyKey: "k"})), reason.OptionsError)
	n.are(n.browse("R"), "1", "2", "3", "1")
	n.holds("2", "3")
}

func TestTransfersSelect(t *testing.T) {
	n, ctx := withQueue(t, "DEFINE QLOCAL(R)"), t.Context()
	messages := texts("property", "correlation", "group", "id", "stored", "none")
	messages[0].Properties, messages[1].CorrelationText, messages[2].GroupID = client.Properties{"n": client.Long(1)}, "order 7", client.ID{1}
	ids := ok(n.Put(ctx, "Q", client.PutOptions{}, messages...))(t).MessageIDs
	for _, selection := range []client.Selection{
		{StoredIDs: []string{n.browse("Q")[4].StoredID}}, {MessageIDs: []client.ID{ids[3], {9}}}, {GroupID: client.ID{1}}, {CorrelationText: "order 7"}, {Selector: "n = 1"},
	} {
		ok(n.Move(ctx, "Q", "R", client.MoveOptions{Selection: selection}))(t)
	}
	for _, blank := range []client.Selection{{Selector: " "}, {StoredIDs: []string{""}}, {Count: -1}} {
		if _, err := n.Move(ctx, "Q", "R", client.MoveOptions{Selection: blank}); err == nil {
			t.Errorf("%+v is accepted", blank)
		}
	}
	n.are(n.browse("R"), "stored", "id", "group", "correlation", "property")
	n.holds("none")
}

func TestAStoppedMoveHasTheStatusOfItsErrorAndItsCount(t *testing.T) {
	n := withQueue(t, "DEFINE QLOCAL(R) MAXDEPTH(1)")
	n.put("1", "2")
	if answer := n.callAs("", http.MethodPost, "/v1/queues/Q/move?to=R", ""); answer.Code != http.StatusConflict || !strings.Contains(answer.Body.String(), `"put":1,`) {
		t.Error(answer.Code, answer.Body)
	}
}

func TestAReaderCannotHaveMessagesRelayed(t *testing.T) {
	n := withUsers(t)
	for _, path := range []string{"save", "messages", "messages/" + strings.Repeat("1", 32)} {
		r, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/v1/queues/Q/"+path, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer reader")
		r.Header.Set(memberHeader, "OTHER")
		n.api.Load().ServeHTTP(answer, r)
		if answer.Code != http.StatusForbidden {
			t.Error(path, answer.Code, answer.Body)
		}
	}
}

func TestAFileGivesNoAuthority(t *testing.T) {
	n := withUsers(t)
	asAdmin := func(command string) {
		if answer := n.callAs("admin", http.MethodPost, "/v1/mqsc", command); !strings.Contains(answer.Body.String(), "MQRC_NONE") {
			t.Fatal(answer.Body)
		}
	}
	asAdmin("DEFINE QLOCAL(SECRET)")
	files := 0
	load := func(user, fields string) int {
		files++
		file := fmt.Sprintf("{\"ferry_messages\":1,\"id\":\"%d\"}\n{\"n\":1,\"text\":\"x\",%s}\n{\"end\":{}}", files, fields)
		return n.callAs(user, http.MethodPost, "/v1/queues/Q/load?edited=true", file).Code
	}
	claim := amqpcodec.Properties{UserID: []byte("admin")}
	needContext := []string{
		`"user_id":"admin"`, `"properties":{"JMSXUserID":"admin"}`, `"publication":{"topic":"other"}`,
		`"amqp_head":"` + base64.StdEncoding.EncodeToString(claim.Append(nil)) + `"`,
	}
	needMore := []string{
		`"transmission":{"queue":"SECRET","qmgr":"FAR"}`, `"publication":{"topic":"t","forwarding":"x"}`, `"publication":{"topic":"t","retain":true}`,
		`"report":2048,"reply_to_queue":"SECRET"`, `"publication":{"topic":"$SYS/Ferry/Events/x"}`,
	}
	expect := func(user string, want int, cases ...string) {
		t.Helper()
		for _, fields := range cases {
			if got := load(user, fields); got != want {
				t.Errorf("%s loads %s: %d, want %d", user, fields, got, want)
			}
		}
	}
	expect("app", http.StatusOK, `"user_id":"app"`, `"publication":{"topic":"t"}`)
	expect("app", http.StatusForbidden, append(needContext, needMore...)...)
	move := func(to string) int { return n.callAs("app", http.MethodPost, "/v1/queues/Q/move?to="+to, "").Code }
	expect("admin", http.StatusOK, `"user_id":"admin"`)
	asAdmin("DEFINE QLOCAL(OWN)")
	asAdmin("SET AUTHREC PROFILE(OWN) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT)")
	if ungranted, foreign := move("SECRET"), move("OWN"); ungranted != http.StatusForbidden || foreign != http.StatusForbidden {
		t.Errorf("a move without PUT gives %d, and one without PASSALL %d", ungranted, foreign)
	}
	asAdmin("SET AUTHREC PROFILE(OWN) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PASSALL)")
	if code := move("OWN"); code != http.StatusOK {
		t.Errorf("a move with PASSALL gives %d", code)
	}
	asAdmin("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT, SETALL)")
	expect("app", http.StatusOK, needContext...)
	expect("app", http.StatusForbidden, needMore...)
	expect("admin", http.StatusOK, needMore...)
}
