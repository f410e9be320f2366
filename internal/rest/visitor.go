package rest

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// visitor is a connection that could move to a loop, while net/http serves it.
type visitor struct {
	// streak counts the requests in a row that the loop of the tenant name could have served.
	name           string
	streak, enough int
}

type visitorKey struct{}

func (s *Server) greet(ctx context.Context, conn net.Conn) context.Context {
	if back, ok := conn.(*returned); ok {
		conn = back.TCPConn
	}
	if !s.loops.Takes(conn) {
		return ctx
	}
	return context.WithValue(ctx, visitorKey{}, &visitor{enough: s.loops.Streak})
}

// Host returns h as a handler that lends its busy connections to loops. Whatever
// stands before it in s.Handler must pass on every request for a command untouched.
func (s *Server) Host(h *Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(h, w, r, authOf(r))
		v, _ := r.Context().Value(visitorKey{}).(*visitor)
		if v == nil {
			x.serve()
			return
		}
		before := v.streak
		if isOrdinary(r) {
			x.visitor = v
		}
		if x.serve(); v.streak == before {
			v.streak = 0
		} else if v.streak >= v.enough {
			if v.streak = 0; s.loops.Welcomes(v.name) {
				s.lend(h, w, v)
			}
		}
	})
}

// count notes that x has succeeded, before its response is sent.
func (v *visitor) count(x *exchange) {
	if x.name != v.name {
		v.name, v.streak = strings.Clone(x.name), 0
	}
	if v.streak++; v.streak >= v.enough {
		// The response will be flushed before its handler has returned.
		x.w.Header().Set("Content-Length", strconv.Itoa(len(x.out)))
	}
}

// lend takes a connection from net/http, whose response is complete, and gives it to a loop.
func (s *Server) lend(h *Handler, w http.ResponseWriter, v *visitor) {
	s.lent.Add(1)
	defer s.lent.Done()
	control := http.NewResponseController(w)
	if control.Flush() != nil {
		return
	}
	conn, buffered, err := control.Hijack()
	if err != nil {
		return
	}
	s.open.Add(1)
	defer s.open.Add(-1)
	defer func() {
		if p := recover(); p != nil {
			h.options.Logger.Error("a request panicked", "panic", p)
		}
	}()
	g := &guest{handler: h, name: v.name}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	g.in = append(g.in, ahead...)
	if back, ok := conn.(*returned); ok {
		conn, g.in = back.TCPConn, append(g.in, back.unread...)
	}
	// A loop hears only of bytes that are still in the socket.
	if len(g.in) == 0 {
		conn = s.loops.Serve(s.stopping, v.name, conn, g)
	}
	if !s.takeBack(conn, g) {
		conn.Close()
	}
}

// takeBack finishes a guest's response, and hands its connection to net/http once
// another request begins: until then, the shorter time-out for a first request would apply.
func (s *Server) takeBack(conn net.Conn, g *guest) bool {
	if conn.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil {
		return false
	}
	if _, err := g.response.unsent.WriteTo(conn); err != nil {
		return false
	}
	unread := g.in
	*g = guest{}
	_ = conn.SetReadDeadline(time.Now().Add(s.IdleTimeout)) // the read fails too
	stop := context.AfterFunc(s.stopping, func() { conn.Close() })
	defer stop()
	// Some clients end a body with a line break, which net/http skips only if it saw that body.
	for unread = bytes.TrimLeft(unread, "\r\n"); len(unread) == 0; unread = bytes.TrimLeft(unread, "\r\n") {
		unread = make([]byte, 512)
		n, _ := conn.Read(unread)
		if unread = unread[:n]; n == 0 {
			return false
		}
	}
	if !stop() || conn.SetDeadline(time.Time{}) != nil {
		return false
	}
	select {
	case s.returned.conns <- &returned{conn.(*net.TCPConn), unread}:
		return true
	case <-s.stopping.Done():
		return false
	}
}
