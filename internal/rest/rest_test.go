package rest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"

	"cistern/internal/fleet"
	"cistern/internal/localtest"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

const get, post = http.MethodGet, http.MethodPost

// server is a handler on loopback, over a store that counts requests as S3 would.
type server struct {
	localtest.Client
	handler *Handler
	store   *storetest.Recorder
}

func serve(t testing.TB, o Options, settings snapshot.Settings) *server {
	t.Helper()
	s := &server{store: storetest.Record(store.Remote(store.NewMemory()))}
	localtest.AddTenant(t, s.store, "default", settings)
	o.Tenant = "default"
	o.Fleet = fleet.New(s.store, fleet.Options{Budget: snapshot.NewBudget(64 << 20)})
	s.handler = New(o)
	listener := httptest.NewServer(s.handler)
	t.Cleanup(func() {
		s.handler.Drain()
		listener.Close()
		o.Fleet.Close(context.Background())
	})
	s.URL, s.Token = listener.URL, localtest.Writer("default")
	return s
}

func plain(t testing.TB) *server { return serve(t, Options{}, snapshot.Settings{}) }

var want = localtest.Want

func TestProtocol(t *testing.T) { checkProtocol(t, plain(t)) }

func checkProtocol(t *testing.T, s *server) {
	const ok = `200 {"result":"OK"}`
	base64 := []string{"Upstash-Encoding", "base64"}
	resp2 := []string{"Upstash-Response-Format", "resp2"}
	for _, step := range []struct {
		method, path, body string
		headers            []string
		want               string
	}{
		{post, "/", `["SET","k","v"]`, nil, ok},
		{get, "/get/k", "", nil, `200 {"result":"v"}`},
		{get, "/GET/missing", "", nil, `200 {"result":null}`},
		{http.MethodHead, "/get/k", "", nil, `200 `},
		{post, "/", `["MSET","n",12345678901234567890123,"f",-1.50e+3,"b",true]`, nil, ok},
		{get, "/mget/n/f/b", "", nil, `200 {"result":["12345678901234567890123","-1.50e+3","true"]}`},
		{get, "/hgetall/missing", "", nil, `200 {"result":[]}`},
		{get, "/hset/h?b=1+2&a=&c=%26", "", nil, `200 {"result":3}`},
		{get, "/hgetall/h", "", nil, `200 {"result":["b","1 2","a","","c","&"]}`},
		{get, "/zincrby/z/1.5/m", "", nil, `200 {"result":"1.5"}`},
		{get, "/incr/k", "", nil, `400 {"error":"ERR value is not an integer or out of range"}`},
		{get, "/nonesuch/%FF", "", nil, `400 {"error":"ERR unknown command 'nonesuch'…`},

		// The path is split, then decoded, and never cleaned.
		{get, "/mset/a%2Fb/../%2525/+/./", "", nil, ok},
		{post, "/", `["MGET","a/b","%25","."]`, nil, `200 {"result":["..","+",""]}`},
		{post, "/set/raw?EX=100&NX", `{"a":[1]}`, nil, ok},
		{get, "/expire/raw/200?XX", "", nil, `200 {"result":1}`},
		{get, "/get/raw", "", nil, `200 {"result":"{\"a\":[1]}"}`},
		{http.MethodPut, "/set/empty?NX", "", nil, ok},
		{get, "/get/empty", "", nil, `200 {"result":""}`},
		{post, "/incr/count", "", nil, `200 {"result":1}`},

		{post, "//pipeline", `[["INCR","count"],["INCR","k"],["GET","count"]]`, nil,
			`200 [{"result":2},{"error":"ERR value is not an integer or out of range"},{"result":"2"}]`},
		{post, "/multi-exec/", `[["INCR","count"],["LPOP","k"]]`, nil, `200 [{"result":3},{"error":"WRONGTYPE…`},
		{post, "/multi-exec", `[["INCR","count"],["GET"]]`, nil, `400 {"error":"EXECABORT…`},
		{post, "/pipeline", `[["INCR","count"],["SET","k",null]]`, nil, `400 {"error":"ERR element 3 of command 2 is null;…`},
		{post, "/pipeline", `[["INCR","count"],["SET","k",{}]]`, nil, `400 {"error":"ERR element 3 of command 2 is a nested object;…`},
		{post, "/pipeline", `[["INCR","count"],["GET"`, nil, `400 {"error":"ERR malformed JSON: the body ends…`},
		{post, "/pipeline", `["INCR","count"]`, nil, `400 {"error":"ERR the body must be JSON that holds an array of commands…`},
		{post, "/pipeline", `[]`, nil, `400 {"error":"ERR the batch has no commands"}`},
		{post, "/", strings.Repeat("[", 1<<19), nil, `400 {"error":"ERR element 1 of the command is a nested array; send several…`},
		{post, "/", "[\"SET\",\"count\",\"caf\xe9\"]", nil, `400 {"error":"ERR the body is not UTF-8…`},
		{post, "/", `[]`, nil, `400 {"error":"ERR…`},
		{get, "/", "", nil, `400 {"error":"ERR the body must be JSON that holds one command…`},
		{get, "/set/count/1?a=%zz", "", nil, `400 {"error":"ERR the query has an invalid URL escape…`},
		{post, "/", "\ufeff[\r\n\t\"GET\", \"count\"\r\n]\r\n", nil, `200 {"result":"3"}`},
		{post, "/", "\xff\xfe[\x00\"\x00P\x00I\x00N\x00G\x00\"\x00]\x00", nil, `200 {"result":"PONG"}`},
		{post, "/", `["ECHO","\ud83d\ude00 \u00e9\n\u0001<\/"]`, nil, `200 {"result":"😀 é\n\u0001</"}`},

		{post, "/pipeline", `[["SET","k","OK"],["GET","k"],["PING"],["SCAN",0,"MATCH","k","COUNT",1000],["INCR","k"]]`, base64,
			`200 [{"result":"OK"},{"result":"T0s="},{"result":"UE9ORw=="},{"result":["MA==",["aw=="]]},{"error":"ERR value is not…`},
		{post, "/rpush/list", "\xff\x00", nil, `200 {"result":1}`},
		{get, "/lpop/list", "", nil, `400 {"error":"…Upstash-Encoding…`},
		{get, "/lindex/list/0", "", resp2, "200 $2\r\n\xff\x00\r\n"},
		{get, "/lpop/list", "", base64, `200 {"result":"/wA="}`},
		{post, "/pipeline", `[["PING"],["GET","missing"]]`, resp2, "200 +PONG\r\n$-1\r\n"},
		{post, "/multi-exec", `[["PING"]]`, resp2, `200 [{"result":"PONG"}]`},
		{get, "/incr/k", "", resp2, "400 -ERR value is not an integer or out of range\r\n"},
		{get, "/ping", "", append(resp2, base64...), `400 {"error":"ERR Upstash-Encoding cannot…`},
		{get, "/ping", "", []string{"Upstash-Response-Format", "xml"}, `400 {"error":"ERR Upstash-Response-Format must…`},
		{get, "/ping", "", []string{"Upstash-Encoding", "hex"}, `400 {"error":"ERR Upstash-Encoding must…`},
		{get, "/ping", "", []string{"Cistern-Max-Staleness", "soon"}, `400 {"error":"ERR Cistern-Max-Staleness must…`},

		{http.MethodDelete, "/del/k", "", nil, `405 {"error":"ERR the method…`},
		{get, "/t/default/ping", "", nil, `200 {"result":"PONG"}`},
		{get, "/t/other/ping", "", nil, `404 {"error":"ERR this endpoint serves one tenant…`},
		{get, "/_/nonesuch", "", nil, `404 {"error":"ERR no such page…`},
	} {
		t.Logf("%s %s %.40q", step.method, step.path, step.body)
		want(t, s.Send(step.method, step.path, step.body, step.headers...), step.want)
	}
}

