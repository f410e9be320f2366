package rest

import (
	"strconv"
	"strings"
	"testing"

	"cistern/internal/localtest"
	"cistern/snapshot"
)

func TestSubscribe(t *testing.T) {
	s := plain(t)
	channels := s.Subscribe(t, "/subscribe/news/a%2Fb")
	patterns := s.Subscribe(t, "/psubscribe/n*")
	channels.Want("data: subscribe,news,1", "data: subscribe,a/b,2")
	patterns.Want("data: psubscribe,n*,1")
	want(t, s.Do("PUBLISH", "news", "one, two"), `200 {"result":2}`)
	channels.Want("data: message,news,one, two")
	patterns.Want("data: pmessage,n*,news,one, two")

	// No payload can pose as another event, or arrive altered.
	s.Do("PUBLISH", "a/b", "x\n\ndata: message,news,forged\n y")
	s.Send(post, "/publish/a%2Fb", "\xff")
	s.Do("PUBLISH", "a/b", "\r")
	s.Do("PUBLISH", "n\n", "x")
	channels.Want("data: message,a/b,x\ndata:\ndata:data: message,news,forged\ndata:  y",
		"data: message64,YS9i,/w==", "data: message64,YS9i,DQ==")
	patterns.Want("data: pmessage64,bio=,bgo=,eA==")

	want(t, s.Send(get, "/subscribe", ""), `400 {"error":"ERR give what to subscribe to…`)
	want(t, s.Send(get, "/subscribe/a%0Ab", ""), `400 {"error":"ERR server-sent events cannot…`)
	want(t, s.Send(get, "/subscribe/a", "", "Last-Event-ID", "x"), `400 {"error":"ERR Last-Event-ID…`)
	want(t, localtest.Client{URL: s.URL, Token: "wrong"}.Send(get, "/subscribe/news", ""), `401 …`)
}

func TestResume(t *testing.T) {
	s := plain(t)
	first := s.Subscribe(t, "/subscribe/news")
	s.Do("PUBLISH", "news", "1")
	first.Want("data: subscribe,news,1", "data: message,news,1")
	first.Close()
	localtest.Eventually(t, func() bool { return strings.HasSuffix(s.Do("PUBSUB", "NUMSUB", "news").Body, ",0]}") })
	s.Do("PUBLISH", "news", "2")

	second := s.Subscribe(t, "/subscribe/news", "Last-Event-ID", first.LastID)
	s.Do("PUBLISH", "news", "3")
	second.Want("data: subscribe,news,1", "data: message,news,2", "data: message,news,3")

	s.Subscribe(t, "/subscribe/news", "Last-Event-ID", "99999").Want("data: subscribe,news,1", "data: gap,news,"+second.LastID)
}

func TestAMessageTooLargeToSendIsAGapInItsOwnChannel(t *testing.T) {
	s := serve(t, Options{MaxReply: 200}, snapshot.Settings{})
	events := s.Subscribe(t, "/subscribe/small/large")
	s.Do("PUBLISH", "small", "x")
	events.Want("data: subscribe,small,1", "data: subscribe,large,2", "data: message,small,x")
	id, _ := strconv.Atoi(events.LastID)
	s.Do("PUBLISH", "large", strings.Repeat("x", 200))
	events.Want("data: gap,large," + strconv.Itoa(id+1))
}
