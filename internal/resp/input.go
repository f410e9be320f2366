package resp

import (
	"errors"

	"cistern/engine"
	"cistern/internal/resp/respwire"
)

const (
	firstBuffer = 8 << 10
	// smallBuffer is what a connection may keep between requests, and hold outside Limits.Buffers.
	smallBuffer = 128 << 10
	// About so many bytes, arguments or steps of a pipeline share a commit.
	maxCommit       = 4 << 20
	maxCommitArgs   = 1 << 18
	maxSteps        = 1 << 15
	maxStrangerArgs = 64
	// maxArgs bounds the arguments of one request.
	maxArgs = 1 << 22
	// keptItems is the capacity past which a connection's slices are not reused.
	keptItems = 4096
)

// strangerLimits are Redis's for a client that has not authenticated.
var strangerLimits = respwire.Limits{Args: 10, Bulk: 16 << 10, Request: respwire.MaxLine}

var errNoRoom = errors.New("TRYAGAIN the server has no memory for another large request now")

// input is the bytes that have been read. Queued steps point into buf and args,
// so neither is overwritten before recycle.
type input struct {
	parser respwire.Parser
	buf    []byte // buf[parsed:] is the start of a request
	parsed int
	// behind means that buf may hold whole requests that are not yet parsed.
	behind bool
	args   []string
	// bufShare is what buf takes of Limits.Buffers.
	bufShare int
	received int
}

// receive waits for requests, and dispatches all that have arrived or as many as a commit may have.
func (c *conn) receive() {
	if c.behind {
		c.stopOn(c.parse())
		return
	}
	if c.subscription != nil && !c.awaitRequest() {
		return
	}
	for total, wait := 0, true; ; wait = false {
		n, err := c.fill(wait)
		if c.stopOn(c.parse()); !c.behind && c.deferred == nil {
			c.stopOn(err)
		}
		// A read that filled the buffer or cut a request in two has left more to come.
		more := n > 0 && (len(c.buf) == cap(c.buf) || c.parsed < len(c.buf))
		if total += n; !more || total >= maxCommit || len(c.steps) == 0 || c.behind || c.quitting || c.deferred != nil {
			return
		}
	}
}

// stopOn ends the connection if there is an error, and tells the client of one that it caused.
func (c *conn) stopOn(err error) {
	if err == nil || c.quitting {
		return
	}
	if _, malformed := errors.AsType[respwire.ProtocolError](err); malformed || errors.Is(err, errNoRoom) {
		c.reject(nil, failure(err))
	}
	c.quitting = true
}

// fill reads once, into a new buffer if this one is full.
func (c *conn) fill(wait bool) (n int, err error) {
	if len(c.buf) == cap(c.buf) {
		rest := c.buf[c.parsed:]
		size := max(firstBuffer, min(2*cap(c.buf), maxCommit/4), min(2*len(rest), c.parser.Request+2*respwire.MaxLine))
		if !c.server.buffers.resize(&c.bufShare, max(size-smallBuffer, 0)) {
			return 0, errNoRoom
		}
		c.buf, c.parsed = append(make([]byte, 0, size), rest...), 0
	}
	if room := c.buf[len(c.buf):cap(c.buf)]; c.seated {
		n, err = c.socket.Receive(room)
	} else {
		n, err = c.link.read(room, wait)
	}
	c.buf = c.buf[:len(c.buf)+n]
	c.received += n
	return n, err
}

func (c *conn) parse() error {
	for !c.quitting && c.deferred == nil {
		if c.behind = c.isFull(); c.behind {
			break
		}
		args, n, err := c.parser.Next(c.args, c.buf[c.parsed:])
		if n == 0 {
			return err
		}
		request := args[len(c.args):len(args):len(args)]
		c.args, c.parsed = args, c.parsed+n
		if len(request) == 0 {
			continue
		}
		c.skipping, c.skipNext = c.skipNext, false
		if c.dispatch(request); c.skipping {
			c.settle()
			c.skipping = false
		}
	}
	return nil
}

// isFull bounds the memory of a pipeline of tiny requests.
func (c *conn) isFull() bool {
	return len(c.steps) >= maxSteps || len(c.args) >= maxCommitArgs || c.home == nil && len(c.args) >= maxStrangerArgs
}

// recycle makes the buffers ready for reuse, once every step has been answered.
func (c *conn) recycle() {
	c.tx.own()
	c.args = emptied(c.args)
	if c.parsed == 0 || c.behind {
		return
	}
	rest := c.buf[c.parsed:]
	if cap(c.buf) > smallBuffer && len(rest) == 0 {
		c.buf, c.streak = nil, 0
		c.server.buffers.resize(&c.bufShare, 0)
	}
	c.buf, c.parsed = append(c.buf[:0], rest...), 0
}

// emptied returns s ready for reuse, holding on to nothing and not too large to keep.
func emptied[T any](s []T) []T {
	if cap(s) > keptItems {
		return nil
	}
	clear(s)
	return s[:0]
}

// limitRequests sets the limits of a stranger or of a client that has authenticated.
func (c *conn) limitRequests() {
	c.parser.Limits = strangerLimits
	if c.home != nil {
		c.parser.Limits = respwire.Limits{Args: maxArgs, Bulk: engine.MaxString, Request: c.server.options.Limits.Request}
	}
	c.link.setLimit(c.parser.Request)
}
