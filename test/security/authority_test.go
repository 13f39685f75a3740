package security

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const refused = "MQRC_NOT_AUTHORIZED"

func TestEveryAMQPOperationChecksAuthority(t *testing.T) {
	n, _ := startSecured(t, user("reader", `role = "reader"`)+user("other", `role = "application"`)+user("app", `role = "application"`)+`
		grant {
			users  = ["app"]
			queues = ["Q", "MODEL"]
			topics = ["t/#"]
			allow  = ["put", "get", "browse", "pub", "sub"]
		}`, "DEF QL(Q)\nDEF QL(SECRET)\nDEF QM(MODEL)")
	type operation func(*amqp.Session) error
	send := func(address string, properties amqp.MessageProperties) operation {
		return func(s *amqp.Session) error {
			sender, err := s.NewSender(testwait.Context(t), address, nil)
			if err != nil {
				return err
			}
			return sender.Send(testwait.Context(t), &amqp.Message{Value: "x", Properties: &properties}, nil)
		}
	}
	receive := func(address string, options amqp.ReceiverOptions) operation {
		return func(s *amqp.Session) error {
			_, err := s.NewReceiver(testwait.Context(t), address, &options)
			return err
		}
	}
	for name, c := range map[string]struct {
		do       operation
		admitted string
	}{
		"put":             {send("Q", amqp.MessageProperties{}), "app admin"},
		"put by to":       {send("", amqp.MessageProperties{To: new("Q")}), "app admin"},
		"put elsewhere":   {send("", amqp.MessageProperties{To: new("SECRET@QM1")}), "admin"},
		"put as another":  {send("Q", amqp.MessageProperties{UserID: []byte("boss")}), "admin"},
		"publish":         {send("topic://t/a", amqp.MessageProperties{}), "app admin"},
		"publish outside": {send("topic://tt", amqp.MessageProperties{}), "admin"},
		"get":             {receive("Q", amqp.ReceiverOptions{}), "app admin"},
		"get elsewhere":   {receive("SECRET", amqp.ReceiverOptions{}), "admin"},
		"model":           {receive("MODEL", amqp.ReceiverOptions{}), "app admin"},
		"temporary queue": {receive("", amqp.ReceiverOptions{DynamicAddress: true}), "other app admin"},
		"subscribe":       {receive("topic://t/+", amqp.ReceiverOptions{SourceDurability: amqp.DurabilityUnsettledState}), "app admin"},
		"subscribe above": {receive("topic://#", amqp.ReceiverOptions{}), "admin"},
	} {
		for who, view := range map[string]*ferrytest.Node{"reader": as(n, "reader"), "other": as(n, "other"), "app": as(n, "app"), "admin": n} {
			s, err := session(t, view)
			must(t, err)
			err = c.do(s)
			refusal, _ := errors.AsType[*amqp.Error](err)
			if allowed := strings.Contains(c.admitted, who); allowed && err != nil || !allowed && (refusal == nil || refusal.Condition != amqp.ErrCondUnauthorizedAccess) {
				t.Errorf("%s as %s: %v", name, who, err)
			}
		}
	}
	n.Expect("", "browse Q --json", 0, `"user_id":"app"`)
}

func TestTheCommandInARefusalGrantsWhatWasRefused(t *testing.T) {
	n, _ := startSecured(t, user("ann", `groups = ["sales"]`), "DEF QL(APP.IN)\nDEF TOPIC(T) TOPICSTR('t')\nDEF QL(QM2) USAGE(XMITQ)")
	ann := as(n, "ann")
	for _, command := range []string{"put APP.IN", "put APP.IN", "get APP.IN", "browse APP.IN", "pub t/a/b", "sub t/a/# --wait 0s", "put X --qmgr QM2", "pub no/object"} {
		fix := regexp.MustCompile(`(DEFINE TOPIC.*)?SET AUTHREC .*AUTHADD\(\w+\)`).FindString(ann.Expect("x", command, 1, refused))
		n.AwaitLog(fix)
		n.MQSC(strings.ReplaceAll(fix, ", and ", "\n"))
	}
	ann.Expect("x", "put X --qmgr QM2", 0)
	ann.Expect("", "get APP.IN", 0)
	ann.Expect("x", "pub no/object", 0)
	ann.Expect("x", "pub u", 1, refused)
	if log := n.Log(); !strings.Contains(log, `user=ann from=127.0.0.1 to="use GET on queue \"APP.IN\"" rule="AUTHREC PROFILE('APP.IN')`) {
		t.Error(log)
	}
}