// raw sends bytes that Go's client would not, and returns the first line and the body of the response.
func (s *server) raw(t *testing.T, line, rest string) localtest.Response {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nAuthorization: bearer %s\r\n%s", line, s.Token, rest)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return localtest.Response{Status: resp.StatusCode, Body: string(body)}
}

func TestEscapedSlashBesideHashTag(t *testing.T) {
	s := plain(t)
	want(t, s.raw(t, "GET /echo/{user}%2F1", "\r\n"), `200 {"result":"{user}/1"}`)
}

func TestTokens(t *testing.T) {
	s := plain(t)
	anonymous := localtest.Client{URL: s.URL}
	want(t, anonymous.Send(get, "/set/k/v?EX=60&_token="+s.Token, ""), `200 {"result":"OK"}`)
	want(t, anonymous.Send(get, "/get/k", ""), `401 {"error":"WRONGPASS no token…`)
	want(t, anonymous.Send(get, "/get/k?_token=wrong", ""), `401 {"error":"WRONGPASS…`)
	s.store.Reset()
	want(t, anonymous.Send(get, "/_/health", ""), `200 {"status":"ok"}`)
	preflight := anonymous.Send(http.MethodOptions, "/pipeline", "", "Origin", "https://example.com")
	if preflight.Status != http.StatusOK || !strings.Contains(preflight.Header.Get("Access-Control-Allow-Headers"), "Authorization") {
		t.Errorf("preflight: %v %v", preflight, preflight.Header)
	}
	if n := s.store.Counts().Requests(); n != 0 {
		t.Errorf("health and a preflight made %d store requests", n)
	}
	reader := localtest.Client{URL: s.URL, Token: localtest.Reader("default")}
	want(t, reader.Do("GET", "k"), `200 {"result":"v"}`)
	for _, command := range [][]string{{"DEL", "k"}, {"KEYS", "*"}, {"SCAN", "0"}} {
		want(t, reader.Do(command...), `400 {"error":"NOPERM…`)
	}
}

