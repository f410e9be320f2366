package function

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"cistern/internal/fleet"
	"cistern/internal/localtest"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

const (
	name        = "acme"
	urlDomain   = "abc.lambda-url.us-east-1.on.aws"
	apiDomain   = "abc.execute-api.us-east-1.amazonaws.com"
	timeout     = 10 * time.Second
	preludeEnds = "\x00\x00\x00\x00\x00\x00\x00\x00"
)

var want = localtest.Want

func storeWithTenant(t *testing.T) store.Store {
	root := store.Remote(store.NewMemory())
	// The shared zstd encoder holds a channel, which cannot serve two of synctest's bubbles.
	localtest.AddTenant(t, root, name, snapshot.Settings{Codec: snapshot.LZ4})
	return root
}

func environment(t *testing.T, root store.Store) *Function {
	tenants := fleet.New(root, fleet.Options{Budget: snapshot.NewBudget(64 << 20)})
	t.Cleanup(func() { tenants.Close(context.Background()) })
	return New(Options{Fleet: tenants, Tenant: name, Streaming: true, Logger: slog.New(slog.DiscardHandler)})
}

// invoke goes through aws-lambda-go's own decoding and encoding.
func invoke(t *testing.T, f *Function, payload string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	reply, err := lambda.NewHandler(f.Handle).Invoke(ctx, []byte(payload))
	if ctx.Err() != nil || len(reply) > MaxPayload {
		t.Errorf("Lambda would have failed this invocation: %v, %d bytes", ctx.Err(), len(reply))
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return string(reply)
}

// event is built with AWS's own type, so that our field names are checked against theirs.
func event(domain, path, body string, change ...func(*events.APIGatewayV2HTTPRequest)) string {
	e := events.APIGatewayV2HTTPRequest{
		Version: "2.0", Body: body, Headers: map[string]string{"authorization": "Bearer " + localtest.Writer(name)},
	}
	e.RawPath, e.RawQueryString, _ = strings.Cut(path, "?")
	e.RequestContext.DomainName, e.RequestContext.Stage, e.RequestContext.HTTP.Method = domain, "$default", http.MethodPost
	for _, change := range change {
		change(&e)
	}
	payload, _ := json.Marshal(e)
	return string(payload)
}

func withHeader(name, value string) func(*events.APIGatewayV2HTTPRequest) {
	return func(e *events.APIGatewayV2HTTPRequest) { e.Headers[name] = value }
}

// response reads a reply as the endpoint would.
func response(t *testing.T, reply string) localtest.Response {
	t.Helper()
	prelude, body, streamed := strings.Cut(reply, preludeEnds)
	var r events.APIGatewayV2HTTPResponse
	if err := json.Unmarshal([]byte(prelude), &r); err != nil {
		t.Fatalf("%v: %.200s", err, reply)
	}
	if !streamed {
		body = r.Body
	}
	if r.IsBase64Encoded {
		decoded, _ := base64.StdEncoding.DecodeString(body)
		body = string(decoded)
	}
	return localtest.Response{Status: r.StatusCode, Body: body}
}

func TestDirectInvocations(t *testing.T) {
	root := storetest.Record(store.Remote(store.NewMemory()))
	f := environment(t, root)
	want(t, response(t, invoke(t, f, event(apiDomain, "/ping", ""))), `401 …`)
	want(t, invoke(t, f, `{"maintain":true}`), `{…"more":false}`)
	if puts := root.Counts().Puts; puts != 0 {
		t.Errorf("an HTTP event or maintenance wrote %d times to a missing tenant", puts)
	}
	for _, step := range [][2]string{
		{`{"commands":[["SET","k",1],["LPOP","k"]],"atomic":false}`, `{"results":[{"result":"OK"},{"error":"WRONGTYPE…"}]}`},
		{`{"commands":[["INCR","k"],["GET"]],"atomic":true}`, `error: EXECABORT…`},
		{`{"commands":[["INCR","k"]],"idempotencyKey":"a"}`, `{"results":[{"result":2}]}`},
		{`{"commands":[["INCR","k"]],"idempotencyKey":"a"}`, `{"results":[{"result":2}]}`},
		{`{"commands":[["GET","k"]],"encoding":"base64","tenant":"other"}`, `{"results":[{"result":"Mg=="}]}`},
		{`{"commands":"GET k"}`, `error: ERR the body must be JSON that holds an array of commands…`},
		{`{}`, `error: ERR the event must be…`},
		{`{"commands":[["PING"]],"maintain":true}`, `error: ERR the event must be…`},
		{`{"version":"1.0","httpMethod":"GET","path":"/ping"}`, `error: ERR the event must be…`},
	} {
		want(t, invoke(t, f, step[0]), step[1])
	}
	for _, command := range []string{"GET", "INCR"} {
		root.Reset()
		if invoke(t, f, `{"commands":[["`+command+`","k"]]}`); root.Counts().Requests() != 1 {
			t.Errorf("a warm %s made %v", command, root.Calls())
		}
	}

	operator, err := tenant.Open(root, name, tenant.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer operator.Close()
	if err := operator.Delete(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, f := range []*Function{f, environment(t, root)} {
		want(t, invoke(t, f, `{"commands":[["SET","k",1]]}`), "error: …")
	}
}

func TestHTTPEvents(t *testing.T) {
	f := environment(t, storeWithTenant(t))
	encoded := func(e *events.APIGatewayV2HTTPRequest) { e.IsBase64Encoded = true }
	staged := func(e *events.APIGatewayV2HTTPRequest) { e.RequestContext.Stage = "live" }
	for _, step := range [][2]string{
		{event(urlDomain, "/echo/a%2Fb%2541", ""), `200 {"result":"a/b%41"}`},
		{event(apiDomain, "/echo/100% a%41", ""), `200 {"result":"100% a%41"}`},
		{event(urlDomain, "/echo/%zz", ""), `400 {"error":"ERR the path has an invalid URL escape…`},
		{event(apiDomain, "/live/pipeline", `[["PING"]]`, staged), `200 [{"result":"PONG"}]`},
		{event(urlDomain, "/set/k?EX=100", "/wA=", encoded), `200 {"result":"OK"}`},
		{event(apiDomain, "/get/k", "", withHeader("upstash-response-format", "resp2")), "200 $2\r\n\xff\x00\r\n"},
		{event(apiDomain, "/", "!", encoded), `400 {"error":"ERR the event's body…`},
		{event(urlDomain, "/get/k", "", withHeader("authorization", "Bearer wrong")), `401 {"error":"WRONGPASS…`},
		{event(urlDomain, "/t/other/get/k", ""), `404 …`},
	} {
		reply := invoke(t, f, step[0])
		want(t, response(t, reply), step[1])
		if strings.Contains(reply, preludeEnds) != strings.Contains(step[0], urlDomain) {
			t.Errorf("only a function URL streams: %q", reply)
		}
	}
}

func TestReplyThatLambdaCannotCarryIsRefusedBeforeTheCommit(t *testing.T) {
	f := environment(t, storeWithTenant(t))
	// Quotes double in the body, and would double again in the reply that holds it.
	item := strings.Repeat(`"`, MaxReply/2-100)
	for range 2 {
		want(t, response(t, invoke(t, f, event(apiDomain, "/rpush/list", item))), `200 …`)
	}
	want(t, response(t, invoke(t, f, event(apiDomain, "/lpop/list/2", ""))), `400 {"error":"ERR…`)
	want(t, invoke(t, f, `{"commands":[["LPOP","list",2]]}`), `error: ERR…`)
	if got := response(t, invoke(t, f, event(apiDomain, "/lpop/list", ""))); got.Body != fmt.Sprintf(`{"result":%q}`, item) {
		t.Errorf("got %.100s", got)
	}
	want(t, invoke(t, f, `{"commands":[["LLEN","list"]]}`), `{"results":[{"result":1}]}`)
}

// stalling is a store whose head stops answering.
type stalling struct {
	store.Store
	stalled atomic.Bool
}

func (s *stalling) wait(ctx context.Context) error {
	if s.stalled.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (s *stalling) Load(ctx context.Context, name, etag string) (store.Version, error) {
	if err := s.wait(ctx); err != nil {
		return store.Version{}, err
	}
	return s.Store.Load(ctx, name, etag)
}

func (s *stalling) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	if err := s.wait(ctx); err != nil {
		return store.Version{}, err
	}
	return s.Store.Swap(ctx, name, etag, u)
}

// inFakeTime is synctest.Test. Pooled requests hold channels, which must not cross a bubble's edge, and two collections empty a pool.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	emptyPools := func() {
		runtime.GC()
		runtime.GC()
	}
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

func TestEveryWaitEndsBeforeTheDeadline(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		root := &stalling{Store: storeWithTenant(t)}
		f := environment(t, root)
		want(t, response(t, invoke(t, f, event(urlDomain, "/blpop/jobs/0", ""))), `200 {"result":null}`)
		want(t, invoke(t, f, `{"commands":[["BLPOP","jobs",3600]]}`), `{"results":[{"result":null}]}`)
		for _, domain := range []string{urlDomain, apiDomain} {
			want(t, response(t, invoke(t, f, event(domain, "/subscribe/news", ""))), "200 data: subscribe,news,1\n\nid: …\n\n")
		}
		root.stalled.Store(true)
		want(t, response(t, invoke(t, f, event(urlDomain, "/get/n", ""))), `503 {"error":"TRYAGAIN…`)
		want(t, response(t, invoke(t, f, event(apiDomain, "/incr/n", ""))), `504 {"error":"UNKNOWN…`)
		want(t, invoke(t, environment(t, root), `{"commands":[["INCR","n"]]}`), `error: TRYAGAIN…`)
		root.stalled.Store(false)
	})
}

