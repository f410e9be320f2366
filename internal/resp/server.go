// Package resp serves the Redis protocol over TCP.
//
// A connection is one goroutine that makes pass after pass: read what has arrived,
// turn it into steps, settle the steps with one commit, and write all of their
// replies (input.go, pipeline.go). Arguments are slices of the read buffer, so a
// data command allocates nothing here. A command that needs its predecessors'
// results, such as WATCH, CLIENT or one that blocks, settles them first.
// While it is busy, its tenant's loop may make the passes for it (guest.go).
//
// Nothing that matters across processes lives in this package. MULTI is a list
// of commands until EXEC, WATCH is a sequence number, and waiting and
// subscribing belong to the tenant and its hub. What is here is a process's view
// of its own connections, kept apart by tenant (home.go).
package resp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cistern/engine"
	"cistern/internal/fleet"
	"cistern/internal/loop"
)

// Options configure a Server.
type Options struct {
	// Tenant is the one that a client reaches without a user name, or with "default".
	Tenant string
	// NoAuth gives every connection full access to Tenant.
	NoAuth bool
	Limits Limits
	// Loops, unless nil, serve the connections that are busy with small requests.
	Loops *loop.Set
	// Logger hears of faults in the server, never of requests; nil is slog's default.
	Logger *slog.Logger
}

// Limits bound what clients can make a server hold. A zero field takes its default.
type Limits struct {
	// Connections is how many may be open: 10,000.
	Connections int
	// Request bounds the bytes of one request, of one transaction, and of the
	// requests that wait behind a blocked command or an unread reply: 513 MiB.
	Request int
	// Buffers bounds those bytes over all connections, small requests apart: 2 GiB.
	Buffers int64
	// Auth is how long a connection may take to authenticate: a minute.
	Auth time.Duration
	// Stall is how long a client may read nothing of a reply: a minute.
	Stall time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Connections: cmp.Or(l.Connections, 10_000),
		Request:     cmp.Or(l.Request, engine.MaxString+1<<20),
		Buffers:     cmp.Or(l.Buffers, 2<<30),
		Auth:        cmp.Or(l.Auth, time.Minute),
		Stall:       cmp.Or(l.Stall, time.Minute),
	}
}

// Server serves a fleet's tenants. It is safe for concurrent use.
type Server struct {
	fleet    *fleet.Fleet
	options  Options
	started  time.Time
	handlers []handler // by command ID
	buffers  allowance
	lastID   atomic.Int64

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*conn]struct{}
	homes     map[string]*home
	closing   bool
	running   sync.WaitGroup
}

// New returns a server, which listens nowhere yet.
func New(f *fleet.Fleet, o Options) *Server {
	o.Limits, o.Logger = o.Limits.withDefaults(), cmp.Or(o.Logger, slog.Default())
	s := &Server{
		fleet: f, options: o, started: time.Now(), handlers: handlersByID(),
		conns: map[*conn]struct{}{}, homes: map[string]*home{},
	}
	s.buffers.left.Store(o.Limits.Buffers)
	return s
}

// acceptPause is the wait after a failure to accept, such as running out of files.
const acceptPause = 100 * time.Millisecond

// Serve accepts connections until l is closed, and returns nil if Shutdown closed
// it. For TLS, give it a listener from tls.NewListener.
func (s *Server) Serve(l net.Listener) error {
	s.mu.Lock()
	if s.listeners = append(s.listeners, l); s.closing {
		l.Close()
	}
	s.mu.Unlock()
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case errors.Is(err, net.ErrClosed):
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.closing {
				return nil
			}
			return err
		default:
			s.options.Logger.Warn("cannot accept a Redis connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing || len(s.conns) >= s.options.Limits.Connections {
		go turnAway(socket)
		return
	}
	c := newConn(s, socket)
	s.conns[c] = struct{}{}
	s.running.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

func turnAway(socket net.Conn) {
	defer socket.Close()
	if socket.SetDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = socket.Write([]byte("-ERR max number of clients reached\r\n")) // a courtesy
	}
}

// Shutdown stops listening and reading, lets the commands that are running be
// answered, and returns when every connection has ended. Once ctx is done it
// cuts off those that remain.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.closing = true
	for _, l := range s.listeners {
		l.Close()
	}
	for c := range s.conns {
		c.link.stopReading(net.ErrClosed)
	}
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for c := range s.conns {
			c.link.cut()
		}
	})()
	s.running.Wait()
}

// home returns the server's record of a tenant that a client has authenticated for.
func (s *Server) home(name string) *home {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.homes[name]
	if h == nil {
		h = newHome(name)
		s.homes[h.name] = h
	}
	return h
}

// allowance is memory that connections share.
type allowance struct{ left atomic.Int64 }

// resize changes one holder's share from *held to n, and reports whether there was room.
func (a *allowance) resize(held *int, n int) bool {
	more := int64(n - *held)
	if more != 0 && a.left.Add(-more) < 0 && more > 0 {
		a.left.Add(more)
		return false
	}
	*held = n
	return true
}