func TestTheMostSpecificProfileOfEachGroupCounts(t *testing.T) {
	n, _ := startSecured(t, user("ann", `groups = ["SALES"]`)+user("rob", `role = "reader"`), `DEF QL(APP.IN)
		DEF QL(APP.SECRET)
		SET AUTHREC OBJTYPE(QMGR) GROUP('nobody') AUTHADD(CONNECT)
		SET AUTHREC PROFILE('APP.**') OBJTYPE(QUEUE) GROUP(SALES) PRINCIPAL('rob') AUTHADD(ALLMQI, DSP)
		SET AUTHREC PROFILE(APP.SECRET) OBJTYPE(QUEUE) GROUP(SALES) AUTHADD(NONE)
		SET CHLAUTH('X.*') TYPE(BLOCKUSER) USERLIST('a', 'b') DESCR('it''s so')`)
	dump := n.MustRun("", "dump")
	n.Stop()
	ann := as(n.Start(), "ann")
	ann.Expect("x", "put APP.IN", 0)
	ann.Expect("x", "put APP.SECRET", 1, refused)
	if shown := ann.MQSC("DIS Q(*)") + ann.Expect("x", "put APP.SECRE", 1, "2085"); strings.Count(shown, "QUEUE(") != 1 || strings.Contains(shown, "SECRET") {
		t.Error(shown)
	}
	as(n, "rob").Expect("", "browse APP.IN", 0)
	as(n, "rob").Expect("", "get APP.IN", 1, `role = "reader"`)
	n.Expect("DIS ENTAUTH PRINCIPAL('rob') OBJTYPE(QUEUE) OBJNAME(APP.IN)", "mqsc", 0, "AUTHLIST(BROWSE,DSP,INQ)")
	n.MQSC("DELETE AUTHREC PROFILE(APP.SECRET) OBJTYPE(QUEUE) GROUP(SALES)")
	ann.Expect("x", "put APP.SECRET", 0)

	restored := ferrytest.NewNode(t, "QM1").Start()
	restored.MQSC(dump)
	if restored.MustRun("", "dump") != dump {
		t.Error("the dump does not restore itself")
	}
}

func TestNoIndirectWayLeadsWhereAUserCannotGo(t *testing.T) {
	n, _ := startSecured(t, user("ann", "")+user("bob", ""), `DEF QL(SECRET)
		DEF QL(APP.IN)
		DEF QM(APP.MODEL) DEFTYPE(PERMDYN)
		DEF QA(APP.DOOR) TARGET(SECRET)
		DEF TOPIC(APP.T) TOPICSTR('app')
		DEF TOPIC(HIDDEN) TOPICSTR('hidden')
		DEF QA(APP.TOPIC) TARGTYPE(TOPIC) TARGET(HIDDEN)
		DEF QR(APP.SELF) RQMNAME(QM1)
		SET AUTHREC OBJTYPE(QMGR) GROUP('nobody') AUTHADD(CONNECT)
		SET AUTHREC PROFILE('APP.**') OBJTYPE(QUEUE) GROUP('nobody') AUTHADD(ALL, CRT)
		SET AUTHREC PROFILE('APP.**') OBJTYPE(TOPIC) GROUP('nobody') AUTHADD(PUB, SUB, CRT)
		SET AUTHREC PROFILE('SYSTEM.BROKER.**') OBJTYPE(QUEUE) GROUP('nobody') AUTHADD(PUT)`)
	ann, bob := as(n, "ann"), as(n, "bob")
	for _, command := range []string{"put APP.IN --report coa-data --reply-to SECRET", "put APP.TOPIC", "put SECRET --qmgr APP.SELF", "dynamic APP.MODEL --name PAYROLL"} {
		ann.Expect("x", command, 1, refused)
	}
	for _, command := range []string{
		"DEF QA(APP.A) TARGET(SECRET)", "DEF QR(APP.R) RNAME(SECRET) RQMNAME(QM1)", "ALTER QL(APP.IN) STREAMQ(SECRET)", "ALTER QL(APP.IN) BOQNAME(SECRET)",
		"DEF QA(APP.L) LIKE(APP.DOOR)", "DEF SUB(S) TOPICSTR('app') DEST(SECRET)", "DEF SUB(S) TOPICSTR('hidden') DEST(APP.IN)", "DEF TOPIC(APP.U) TOPICSTR('hidden/x')",
		"SET AUTHREC PROFILE('**') OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(ALL)",
	} {
		ann.Expect(command, "mqsc", 10, "AMQ8135E")
	}
	for _, pairs := range [][]string{{"RegSub", "app", "SECRET"}, {"RegSub", "hidden", "APP.IN"}} {
		m, err := client.RFH{Pairs: []client.NameValue{{Name: "MQPSCommand", Value: pairs[0]}, {Name: "MQPSTopic", Value: pairs[1]}, {Name: "MQPSQName", Value: pairs[2]}}}.Message()
		must(t, err)
		m.Type, m.ReplyToQueue = 1, "SECRET"
		_, err = ann.Client().Put(t.Context(), client.ControlQueue, client.PutOptions{}, m)
		must(t, err)
	}
	n.Await("", []string{"dlq"}, "Found 2", refused)
	n.AwaitDepth("SECRET", 0)

	ann.Expect("x", "put APP.DOOR", 0)
	ann.Expect("", "sub app --durable MINE --wait 0s", 0)
	bob.Expect("", "sub --durable MINE --wait 0s", 1, refused)
	bob.Expect("DELETE SUB(MINE)", "mqsc", 10, "AMQ8135E")
	own := strings.TrimSpace(ann.MustRun("", "dynamic", "APP.MODEL"))
	ann.Expect("", "get "+own, 0)
	bob.Expect("", "get "+own, 1, refused)
	for _, who := range []*ferrytest.Node{ann, bob} {
		result, err := who.Client().Put(t.Context(), "APP.IN", client.PutOptions{IdempotencyKey: "1"}, client.Text("x"))
		if err != nil || result.Repeated {
			t.Errorf("%+v, %v", result, err)
		}
	}
}

