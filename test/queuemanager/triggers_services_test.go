package queuemanager

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// asProgram, as its first argument, makes the test binary act as a triggered program or a service.
const asProgram = "program"

// program puts its arguments on RAN. Then with "drain" it empties Q, and with "stay" it waits for SIGTERM.
func program(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := client.New(client.Config{URL: os.Getenv("FERRY_URL")})
	if err != nil {
		return err
	}
	fmt.Println("running", args[0])
	body, _ := json.Marshal(args)
	if _, err = c.Put(ctx, "RAN", client.PutOptions{}, client.Message{Body: body}); err != nil {
		return err
	}
	switch args[0] {
	case "drain":
		_, err = c.Get(ctx, "Q", client.GetOptions{Max: 100})
	case "stay":
		<-ctx.Done()
	}
	return err
}

func programPath(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func nextRun(t *testing.T, node *ferrytest.Node) (args []string) {
	t.Helper()
	got, err := node.Client().Get(t.Context(), "RAN", client.GetOptions{Wait: testwait.Timeout})
	if len(got) == 0 || json.Unmarshal(got[0].Body, &args) != nil {
		t.Fatalf("no program ran: %v", err)
	}
	return args
}

// startTriggered marks the test as parallel, and starts a node whose queue Q triggers the program.
func startTriggered(t *testing.T, hcl, arguments, environment, attributes string) *ferrytest.Node {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1")
	node.Configure("log_level = \"info\"\n" + hcl)
	node.Start().MQSC(fmt.Sprintf("DEF QL(RAN)\nDEF PROCESS(P) APPLICID('\"%s\" %s %s') ENVRDATA('%s') USERDATA('for you')\n"+
		"DEF QL(Q) TRIGGER PROCESS(P) INITQ(SYSTEM.DEFAULT.INITIATION.QUEUE) %s", programPath(t), asProgram, arguments, environment, attributes))
	return node
}

func allowProgramBlock(t *testing.T, arguments string) string {
	return fmt.Sprintf("allow_program { command = [%q, %q, %s] }\n", programPath(t), asProgram, arguments)
}

const monitorBlock = "trigger_monitor {}\n"

func TestTheMonitorPassesTriggerDataAsOneArgumentAndUsesNoShell(t *testing.T) {
	node := startTriggered(t, "", `drain "two words" $(id);`, "|tail", "TRIGDATA('`id` $HOME')")
	interrupt := node.Background("trigger-monitor")
	node.MustRun("one", "put", "Q")
	args := nextRun(t, node)
	if len(args) != 5 || !slices.Equal(args[:3], []string{"drain", "two words", "$(id);"}) || args[4] != "|tail" {
		t.Fatalf("the arguments are %q", args)
	}
	data := args[3]
	if len(data) != 732 || !strings.HasPrefix(data, "TMC    2Q ") || !strings.HasPrefix(data[104:], "`id` $HOME ") ||
		!strings.HasPrefix(data[556:], "for you ") || strings.TrimSpace(data[684:]) != "QM1" {
		t.Fatalf("the trigger data is %q", data)
	}

	node.AwaitDepth("Q", 0)
	node.Kill()
	node.Start().MustRun("two", "put", "Q")
	nextRun(t, node)
	if output, code := interrupt(); code != 0 {
		t.Errorf("the monitor ended with %d:\n%s", code, output)
	}
}

func TestAFirstTriggerFiresAgainWhileMessagesSit(t *testing.T) {
	node := startTriggered(t, monitorBlock+allowProgramBlock(t, `"idle"`), "idle", "", "")
	node.MustRun("one", "put", "Q")
	nextRun(t, node)
	nextRun(t, node)
}

func TestEveryStartsProgramsSideBySideWithAnAmpersand(t *testing.T) {
	node := startTriggered(t, monitorBlock+allowProgramBlock(t, `"stay"`), "stay", "&", "TRIGTYPE(EVERY) TRIGMPRI(5)")
	node.MustRun("too low", "put", "Q", "--priority=4")
	for range 3 {
		node.MustRun("high", "put", "Q", "--priority=5")
		if args := nextRun(t, node); len(args) != 2 {
			t.Fatalf("the arguments are %q", args)
		}
	}
	node.Stop()
	if started := strings.Count(node.Log(), "started a program"); started != 3 {
		t.Errorf("%d programs were started", started)
	}
}

func TestDepthFiresOnceAndTurnsItselfOff(t *testing.T) {
	node := startTriggered(t, monitorBlock+allowProgramBlock(t, `"..."`), "idle", "", "TRIGTYPE(DEPTH) TRIGDPTH(3)")
	node.MustRun("1\n2", "put", "Q")
	wantMQSCOutput(t, node, "DIS QL(Q) TRIGGER", " TRIGGER\n")
	node.MustRun("3", "put", "Q")
	nextRun(t, node)
	wantMQSCOutput(t, node, "DIS QL(Q) TRIGGER", "NOTRIGGER")
	node.MQSC("ALTER QL(Q) TRIGGER")
	nextRun(t, node)
}

func TestAQueueIsTriggeredAgainOnceItsProgramCanStart(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"EVERY", "DEPTH"} {
		t.Run(kind, func(t *testing.T) {
			node := startTriggered(t, monitorBlock+allowProgramBlock(t, `"drain"`), "forbidden", "", "TRIGTYPE("+kind+")")
			node.MustRun("one", "put", "Q")
			node.AwaitLog("cannot start a program")
			node.MQSC(fmt.Sprintf(`ALTER PROCESS(P) APPLICID('"%s" program drain')`, programPath(t)))
			node.AwaitDepth("Q", 0)
		})
	}
}

