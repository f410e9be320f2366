package rest

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"cistern/internal/loop"
	"cistern/internal/tenant"
)

// maxGuestRequest bounds what a guest reads of one request.
const maxGuestRequest = smallBody + 8<<10

// guest is a connection in a tenant's loop. It serves only requests that are
// ordinary and sound, for that tenant, and one at a time. It leaves any other
// unread, for net/http to serve or refuse.
type guest struct {
	handler *Handler
	name    string

	in     []byte // what has arrived and has not been answered
	source bytes.Reader
	reader *bufio.Reader

	exchange *exchange // nil unless a request has been prepared
	batches  [1]*tenant.Batch
	response response
}

// isOrdinary reports whether a request needs nothing of a server but its response.
func isOrdinary(r *http.Request) bool {
	for name := range r.Header {
		if name == "Expect" || strings.Contains(name, " ") {
			return false
		}
	}
	return r.Proto == "HTTP/1.1" && !r.Close && r.Host != "" && r.TransferEncoding == nil && r.ContentLength <= smallBody &&
		(r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodGet && r.ContentLength == 0)
}

func (g *guest) Receive(s loop.Socket) ([]*tenant.Batch, bool) {
	for full := true; full; full = len(g.in) == cap(g.in) {
		if len(g.in) >= maxGuestRequest {
			return nil, false
		}
		g.in = slices.Grow(g.in, 1<<10)
		n, err := s.Receive(g.in[len(g.in):cap(g.in)])
		if g.in = g.in[:len(g.in)+n]; err != nil {
			return nil, false
		}
	}
	if !bytes.Contains(g.in, []byte("\n\r\n")) {
		return nil, !bytes.Contains(g.in, []byte("\n\n"))
	}
	if g.source.Reset(g.in); g.reader == nil {
		g.reader = bufio.NewReader(nil)
	}
	g.reader.Reset(&g.source)
	r, err := http.ReadRequest(g.reader)
	if err != nil || !isOrdinary(r) {
		return nil, false
	}
	if rest := int64(g.reader.Buffered() + g.source.Len()); rest != r.ContentLength {
		return nil, rest < r.ContentLength
	}
	g.response.reset()
	x := newExchange(g.handler, &g.response, r, authOf(r))
	if x.seated = true; x.route() != nil || x.name != g.name {
		x.recycle()
		return nil, false
	}
	g.in, g.exchange, g.batches[0] = g.in[:0], x, &x.batch
	return g.batches[:], true
}

func (g *guest) Answer(s loop.Socket, t loop.Turn) bool {
	x := g.exchange
	if x == nil {
		return true
	}
	g.exchange = nil
	g.response.setDate(t.Began)
	succeeded := x.batch.Err == nil
	if succeeded {
		x.answer(t.Member)
	} else {
		x.fail(x.batch.Err)
	}
	if !g.response.send(s) {
		return false
	}
	x.recycle()
	return succeeded
}

// response is the http.ResponseWriter of a guest's exchange, which writes its body once.
type response struct {
	header http.Header
	status int
	body   []byte
	// date is the header's text for the Unix second dated.
	date  []byte
	dated int64

	head   []byte
	unsent net.Buffers
}

func (r *response) Header() http.Header    { return r.header }
func (r *response) WriteHeader(status int) { r.status = status }

func (r *response) Write(body []byte) (int, error) {
	r.body = body
	return len(body), nil
}

func (r *response) reset() {
	if r.header == nil {
		r.header = http.Header{}
	}
	clear(r.header)
}

func (r *response) setDate(now time.Time) {
	if now.Unix() != r.dated {
		r.date, r.dated = now.UTC().AppendFormat(r.date[:0], http.TimeFormat), now.Unix()
	}
}

// send writes the response, and reports whether the socket took all of it. No header holds a user's text.
func (r *response) send(s loop.Socket) bool {
	b := strconv.AppendInt(append(r.head[:0], "HTTP/1.1 "...), int64(r.status), 10)
	b = append(append(b, ' '), http.StatusText(r.status)...)
	for name, values := range r.header {
		if name != "Content-Length" {
			b = append(append(append(append(b, "\r\n"...), name...), ": "...), values[0]...)
		}
	}
	b = append(append(b, "\r\nDate: "...), r.date...)
	b = append(strconv.AppendInt(append(b, "\r\nContent-Length: "...), int64(len(r.body)), 10), "\r\n\r\n"...)
	body := r.body
	if r.body = nil; len(body) <= keepBytes {
		b, body = append(b, body...), nil
	}
	r.head = b
	n, _ := s.Send(b) // whoever writes the rest will meet the error
	if n == len(b) && body == nil {
		return true
	}
	r.unsent = net.Buffers{b[n:], body}
	return false
}
