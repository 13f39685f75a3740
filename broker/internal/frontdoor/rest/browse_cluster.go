package rest

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// Page is a run of browsed messages. They name their queue managers only if the browse covers all instances of a cluster queue.
type Page struct {
	Found  []through.Browsed
	Cursor through.Cursor // It stays where it was if nothing was found.
	Missed []through.Missed
}

// LocalPage returns the page of the messages that a browse of one local queue has found.
func LocalPage(after queue.Key, found []queue.Browsed) Page {
	page := Page{Found: make([]through.Browsed, len(found)), Cursor: through.Cursor{Key: after}}
	for i, browsed := range found {
		page.Found[i].Browsed, page.Cursor.Key = browsed, browsed.Key
	}
	return page
}

// BrowsePage is Browse for a queue that may be a cluster queue. It covers all instances if there is none here, if allInstances
// is set, or if the cursor comes from such a browse, as it may from another member behind the same load balancer.
func BrowsePage(x *web.Exchange, name string, from through.Cursor, want queue.Want, selection queue.Selection, allInstances bool) (Page, error) {
	if x.Query.Err != nil {
		return Page{}, x.Query.Err
	}
	want.Match = cmp.Or(want.Match, selection.Match)
	if from.QMgr == "" && !x.Session.BrowsesCluster(name, allInstances) {
		found, err := Browse(x, name, from.Key, want, selection.Selector)
		return LocalPage(from.Key, found), err
	}
	browser, err := x.Session.OpenClusterBrowser(name, from, qmgr.InputOptions{Match: want.Match, Selector: selection.Selector, SelectorText: selection.Text})
	if err != nil {
		return Page{}, err
	}
	defer browser.Close()
	if from.QMgr == "" && from.Key != 0 {
		return Page{}, web.BadRequest("the cursor is from a browse of one queue instance: begin again, with all_instances=true on each request")
	}
	if selection.Selector != nil {
		done, err := x.AwaitLongSearch()
		if err != nil {
			return Page{}, err
		}
		defer done()
	}
	if err := ReservePage(x, want); err != nil {
		return Page{}, err
	}
	want.Wait = 0
	found, err := browser.Next(x.Context(), want)
	page, size := Page{Found: found, Cursor: from, Missed: browser.Missed()}, 0
	for _, browsed := range found {
		page.Cursor, size = through.Cursor{QMgr: browsed.QMgr, Key: browsed.Key}, size+len(browsed.Message.Content)
	}
	x.AnswerMemory.Resize(size)
	return page, err
}