func TestTheNodeStartsOnlyWhatItsFileAllows(t *testing.T) {
	node := startTriggered(t, monitorBlock+allowProgramBlock(t, `"idle"`), "drain", "", "")
	node.MustRun("one", "put", "Q")
	node.AwaitLog(strings.TrimSpace(allowProgramBlock(t, `"drain"`)))
	define := fmt.Sprintf("DEF SERVICE(S) REPLACE STARTCMD('%s') ", programPath(t))
	wantMQSCOutput(t, node, define+"STARTARG('program drain')\nSTART SERVICE(S)", "AMQ8135E", "allow_program")
	wantMQSCOutput(t, node, define+"STARTARG('program idle') STDOUT('../journal/x')\nSTART SERVICE(S)", "AMQ8135E", "allow_output")
	if ran, left := node.Depth("RAN"), node.Depth("Q"); ran != 0 || left != 1 {
		t.Errorf("%d programs ran, and left %d messages", ran, left)
	}
}

func TestAServiceRunsWithItsQueueManager(t *testing.T) {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1")
	node.Configure(allowProgramBlock(t, `"stay", "+QMNAME+"`))
	node.Start().MQSC(fmt.Sprintf("DEF QL(RAN)\nDEF SERVICE(S) SERVTYPE(SERVER) CONTROL(QMGR) STARTCMD('%s') STARTARG('program stay +QMNAME+') "+
		"STDOUT('+MQ_Q_MGR_DATA_PATH+errors/s.log') STOPCMD('/not/allowed')\nSTART SERVICE(S)", programPath(t)))
	if args := nextRun(t, node); !slices.Equal(args, []string{"stay", "QM1"}) {
		t.Fatalf("the arguments are %q", args)
	}
	wantMQSCOutput(t, node, "DIS SVSTATUS(S)\nSTART SERVICE(S)\nDELETE SERVICE(S)", "STATUS(RUNNING)", "running already", "stop it first")
	node.Stop()

	nextRun(t, node.Start())
	node.MQSC("STOP SERVICE(S)\nDELETE SERVICE(S)")
	if output, err := os.ReadFile(filepath.Join(node.Dir, "errors", "s.log")); string(output) != "running stay\nrunning stay\n" {
		t.Errorf("the output is %q, %v", output, err)
	}
}
