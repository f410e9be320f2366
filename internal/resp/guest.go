package resp

import (
	"cistern/engine"
	"cistern/internal/fleet"
	"cistern/internal/loop"
	"cistern/internal/tenant"
)

// visit is a connection's dealings with its tenant's loop, which takes it through
// the same steps as its own goroutine would, but stops before any that could wait.
type visit struct {
	// streak counts the passes in a row that a loop could have made.
	streak int
	seated bool
	socket loop.Socket
	// What the loop left undone: a request that was parsed and not dispatched, or batches that ran and were not answered.
	deferred []string
	ran      bool
}

// mayWait reports whether the connection can serve a request that waits. If not, the request is put off.
func (c *conn) mayWait(args []string) bool {
	if c.streak = 0; c.seated {
		c.deferred = args
	}
	return !c.seated
}

// visitLoop lends a connection that has earned it to its tenant's loop, and then finishes what that left.
func (c *conn) visitLoop() {
	loops := c.server.options.Loops
	if c.streak++; !loops.Takes(c.link.socket) || c.streak < loops.Streak ||
		c.home == nil || c.subscription != nil || c.behind || c.skipNext || c.quitting || !c.link.isQuiet() ||
		!loops.Welcomes(c.home.name) {
		return
	}
	c.seated = true
	c.link.replace(loops.Serve(c.link.gone, c.home.name, c.link.socket, (*guest)(c)))
	if c.seated, c.streak = false, 0; c.ran {
		c.complete(func(m *fleet.Member) bool {
			c.splitRefused(m)
			return true
		})
		c.ran = false
	}
	if request := c.deferred; request != nil {
		c.deferred, c.behind = nil, true
		c.dispatch(request)
	}
	c.respond()
}

// guest is a conn as a loop.Guest.
type guest conn

func (g *guest) Receive(s loop.Socket) ([]*tenant.Batch, bool) {
	c := (*conn)(g)
	c.socket = s
	c.receive()
	return c.batches, c.deferred == nil && !c.behind && !c.quitting && c.bufShare == 0
}

func (g *guest) Answer(_ loop.Socket, t loop.Turn) bool {
	c := (*conn)(g)
	if !c.isSmall() {
		c.ran = len(c.batches) > 0
		return false
	}
	c.answerAll(t.Member, t.Began, t.Took)
	c.flush()
	c.recycle()
	return c.pooled == nil && !c.quitting
}

// isSmall reports that the pipeline's batches succeeded, with replies that a socket may take at once.
func (c *conn) isSmall() bool {
	size := 0
	for i := range c.steps {
		switch s := &c.steps[i]; {
		case s.batch == nil:
			size += len(s.reply.Str)
		case s.batch.Err != nil:
			return false
		default:
			size += engine.Size(s.batch.Replies)
		}
	}
	return size <= outputChunk
}