func TestSubscriptionsAcrossEnvironments(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		root := storeWithTenant(t)
		publisher := environment(t, root)
		publish := func(message string) { invoke(t, publisher, `{"commands":[["PUBLISH","news","`+message+`"]]}`) }
		var e Event
		if err := json.Unmarshal([]byte(event(urlDomain, "/subscribe/news", "[]")), &e); err != nil {
			t.Fatal(err)
		}
		reply, err := environment(t, root).Handle(t.Context(), e)
		if err != nil {
			t.Fatal(err)
		}
		stream := localtest.ReadEvents(t, reply.(*Stream).Body.(io.ReadCloser))
		publish("1")
		stream.Want("data: subscribe,news,1", "data: message,news,1")
		stream.Close()
		want(t, invoke(t, publisher, `{"commands":[["PUBSUB","NUMSUB","news"]]}`), `{"results":[{"result":["news",0]}]}`)

		// An HTTP API cannot stream: each response ends with what has been published, within Lambda's limit.
		large := strings.Repeat("x", MaxReply*2/3)
		publish("2" + large)
		publish("3" + large)
		publish(large + large)
		last := stream.LastID
		for _, data := range []string{"message,news,2x…", "message,news,3x…", "gap,news,…"} {
			got := response(t, invoke(t, environment(t, root), event(apiDomain, "/subscribe/news", "", withHeader("last-event-id", last))))
			if strings.Count(got.Body, "data: ") != 2 {
				t.Fatalf("got %.200s", got)
			}
			want(t, got.Body[:min(len(got.Body), 100)], "data: subscribe,news,1\n\ndata: "+data)
			last = strings.TrimSpace(got.Body[strings.LastIndex(got.Body, "id: ")+len("id: "):])
		}
	})
}

func TestPanicDoesNotEndTheProcess(t *testing.T) {
	f := New(Options{Tenant: name, Streaming: true, Logger: slog.New(slog.DiscardHandler)}) // with no fleet
	want(t, invoke(t, f, `{"maintain":true}`), `error: UNKNOWN…`)
	want(t, response(t, invoke(t, f, event(urlDomain, "/ping", ""))), `504 {"error":"UNKNOWN…`)
}
