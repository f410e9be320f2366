package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// writePatience is how long a write may last before the link reads ahead.
	writePatience = 20 * time.Millisecond
	// straggle is how long the rest of a pipeline may take to arrive and still share its commit.
	straggle   = time.Millisecond
	aheadChunk = 16 << 10
)

// link is a socket that can read ahead. Usually the connection's goroutine reads
// it directly. While that goroutine waits for something else, a second one reads
// into a backlog: so a blocked client's hang-up is noticed, a subscriber can wait
// for commands and messages at once, and a client that sends a whole pipeline
// before it reads any reply is not deadlocked.
type link struct {
	// socket is replaced only by the connection's goroutine, under mu.
	socket  net.Conn
	buffers *allowance
	stall   time.Duration
	// gone is done once nothing more will arrive.
	gone   context.Context
	hangUp context.CancelFunc
	// arrived signals that the backlog or err has changed.
	arrived  chan struct{}
	watchdog *time.Timer

	mu          sync.Mutex
	backlog     [][]byte
	size, limit int // of the backlog
	held        int
	err         error // what follows the backlog
	wanted      bool  // reading ahead should go on
	ahead       bool  // the second goroutine is running
	severed     bool  // by cut
	writing     bool
	watched     bool      // the watchdog is set
	stuck       time.Time // when the watchdog first met the present write
}

func newLink(socket net.Conn, s *Server) *link {
	l := &link{socket: socket, buffers: &s.buffers, stall: s.options.Limits.Stall, arrived: make(chan struct{}, 1)}
	l.gone, l.hangUp = context.WithCancel(context.Background())
	l.watchdog = time.AfterFunc(time.Hour, l.inspect)
	l.watchdog.Stop()
	return l
}

// read fills some of p. If it may not wait, it returns 0 when nothing comes at once.
func (l *link) read(p []byte, wait bool) (int, error) {
	for {
		l.mu.Lock()
		n, ahead, err := l.drain(p), l.ahead, l.err
		l.mu.Unlock()
		switch {
		case n > 0:
			return n, nil
		case err != nil:
			return 0, err
		case ahead && wait:
			<-l.arrived
		case ahead:
			return 0, nil
		case wait:
			return l.socket.Read(p)
		default:
			return l.readBriefly(p)
		}
	}
}

func (l *link) readBriefly(p []byte) (int, error) {
	if err := l.socket.SetReadDeadline(time.Now().Add(straggle)); err != nil {
		return 0, err
	}
	n, err := l.socket.Read(p)
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		err = l.socket.SetReadDeadline(time.Time{})
	}
	return n, err
}

// drain moves bytes from the backlog to p. The caller holds mu.
func (l *link) drain(p []byte) (n int) {
	if l.size == 0 {
		return 0
	}
	for len(l.backlog) > 0 && n < len(p) {
		copied := copy(p[n:], l.backlog[0])
		if l.backlog[0] = l.backlog[0][copied:]; len(l.backlog[0]) == 0 {
			l.backlog[0], l.backlog = nil, l.backlog[1:]
		}
		n += copied
	}
	l.size -= n
	l.buffers.resize(&l.held, max(l.size-smallBuffer, 0))
	return n
}

// readAhead turns reading ahead on or off, and reports whether read would return at once.
func (l *link) readAhead(on bool) (ready bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.wanted = on; on {
		l.startAhead()
	}
	return l.size > 0 || l.err != nil
}

func (l *link) startAhead() {
	if !l.ahead && l.err == nil {
		l.ahead = true
		go l.fillBacklog()
	}
}

var aheadChunks = sync.Pool{New: func() any { return new([aheadChunk]byte) }}

func (l *link) fillBacklog() {
	chunk := aheadChunks.Get().(*[aheadChunk]byte)
	defer aheadChunks.Put(chunk)
	for more := true; more; l.signal() {
		n, err := l.socket.Read(chunk[:])
		l.mu.Lock()
		overflows := !l.keep(chunk[:n])
		if err != nil {
			l.fail(err)
		}
		more = l.err == nil && !overflows && (l.wanted || l.writing)
		l.ahead = more || overflows // if so, read waits for the error that cut sets
		l.mu.Unlock()
		if overflows {
			l.cut()
		}
	}
}

// keep adds to the backlog, and reports whether there was room. The caller holds mu.
func (l *link) keep(data []byte) bool {
	if len(data) == 0 || l.err != nil {
		return true
	}
	size := l.size + len(data)
	if size > l.limit || !l.buffers.resize(&l.held, max(size-smallBuffer, 0)) {
		return false
	}
	if last := len(l.backlog) - 1; last >= 0 && len(l.backlog[last]) < aheadChunk {
		l.backlog[last] = append(l.backlog[last], data...)
	} else {
		l.backlog = append(l.backlog, append([]byte(nil), data...))
	}
	l.size = size
	return true
}

func (l *link) setLimit(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = n
}

// fail records why nothing more will arrive. The caller holds mu.
func (l *link) fail(err error) {
	if l.err == nil {
		l.err = err
		l.hangUp()
	}
}

func (l *link) signal() {
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// write sends p. The watchdog is set only if it is not set already, so a busy
// connection touches its timer once in a while, not at every write.
func (l *link) write(p []byte) error {
	l.mu.Lock()
	if l.writing, l.stuck = true, (time.Time{}); !l.watched {
		l.watched = true
		l.watchdog.Reset(writePatience)
	}
	l.mu.Unlock()
	_, err := l.socket.Write(p)
	l.mu.Lock()
	l.writing = false
	l.mu.Unlock()
	return err
}

// inspect reads ahead of a write that is stuck, and in the end gives up on it.
func (l *link) inspect() {
	l.mu.Lock()
	stalled := false
	if l.watched = l.writing; l.writing {
		if l.stuck.IsZero() {
			l.stuck = time.Now()
		} else {
			l.startAhead()
			stalled = time.Since(l.stuck) > l.stall
		}
		l.watchdog.Reset(writePatience + time.Since(l.stuck)/4)
	}
	l.mu.Unlock()
	if stalled {
		l.cut()
	}
}

// stopReading discards the backlog, and makes present and future reads fail.
func (l *link) stopReading(why error) {
	l.mu.Lock()
	l.fail(why)
	l.backlog, l.size = nil, 0
	l.buffers.resize(&l.held, 0)
	_ = l.socket.SetReadDeadline(time.Unix(0, 1)) // fails only if it is closed already
	l.mu.Unlock()
	l.signal()
}

// cut closes the socket from any goroutine, without waiting to say goodbye in TLS.
func (l *link) cut() {
	l.stopReading(net.ErrClosed)
	l.mu.Lock()
	socket := l.socket
	l.severed = true
	l.mu.Unlock()
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	socket.Close()
}

// isQuiet reports that the link is sound, and neither holds nor is reading anything.
func (l *link) isQuiet() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err == nil && l.size == 0 && !l.ahead
}

// replace goes on with the socket that a loop gave back.
func (l *link) replace(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket = socket; l.severed {
		socket.Close()
	}
}

func (l *link) close() {
	l.stopReading(net.ErrClosed)
	l.watchdog.Stop()
	l.socket.Close()
}