func TestMsgpack(t *testing.T) {
	s := plain(t)
	pack := func(v any) string {
		b, err := msgp.AppendIntf(nil, v)
		if err != nil {
			t.Fatal(err)
		}
		return string(b)
	}
	type list = []any
	result := func(v any) any { return map[string]any{"result": v} }
	kind := []string{"Content-Type", "application/msgpack"}
	binary := []byte("\xff\x00")
	body := pack(list{list{"MSET", binary, binary, "n", uint64(1 << 63), "f", 0.1, "b", false}, list{"MGET", binary, "n", "f", "b", "none"}, list{"INCRBY", "i", -5}})
	got := s.Send(post, "/pipeline", body, kind...)
	want(t, got, "200 "+pack(list{result("OK"), result(list{binary, "9223372036854775808", "0.1", "false", nil}), result(-5)}))
	if got.Header.Get("Content-Type") != "application/msgpack" {
		t.Errorf("content type %q", got.Header.Get("Content-Type"))
	}
	want(t, s.Send(get, "/get/%FF%00", "", "Accept", "application/x-msgpack"), "200 "+pack(result(binary)))
	want(t, s.Send(post, "/", pack(list{"INCR", "b"}), kind...), "400 "+pack(map[string]any{"error": "ERR value is not an integer or out of range"}))
	asJSON := []string{"Content-Type", "Application/MsgPack", "Accept", "application/json"}
	want(t, s.Send(post, "/", pack(list{"GET", "i"}), asJSON...), `200 {"result":"-5"}`)
	want(t, s.Send(post, "/", pack(list{"GET", nil}), asJSON...), `400 {"error":"ERR element 2 of the command is null…`)
	want(t, s.Send(post, "/", "\xdd\xff\xff\xff\xff", asJSON...), `400 {"error":"ERR malformed msgpack…`)
}

func TestLimits(t *testing.T) {
	s := serve(t, Options{MaxBody: 5 << 20, MaxReply: 1000}, snapshot.Settings{})
	want(t, s.raw(t, "POST /", "Content-Length: 99999999999\r\n\r\n"), `413 {"error":"ERR the request's body is larger than the limit of 5242880 bytes"}`)
	want(t, s.Send(post, "/", `["DEL"`+strings.Repeat(",1", maxArguments)+`]`), `413 {"error":"ERR the request has more than the limit of 2097152 arguments"}`)
	want(t, s.Send(post, "/pipeline", `[[]`+strings.Repeat(",[]", maxCommands)+`]`), `413 {"error":"ERR the request has more than the limit of 262144 commands"}`)
	for _, size := range []int{0, smallBody, smallBody + 1, uncheckedBody + 1, 5 << 20, 5<<20 + 1} {
		chunks := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, strings.Repeat("x", size))
		expected := fmt.Sprintf(`200 {"result":%d}`, size)
		if size == 0 {
			expected = `400 {"error":"ERR wrong number…`
		} else if size > 5<<20 {
			expected = `413 …`
		}
		want(t, s.raw(t, fmt.Sprintf("POST /append/k%d", size), chunks), expected)
	}
	stranger := *s
	stranger.Token = "wrong"
	want(t, stranger.raw(t, "POST /", "Content-Length: 5000000\r\n\r\n"), `401 …`) // with none of the body sent

	// Each format's own size is checked before the commit.
	want(t, s.Do("RPUSH", "list", strings.Repeat("\x01", 800)), `200 {"result":1}`)
	want(t, s.Send(get, "/lpop/list", ""), `400 {"error":"ERR…`)
	want(t, s.Send(get, "/lpop/list", "", "Upstash-Encoding", "base64"), `400 {"error":"ERR…`)
	want(t, s.Send(get, "/lpop/list", "", "Upstash-Response-Format", "resp2"), "200 $800\r\n…")

	if !s.handler.unchecked.TryAcquire(uncheckedBytes) || !s.handler.checked.TryAcquire(2*5<<20) {
		t.Error("a request kept its allowance")
	}
}

