package resp

import (
	"sync"

	"cistern/engine"
	"cistern/internal/resp/respwire"
)

// outputChunk is how much is encoded before it is written, however large the replies.
const outputChunk = 256 << 10

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

// output is the replies that have not been written. An idle connection has no buffer.
type output struct {
	out    []byte
	pooled *[]byte
	broken bool
	sent   int
}

// send encodes a reply, unless the client has asked for none.
func (c *conn) send(r *engine.Reply) {
	if !c.muted && !c.skipping {
		c.borrow()
		c.encode(r)
	}
}

// push encodes an array that answers no request, or is one of several answers.
func (c *conn) push(items ...engine.Reply) {
	c.borrow()
	c.out = respwire.AppendPush(c.out, len(items), c.profile.resp3)
	for i := range items {
		c.encode(&items[i])
	}
}

func (c *conn) borrow() {
	if c.pooled == nil {
		c.pooled = outputBuffers.Get().(*[]byte)
		c.out = *c.pooled
	}
}

func (c *conn) encode(r *engine.Reply) {
	switch {
	case len(r.Items) > 0:
		out := respwire.AppendHeader(c.out, r, c.profile.resp3)
		for i := 0; i < len(r.Items) && !c.broken; i++ {
			if item := &r.Items[i]; item.Kind == engine.KindBulk && len(out)+len(item.Str) < outputChunk {
				out = respwire.AppendBulk(out, item.Str)
			} else {
				c.out = out
				c.encode(item)
				out = c.out
			}
		}
		c.out = out
	case len(r.Str) > outputChunk && r.Kind == engine.KindBulk:
		c.out = respwire.AppendNumber(c.out, '$', int64(len(r.Str)))
		rest := r.Str
		for ; len(rest) > outputChunk && !c.broken; rest = rest[outputChunk:] {
			c.out = append(c.out, rest[:outputChunk]...)
			c.write()
		}
		c.out = append(append(c.out, rest[:min(len(rest), outputChunk)]...), '\r', '\n')
	default:
		c.out = respwire.Append(c.out, r, c.profile.resp3)
	}
	if len(c.out) >= outputChunk {
		c.write()
	}
}

// write empties the buffer or, in a loop, keeps what the socket has no room for.
func (c *conn) write() {
	n := len(c.out)
	var err error
	switch {
	case n == 0 || c.broken:
	case c.seated:
		n, err = c.socket.Send(c.out)
	default:
		err = c.link.write(c.out)
	}
	if err != nil {
		n, c.broken, c.quitting = len(c.out), true, true
	}
	c.sent += n
	c.out = append(c.out[:0], c.out[n:]...)
}

// flush writes what has been encoded, and gives the buffer back if that empties it.
func (c *conn) flush() {
	if c.pooled == nil {
		return
	}
	if c.write(); len(c.out) > 0 {
		return
	}
	if cap(c.out) <= 4*outputChunk {
		*c.pooled = c.out
		outputBuffers.Put(c.pooled)
	}
	c.out, c.pooled = nil, nil
}
