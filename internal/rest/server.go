package rest

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"cistern/internal/loop"
)

// Server is an http.Server with Cistern's limits. It can lend a busy connection
// to its tenant's loop, and takes it back for any request that is out of the ordinary.
type Server struct {
	http.Server
	// MaxConnections is how many may be open; more are closed at once.
	MaxConnections int64

	loops    *loop.Set
	open     atomic.Int64
	returned returns
	// stopping ends at Shutdown, and lent counts the connections that http.Server does not know of.
	stopping context.Context
	stop     context.CancelFunc
	lent     sync.WaitGroup
}

// NewServer returns a server that still needs its Handler.
func NewServer(loops *loop.Set) *Server {
	s := &Server{MaxConnections: 10_000, loops: loops}
	s.ReadHeaderTimeout, s.ReadTimeout, s.IdleTimeout = 10*time.Second, 2*time.Minute, 5*time.Minute
	s.MaxHeaderBytes = 256 << 10
	s.ErrorLog = slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug)
	s.ConnState, s.ConnContext = s.track, s.greet
	s.stopping, s.stop = context.WithCancel(context.Background())
	return s
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if _, known := conn.(*returned); s.open.Add(1) > s.MaxConnections && !known {
			go conn.Close() // which may say goodbye in TLS
		}
	case http.StateClosed, http.StateHijacked:
		s.open.Add(-1)
	default:
	}
}

// Serve is http.Server's, and may be called once.
func (s *Server) Serve(l net.Listener) error {
	s.returned = returns{l.Addr(), make(chan net.Conn), s.stopping, s.stop}
	go func() { _ = s.Server.Serve(s.returned) }() // it ends only when the server stops
	return s.Server.Serve(l)
}

// Shutdown is http.Server's, and also waits for the connections that were lent.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	if err := s.Server.Shutdown(ctx); err != nil {
		return err
	}
	back := make(chan struct{})
	go func() {
		s.lent.Wait()
		close(back)
	}()
	select {
	case <-back:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// returns is the listener through which connections come back from loops.
type returns struct {
	addr   net.Addr
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func (r returns) Accept() (net.Conn, error) {
	select {
	case conn := <-r.conns:
		return conn, nil
	case <-r.closed.Done():
		return nil, net.ErrClosed
	}
}

func (r returns) Close() error {
	r.close()
	return nil
}

func (r returns) Addr() net.Addr { return r.addr }

// returned is a connection of which the start of a request has been read already.
type returned struct {
	*net.TCPConn
	unread []byte
}

func (c *returned) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
}