// The tenant's bound on a reply's size must cover what each format really writes.
func TestNoResponseExceedsMaxReply(t *testing.T) {
	const limit = 400
	s := serve(t, Options{MaxReply: limit}, snapshot.Settings{})
	s.Do("RPUSH", "list", "", "a", "\x01\"\n\u2028", "é")
	s.Do("SET", "n", "-9223372036854775807")
	for _, headers := range [][]string{nil, {"Upstash-Encoding", "base64"}, {"Accept", "application/msgpack"}, {"Upstash-Response-Format", "resp2"}} {
		for _, command := range []string{`["GET","none"]`, `["ECHO",""]`, `["INCRBY","n",0]`, `["LRANGE","list",0,-1]`, `["\"\u0001"]`, `["EXISTS","n"]`,
			`["EVAL","local e = {err='ERR'} return {e,e,e,e,e,e}",0]`} {
			for n := 0; ; n++ {
				got := s.Send(post, "/pipeline", "["+strings.Repeat(command+",", n)+command+"]", headers...)
				if got.Status != http.StatusOK {
					break
				}
				if len(got.Body) > limit {
					t.Fatalf("%v: %d times %s gave %d bytes", headers, n+1, command, len(got.Body))
				}
			}
		}
	}
}

func TestServerTimingAndSyncToken(t *testing.T) {
	s := plain(t)
	s.Do("PING")
	var tokens []string
	for _, step := range []struct{ path, token, requests string }{
		{"/set/k/1", "", "get=0 put=1"},
		{"/get/k", "another-service's", "get=1 put=0"},
		{"/set/k/2", "99999999", "get=0 put=1"},
	} {
		s.store.Reset()
		got := s.Send(get, step.path, "", "Upstash-Sync-Token", step.token)
		timing := regexp.MustCompile(`^store;desc="` + step.requests + ` list=0 delete=0", total;dur=\d+\.\d{3}$`)
		if got.Status != http.StatusOK || !timing.MatchString(got.Header.Get("Server-Timing")) || s.store.Counts().Requests() != 1 {
			t.Errorf("%s: %v, %v, %+v", step.path, got, got.Header, s.store.Counts())
		}
		tokens = append(tokens, got.Header.Get("Upstash-Sync-Token"))
	}
	if tokens[0] == "" || tokens[0] != tokens[1] || tokens[1] == tokens[2] {
		t.Errorf("sync tokens of a write, a read and a write: %q", tokens)
	}
}

