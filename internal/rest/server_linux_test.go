package rest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cistern/internal/fleet"
	"cistern/internal/localtest"
	"cistern/internal/loop"
	"cistern/internal/resp/resptest"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

// host is a Server that lends a connection to a loop whenever it can.
type host struct {
	server
	*Server
	t    *testing.T
	addr string
}

func newHost(t *testing.T, neighbours bool, maxConnections int64) *host {
	root := store.NewMemory()
	localtest.AddTenant(t, root, "default", snapshot.Settings{})
	localtest.AddTenant(t, root, "other", snapshot.Settings{})
	tenants := fleet.New(root, fleet.Options{Budget: snapshot.NewBudget(64 << 20)})
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	h := &host{Server: NewServer(loop.NewSet(tenants)), t: t, addr: l.Addr().String()}
	h.loops.Streak, h.MaxConnections = 1, maxConnections
	h.handler = New(Options{Fleet: tenants, Tenant: "default", Neighbours: neighbours})
	h.Handler, h.URL, h.Token = h.Host(h.handler), "http://"+h.addr, localtest.Writer("default")
	served := make(chan error)
	go func() { served <- h.Serve(l) }()
	t.Cleanup(func() {
		h.handler.Drain()
		if err := errors.Join(h.Shutdown(context.Background()), <-served); !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
		tenants.Close(context.Background())
	})
	return h
}

// rawConn is one connection, on which a test chooses every byte.
type rawConn struct {
	*resptest.Conn
	*host
	responses *bufio.Reader
}

func (h *host) dial() rawConn {
	c := resptest.Dial(h.t, h.addr)
	return rawConn{c, h, bufio.NewReader(c)}
}

func request(line, body string, headers ...string) string {
	if body != "" {
		headers = append(headers, "Content-Length: "+strconv.Itoa(len(body)))
	}
	if !strings.Contains(line, "_token") {
		headers = append(headers, "Authorization: Bearer "+localtest.Writer("default"))
	}
	return line + " HTTP/1.1\r\nHost: cistern\r\n" + strings.Join(append(headers, "", body), "\r\n")
}

// want sends text, and checks the start of each response's status and body. It returns the last one's headers.
func (c rawConn) want(text string, responses ...string) (header http.Header) {
	c.t.Helper()
	c.SendRaw(text)
	for _, want := range responses {
		_ = c.SetReadDeadline(time.Now().Add(time.Minute)) // the read fails if this does
		r, err := http.ReadResponse(c.responses, nil)
		if err != nil {
			c.t.Fatalf("waiting for %.80s: %v", want, err)
		}
		body, err := io.ReadAll(r.Body)
		if got := fmt.Sprint(r.StatusCode, " ", string(body)); errors.Join(err, r.Body.Close()) != nil || !strings.HasPrefix(got, want) {
			c.t.Fatalf("got %.200s, %v; want %.200s", got, err, want)
		}
		header = r.Header
	}
	return header
}

// seat makes c the only guest, and returns the headers of the response that came first.
func (c rawConn) seat() http.Header {
	c.t.Helper()
	header := c.want(request("GET /ping", "", "Origin: x"), `200 {"result":"PONG"}`)
	resptest.Eventually(c.t, "a seat", func() bool { return c.loops.Guests() == 1 })
	return header
}

func TestProtocolInALoop(t *testing.T) { checkProtocol(t, &newHost(t, false, 100).server) }

func TestGuestSendsTheSameHeaders(t *testing.T) {
	c := newHost(t, false, 100).dial()
	usual, guests := c.seat(), c.seat()
	if !slices.Equal(slices.Sorted(maps.Keys(usual)), slices.Sorted(maps.Keys(guests))) {
		t.Errorf("net/http sent %v, and the loop %v", usual, guests)
	}
	if _, err := http.ParseTime(guests.Get("Date")); err != nil {
		t.Error(err)
	}
}

func TestGuestLeavesWhatIsNotOrdinaryToNetHTTP(t *testing.T) {
	h := newHost(t, true, 100)
	incr, large := request("POST /", `["INCR","n"]`), strings.Repeat("x", 3<<20)
	c, n := h.dial(), 0
	next := func() string {
		n++
		return fmt.Sprintf(`200 {"result":%d}`, n)
	}
	for _, step := range []func(){
		func() { c.want(incr+incr+incr, next(), next(), next()) },
		func() {
			for i := range len(incr) - 1 {
				c.SendRaw(incr[i : i+1])
				time.Sleep(100 * time.Microsecond)
			}
			c.want(incr[len(incr)-1:], next())
		},
		func() { c.want(incr+"\r\n", next()) },
		func() { c.want(strings.ReplaceAll(incr, "\r\n", "\n"), next()) },
		func() {
			c.want(request("POST /", "", "Transfer-Encoding: chunked")+"c\r\n[\"INCR\",\"n\"]\r\n0\r\n\r\n", next())
		},
		func() { c.want(request("POST /", `["INCR","n"]`, "Expect: 100-continue"), "100 ", next()) },
		func() { c.want(request("POST /set/large", large), `200 {"result":"OK"}`) },
		func() { c.want(request("GET /get/large", ""), `200 {"result":"`+large+`"}`) },
		func() { c.want(request("GET /blpop/q/0.01", ""), `200 {"result":null}`) },
		func() { c.want(request("GET /_/health", ""), `200 {"status":"ok"}`) },
		func() { c.want(request("GET /incr/n?_token=wrong", ""), "401 ") },
		func() { c.want(request("GET /t/other/incr/n", ""), "401 ") },
		func() {
			c.want(request("GET /t/other/get/n?_token="+localtest.Writer("other"), ""), `200 {"result":null}`)
			resptest.Eventually(t, "an idle guest's leaving", func() bool { return h.loops.Guests() == 0 })
		},
		func() { c.want(incr, next()) },
	} {
		c.seat()
		step()
	}
	for _, malformed := range []string{
		request("POST /incr/n", "", "Content-Length : 4") + "oops",
		request("POST /incr/n", "", "Content-Length: 0", "Content-Length: 4") + "oops",
		strings.Replace(incr, "Host: cistern\r\n", "", 1),
		request("POST /incr/n", "", "Host: twice"),
	} {
		c.seat()
		c.want(malformed, "400 ")
		c = h.dial()
	}
	c.want(incr, next())
}

func TestShutdownClosesGuests(t *testing.T) {
	h := newHost(t, false, 100)
	c := h.dial()
	c.seat()
	if err := h.Shutdown(t.Context()); err != nil || h.loops.Guests() != 0 {
		t.Fatalf("%d guests remain: %v", h.loops.Guests(), err)
	}
	c.WantClosed()
}

func TestConnectionsAreBounded(t *testing.T) {
	h := newHost(t, false, 2)
	guest, other := h.dial(), h.dial()
	guest.seat()
	other.want(request("GET /_/health", ""), "200 ")
	h.dial().WantClosed()
	guest.want(request("GET /_/health", ""), "200 ")
	guest.Close()
	resptest.Eventually(t, "room", func() bool { return h.open.Load() == 1 })
	h.dial().seat()
}