func TestWhatAUserMayChangeAndLearn(t *testing.T) {
	n, _ := startSecured(t, user("ann", "")+user("app", `role = "application"`), `DEF QL(SECRET)
		DEF QL(APP.IN)
		DEF QM(APP.MODEL) DEFTYPE(PERMDYN)
		DEF SUB(HR) TOPICSTR('hr') DEST(SECRET)
		SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('ann') AUTHADD(CONNECT, CHG)
		SET AUTHREC PROFILE('**') OBJTYPE(CHANNEL) PRINCIPAL('ann') AUTHADD(CRT)
		SET AUTHREC PROFILE('APP.**') OBJTYPE(QUEUE) GROUP('nobody') AUTHADD(ALL, CRT)`)
	ann, app := as(n, "ann"), as(n, "app")
	for _, command := range []string{
		"ALTER QMGR REPOS(C)", "ALTER QMGR DEADQ(APP.IN)", "ALTER QMGR PARENT(P)", "DEF QL(APP.C) LIKE(SECRET)", "ALTER SUB(HR)", "DEF SUB(S) LIKE(HR)",
		"DEF CHL(C.QM1) CHLTYPE(CLUSRCVR) CLUSTER(C) CONNAME('127.0.0.1(1)')",
	} {
		ann.Expect(command, "mqsc", 10, "AMQ8135E")
	}
	if shown := ann.Expect("DELETE SUB(HRX)", "mqsc", 10); strings.Contains(shown, "mean") {
		t.Error(shown)
	}
	ann.MQSC("ALTER QMGR DESCR(X)")
	app.MQSC("ALTER QL(APP.IN) TRIGGER TRIGDPTH(3) PUT(DISABLED)")
	app.Expect("ALTER QL(APP.IN) TRIGGER MAXDEPTH(1)", "mqsc", 10, "CHG")
	app.MQSC("DELETE QL(" + strings.TrimSpace(app.MustRun("", "dynamic", "APP.MODEL")) + ")")
	app.Expect("", "sub SYSTEM.TEMPORARY/x --durable D --wait 0s", 1, "no durable")
	app.Expect("x", "pub SYSTEM.TEMPORARY/x --retain", 1, "retains nothing")
}

