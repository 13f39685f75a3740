package ibmrest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type errorJSON struct {
	Type           string `json:"type"`
	MessageID      string `json:"msgId"`
	Message        string `json:"message"`
	Explanation    string `json:"explanation"`
	Action         string `json:"action"`
	CompletionCode int    `json:"completionCode"`
	ReasonCode     int    `json:"reasonCode"`
}

// errorBody uses IBM's status and message id where those are known. Otherwise the id is made from the status.
func errorBody(err error, described client.Error) (status int, body any) {
	var id string
	status, code, text := described.Status, reason.Code(described.Reason), described.Message
	switch {
	case errors.Is(err, web.ErrNoCSRFHeader):
		status, id = http.StatusBadRequest, "MQWB0100E"
		text = "the header " + web.IBMCSRFHeader + " is missing: send it, with any value"
	case code == reason.QMgrNameError:
		id = "MQWB0009E"
	case code == reason.PutInhibited || code == reason.ClusterPutInhibited || code == reason.GetInhibited:
		status = http.StatusMethodNotAllowed
	case status == http.StatusConflict || status == http.StatusInsufficientStorage:
		status = http.StatusInternalServerError
	}
	id = cmp.Or(id, fmt.Sprintf("MQWB9%dE", status))
	item := errorJSON{
		Type: "rest", MessageID: id, Message: id + ": " + text,
		Explanation: http.StatusText(status) + ".", Action: "Correct the cause that the message gives, and send the request again.",
	}
	if code != reason.None {
		item.CompletionCode, item.ReasonCode = 2, int(code)
		item.Explanation = fmt.Sprintf("%s: %s.", code.Name(), code.Meaning())
	}
	return status, map[string][]errorJSON{"error": {item}}
}
