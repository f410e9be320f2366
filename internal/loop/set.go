package loop

import (
	"context"
	"net"
	"runtime"
	"strings"
	"sync"

	"cistern/internal/fleet"
)

// Set is the loops of a fleet's tenants. It is safe for concurrent use, and a nil Set takes no guest.
type Set struct {
	// Streak is how many small requests in a row make a connection worth moving to a
	// loop: 16. Moving it there and back costs about as much as five of them.
	Streak int

	fleet *fleet.Fleet
	cores int

	mu    sync.Mutex
	loops map[string]*loop
}

// NewSet returns loops for the tenants of f, or nil where they would gain nothing.
func NewSet(f *fleet.Fleet) *Set {
	if !supported || !f.Local() {
		return nil
	}
	return &Set{Streak: 16, fleet: f, cores: runtime.GOMAXPROCS(0), loops: map[string]*loop{}}
}

// Takes reports whether conn is of a kind that a loop can serve.
func (s *Set) Takes(conn net.Conn) bool {
	_, plain := conn.(*net.TCPConn)
	return s != nil && plain
}

// Welcomes reports whether a tenant's loop takes guests now. One that is being paced does not:
// it would spend its share in long turns, which its neighbours would feel.
func (s *Set) Welcomes(name string) bool {
	m, err := s.fleet.Acquire(name)
	if err != nil {
		return false
	}
	defer m.Release()
	return !m.IsPaced()
}

// Serve has a tenant's loop serve a connection that the Set Takes, until its
// guest leaves or ctx ends. Nothing may be reading or writing conn, which is
// closed: the result is the same socket, or is closed too if that was lost.
func (s *Set) Serve(ctx context.Context, name string, conn net.Conn, g Guest) net.Conn {
	socket, err := detach(conn)
	if err != nil {
		return conn
	}
	panicked := s.visit(name, &seat{guest: g, socket: socket, ctx: ctx, left: make(chan error, 1), active: true})
	again, err := socket.attach(ctx)
	if err != nil {
		again = conn
	}
	if panicked != nil {
		again.Close()
		panic(panicked)
	}
	return again
}

// visit returns when the guest has left, or at once if the system has no room for it.
func (s *Set) visit(name string, guest *seat) (panicked error) {
	if s.admit(name, guest) != nil {
		return nil
	}
	select {
	case panicked = <-guest.left:
		return panicked
	case <-guest.ctx.Done():
		guest.socket.endReading() // which wakes the loop
		return <-guest.left
	}
}

func (s *Set) admit(name string, guest *seat) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.loops[name]
	if l == nil {
		p, err := newPoller()
		if err != nil {
			return err
		}
		l = &loop{set: s, name: strings.Clone(name), poller: p, seats: map[Socket]*seat{}}
		s.loops[l.name] = l
		go l.run()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.poller.add(guest.socket); err != nil {
		return err
	}
	l.seats[guest.socket] = guest
	return nil
}

// hasSpareCores reports whether every loop could keep a core busy and still leave half of them.
func (s *Set) hasSpareCores() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return 2*len(s.loops) <= s.cores
}

func (s *Set) endIfEmpty(l *loop) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.seats) > 0 {
		return false
	}
	delete(s.loops, l.name)
	return true
}

// Guests returns how many connections loops are serving.
func (s *Set) Guests() (n int) {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.loops {
		l.mu.Lock()
		n += len(l.seats)
		l.mu.Unlock()
	}
	return n
}