func TestRevokedAccessEndsAtOnce(t *testing.T) {
	const grant = "grant {\nusers = [\"app\"]\ntopics = [\"t\"]\nallow = [\"sub\"]\n}\n"
	app := user("app", `role = "application"`)
	n, ca := startSecured(t, app+grant, "")
	as(n, "app").Expect("", "sub t --durable D --wait 0s", 0)
	queue := regexp.MustCompile(`SYSTEM.MANAGED.DURABLE.\w+`).FindString(n.MQSC("DIS SUB(D) DEST"))
	as(n, "app").Expect("", "get "+queue, 0)
	n.Configure(ca.HCL + app)
	n.MustRun("", "reload")
	as(n, "app").Expect("", "get "+queue, 1, refused)

	n.MQSC("DEF QL(Q)\nSET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(GET)")
	ended := make(chan error)
	go func() {
		_, err := as(n, "app").Client().Get(t.Context(), "Q", client.GetOptions{Wait: testwait.Timeout})
		ended <- err
	}()
	n.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(1)")
	n.Configure(ca.HCL)
	n.MustRun("", "reload")
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "log in again") {
		t.Errorf("got %v", err)
	}
	audit, err := os.ReadFile(filepath.Join(n.Dir, "audit.log"))
	must(t, err)
	for _, want := range []string{`"was":"role=application`, `topics=[t] allow=[SUB]"`, `"set":"SET AUTHREC PROFILE('Q')`} {
		if !strings.Contains(string(audit), want) {
			t.Errorf("the audit log lacks %s:\n%s", want, audit)
		}
	}
}

func TestEachDoorFollowsItsChannelAndNoScriptLoosensTheFile(t *testing.T) {
	n, ca := startSecured(t, "amqp_channel = \"APP.AMQP\"\n"+user("ann", `role = "application"`), `DEF QL(Q)
		SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
		SET CHLAUTH('APP.*') TYPE(USERMAP) CLNTUSER('ann') ADDRESS('127.*') USERSRC(CHANNEL)`)
	ann := as(n, "ann")
	ann.Expect("x", "put Q", 1, "SYSTEM.DEF.SVRCONN is blocked", "CHLAUTH('*') TYPE(ADDRESSMAP)")
	_, err := session(t, ann)
	must(t, err)
	n.Expect("DIS CHLAUTH(APP.AMQP) MATCH(RUNCHECK) ADDRESS('192.0.2.1') CLNTUSER('ann')", "mqsc", 0, "USERSRC(NOACCESS)")
	n.MQSC("SET CHLAUTH(APP.AMQP) TYPE(BLOCKUSER) USERLIST('ann')")
	if _, err := session(t, ann); err == nil || !strings.Contains(err.Error(), "BLOCKUSER") {
		t.Errorf("got %v", err)
	}

	files := ca.Issue(certs.Request{Name: "ann"})
	certified := n.As(ferrytest.Login{Certificate: files.Certificate, Key: files.Key})
	n.MQSC(`SET CHLAUTH(SYSTEM.DEF.SVRCONN) TYPE(SSLPEERMAP) SSLPEER('CN=a*') MCAUSER('putter')
		SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('putter') AUTHADD(PUT)`)
	certified.Expect("x", "put Q", 0)
	n.MQSC("DEF AUTHINFO(STRICT) AUTHTYPE(IDPWOS) CHCKCLNT(REQUIRED)\nALTER QMGR CONNAUTH(STRICT)\nREFRESH SECURITY(*) TYPE(CONNAUTH)")
	certified.Expect("x", "put Q", 1, "CHCKCLNT(REQUIRED)")

	n.MQSC(`ALTER AUTHINFO(STRICT) CHCKCLNT(NONE) ADOPTCTX(NO)
		ALTER QMGR CHLAUTH(DISABLED)
		ALTER CHL(SYSTEM.DEF.SVRCONN) MCAUSER('mqm')
		SET AUTHREC PROFILE('**') OBJTYPE(QUEUE) PRINCIPAL('mqm', 'ann') AUTHADD(ALL)`)
	n.As(ferrytest.Login{}).Expect("x", "put Q", 1, "log in")
	ann.Expect("DELETE QL(Q) PURGE", "mqsc", 10, `role = "application"`)
	n.MQSC("ALTER CHL(SYSTEM.DEF.SVRCONN) SSLCIPH(ANY_TLS12_OR_HIGHER) SSLCAUTH(REQUIRED)")
	ann.Expect("x", "put Q", 1, "client certificate")
	certified.Expect("x", "put Q", 0)
}
