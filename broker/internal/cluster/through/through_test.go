package through

import (
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

func TestOnlyAMessageThatLiesUntouchedIsOverdue(t *testing.T) {
	untouched, taken, failed := queue.Unheld{Key: 1}, queue.Unheld{Key: 2}, queue.Unheld{Key: 3}
	failedAgain := queue.Unheld{Key: 3, Backouts: 1}
	var lying lyingTimes
	start := time.Now()
	for _, look := range []struct {
		after      time.Duration
		found, due []queue.Unheld
	}{
		{0, []queue.Unheld{untouched, taken, failed}, nil},
		{linger / 2, []queue.Unheld{untouched, failedAgain}, nil},
		{linger, []queue.Unheld{untouched, taken, failedAgain}, []queue.Unheld{untouched}},
		{2 * linger, []queue.Unheld{taken, failedAgain}, []queue.Unheld{taken, failedAgain}},
	} {
		if due := lying.overdue(look.found, start.Add(look.after)); !slices.Equal(due, look.due) {
			t.Errorf("after %v: %v, want %v", look.after, due, look.due)
		}
	}
}

func FuzzCursor(f *testing.F) {
	for _, text := range []string{"", "0", "ff@QM1", "@QM1", "1@", "x"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if cursor, ok := ParseCursor(text); ok {
			if again, ok := ParseCursor(cursor.String()); !ok || again != cursor {
				t.Fatalf("%q is %+v, and then %+v", text, cursor, again)
			}
		}
	})
}

func FuzzPage(f *testing.F) {
	m := qmgrtest.Text("body")
	m.BackoutCount, m.Redelivered = 2, true
	page := encodePage([]queue.Browsed{{Key: 5, Message: m}, {Key: 7, Message: m}})
	if found, err := decodePage(page, 4); err != nil || len(found) != 2 || qmgrtest.Body(found[1].Message) != "body" || found[1].Message.BackoutCount != 2 {
		f.Fatalf("the page came back as %+v, %v", found, err)
	}
	f.Add(page, uint64(4))
	f.Add(page, uint64(5))
	f.Add(page[:len(page)-1], uint64(0))
	f.Fuzz(func(t *testing.T, page []byte, after uint64) {
		found, _ := decodePage(page, queue.Key(after))
		for _, browsed := range found {
			if uint64(browsed.Key) <= after {
				t.Fatalf("key %d does not follow %d", browsed.Key, after)
			}
			after = uint64(browsed.Key)
		}
	})
}