func TestStaleness(t *testing.T) {
	s := serve(t, Options{}, snapshot.Settings{Staleness: time.Hour})
	other, err := tenant.Open(s.store, "default", tenant.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	increment := func() string {
		b := tenant.Batch{Auth: tenant.Trusted}
		b.Commands = [][]string{{"INCR", "n"}}
		if err := other.Do(t.Context(), &b); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(b.Seq)
	}
	s.Do("SET", "n", "1")
	token := increment()
	want(t, s.Send(get, "/get/n", ""), `200 {"result":"1"}`)
	want(t, s.Send(get, "/get/n", "", "Cistern-Max-Staleness", "30m"), `200 {"result":"1"}`)
	want(t, s.Send(get, "/get/n", "", "Upstash-Sync-Token", token), `200 {"result":"2"}`)
	increment()
	want(t, s.Send(get, "/get/n", "", "Cistern-Max-Staleness", "0"), `200 {"result":"3"}`)
}

func TestIdempotencyKey(t *testing.T) {
	s := plain(t)
	for _, replayed := range []string{"", "true"} {
		got := s.Send(get, "/incr/n", "", "Idempotency-Key", "a")
		if want(t, got, `200 {"result":1}`); got.Header.Get("Idempotent-Replayed") != replayed {
			t.Errorf("Idempotent-Replayed is not %q: %v", replayed, got.Header)
		}
	}
	want(t, s.Send(get, "/decr/n", "", "Idempotency-Key", "a"), `400 {"error":"ERR…`)
	want(t, s.Send(get, "/incr/n", "", "Idempotency-Key", strings.Repeat("a", 256)), `400 {"error":"ERR Idempotency-Key is longer…`)
	want(t, s.Send(get, "/incr/n", "", "Idempotency-Key", "b"), `200 {"result":2}`)
}

func TestLongPoll(t *testing.T) {
	s := plain(t)
	want(t, s.Do("BLPOP", "jobs", "0.01"), `200 {"result":null}`)
	want(t, s.Send(post, "/pipeline", `[["BLPOP","jobs",0],["PING"]]`), `200 [{"result":null},{"result":"PONG"}]`)
	poll := func() <-chan localtest.Response {
		s.store.Reset()
		reply := make(chan localtest.Response, 1)
		go func() { reply <- s.Send(post, "/pipeline", `[["BLPOP","jobs",0]]`) }()
		localtest.Eventually(t, func() bool { return s.store.Counts().Gets > 0 })
		return reply
	}
	reply := poll()
	s.Do("RPUSH", "jobs", "a")
	want(t, <-reply, `200 [{"result":["jobs","a"]}]`)

	reply = poll()
	s.handler.Drain()
	want(t, <-reply, `503 {"error":"TRYAGAIN…`)
}

func TestStatusOfErrors(t *testing.T) {
	for err, status := range map[error]int{
		fmt.Errorf("%w: x", tenant.ErrUnknown):  http.StatusGatewayTimeout,
		fmt.Errorf("%w: x", tenant.ErrTryAgain): http.StatusServiceUnavailable,
		errors.New("ERR the store refused"):     http.StatusInternalServerError,
	} {
		if got := Status(err); got != status {
			t.Errorf("%v: status %d, want %d", err, got, status)
		}
	}
}

type panickingBody struct{}

func (panickingBody) Read([]byte) (int, error) { panic("broken") }

func TestPanicIsAnUnknownOutcome(t *testing.T) {
	var log strings.Builder
	s := serve(t, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, snapshot.Settings{})
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, httptest.NewRequest(post, "/?_token="+s.Token, panickingBody{}))
	want(t, localtest.Response{Status: w.Code, Body: w.Body.String()}, `504 {"error":"UNKNOWN…`)
	if !strings.Contains(log.String(), "broken") || strings.Contains(log.String(), s.Token) {
		t.Errorf("the log must have the panic and not the token: %s", &log)
	}
}

// discard is the least that a ResponseWriter can be.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkHandler(b *testing.B) {
	root := store.NewMemory()
	localtest.AddTenant(b, root, "default", snapshot.Settings{})
	tenants := fleet.New(root, fleet.Options{Budget: snapshot.NewBudget(64 << 20), Resident: true})
	defer tenants.Close(context.Background())
	h := New(Options{Fleet: tenants, Tenant: "default"})
	const set = `["SET","session:0123456789ab","{\"user_id\":1,\"email\":\"user1@example.com\",\"roles\":[\"reader\"]}"]`
	const read = `["GET","session:0123456789ab"]`
	for _, c := range []struct{ name, path, body string }{
		{"set", "/", set},
		{"get", "/get/session:0123456789ab", ""},
		{"set100", "/pipeline", "[" + strings.Repeat(set+",", 99) + set + "]"},
		{"get100", "/pipeline", "[" + strings.Repeat(read+",", 99) + read + "]"},
	} {
		b.Run(c.name, func(b *testing.B) {
			body, w := strings.NewReader(c.body), discard{}
			r := httptest.NewRequest(post, c.path, body)
			r.Header.Set("Authorization", "Bearer "+localtest.Writer("default"))
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(c.body)
				h.ServeHTTP(w, r)
			}
			if w.Header().Get("Upstash-Sync-Token") == "" {
				b.Fatal("the batch did not run")
			}
		})
	}
}
