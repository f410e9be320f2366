package resp

import (
	"context"
	"slices"
	"strings"
	"time"

	"cistern/engine"
	"cistern/internal/tenant"
)

// transaction is a connection's watches, and what it has queued since MULTI.
type transaction struct {
	open bool
	// doomed means that a command could not be queued, so EXEC will run none.
	doomed bool
	// unguarded means that a WATCH failed, so EXEC must act as if its keys had
	// changed. Redis's never fails, and clients may not look at its reply.
	unguarded bool
	commands  [][]string
	// owned is how many of the commands no longer point into the read buffer.
	owned int
	// mixed means that some command is the front's to run.
	mixed      bool
	watches    []engine.Watch
	size, held int
}

// argOverhead is the memory of a queued argument or a watch, besides its bytes.
const argOverhead = 40

var (
	replyQueued  = engine.Status("QUEUED")
	errNotInside = engine.Error("ERR Command not allowed inside a transaction")
)

// own copies the queued arguments out of the read buffer.
func (tx *transaction) own() {
	for ; tx.owned < len(tx.commands); tx.owned++ {
		args := slices.Clone(tx.commands[tx.owned])
		for i := range args {
			args[i] = strings.Clone(args[i])
		}
		tx.commands[tx.owned] = args
	}
}

// reserve makes room in the transaction for args, or returns why there is none.
func (c *conn) reserve(args []string) (why engine.Reply, ok bool) {
	size := c.tx.size
	for _, arg := range args {
		size += len(arg) + argOverhead
	}
	if limit := c.server.options.Limits.Request; size > limit {
		return engine.Errorf("ERR the transaction is larger than the limit of %d bytes", limit), false
	}
	if !c.server.buffers.resize(&c.tx.held, max(size-smallBuffer, 0)) {
		return failure(errNoRoom), false
	}
	c.tx.size = size
	return engine.Nil, true
}

func (c *conn) endTransaction() {
	c.server.buffers.resize(&c.tx.held, 0)
	c.tx = transaction{commands: emptied(c.tx.commands), watches: emptied(c.tx.watches)}
}

// MULTI
func (c *conn) multi([]string) engine.Reply {
	if c.tx.open {
		return engine.Error("ERR MULTI calls can not be nested")
	}
	c.tx.open = true
	return engine.OK
}

// queue takes a command that comes after MULTI.
func (c *conn) queue(cmd *engine.Command, args []string) {
	if c.server.handlers[cmd.ID].act != nil {
		c.reject(cmd, errNotInside)
		return
	}
	if !c.tx.doomed {
		if why, ok := c.reserve(args); !ok {
			c.reject(cmd, why)
			return
		}
		c.tx.commands = append(c.tx.commands, args)
		c.tx.mixed = c.tx.mixed || cmd.Flags&engine.Connection != 0
	}
	c.answer(nil, replyQueued)
}

// DISCARD
func (c *conn) discard([]string) engine.Reply {
	if !c.tx.open {
		return engine.Error("ERR DISCARD without MULTI")
	}
	c.endTransaction()
	return engine.OK
}

// EXEC
func (c *conn) exec(cmd *engine.Command, _ []string) {
	switch {
	case !c.tx.open:
		c.answer(cmd, engine.Error("ERR EXEC without MULTI"))
		return
	case c.tx.doomed:
		c.answer(cmd, engine.ErrExecAbort)
	case c.tx.unguarded:
		c.answer(cmd, engine.NilArray)
	case c.tx.mixed:
		c.execMixed(cmd)
	default:
		b := c.newBatch(cmd)
		b.Commands, b.Watches = append(b.Commands, c.tx.commands...), append(b.Watches, c.tx.watches...)
		b.Atomic, b.LimitStaleness = true, len(b.Watches) > 0
	}
	c.endTransaction()
}

func execReply(b *tenant.Batch) engine.Reply {
	switch {
	case b.Err != nil:
		return failure(b.Err)
	case b.Aborted:
		return engine.NilArray
	}
	return engine.Array(b.Replies...)
}

// execMixed commits a transaction's data commands, then runs those that are
// about the connection and puts their replies in place.
func (c *conn) execMixed(exec *engine.Command) {
	c.settle()
	start, all := time.Now(), slices.Clone(c.tx.commands)
	b := &tenant.Batch{Batch: engine.Batch{Atomic: true, Watches: c.tx.watches}, LimitStaleness: true}
	for _, args := range all {
		if cmd, _ := engine.Resolve(args); cmd.Run != nil {
			b.Commands = append(b.Commands, args)
		}
	}
	if c.do(context.Background(), b) == nil && !b.Aborted {
		replies := b.Replies
		b.Replies, b.Notes = nil, nil
		for _, args := range all {
			cmd, reply := engine.Resolve(args)
			if cmd.Run != nil {
				reply, replies = replies[0], replies[1:]
			}
			switch c.profile.command = cmd; {
			case cmd.Name == "info":
				reply = c.extendInfo(args, reply)
			case cmd.Flags&engine.Connection != 0:
				reply = c.server.handlers[cmd.ID].run(c, args)
			}
			b.Replies, b.Notes = append(b.Replies, reply), append(b.Notes, engine.Note{Command: cmd})
		}
	}
	c.steps = append(c.steps, step{batch: b, cmd: exec})
	c.conclude(start, time.Since(start))
}

// WATCH key [key ...]
func (c *conn) watch(args []string) engine.Reply {
	if c.tx.open {
		return engine.Error("ERR WATCH inside MULTI is not allowed")
	}
	b := tenant.Batch{LimitStaleness: true}
	if err := c.do(context.Background(), &b); err != nil {
		c.tx.unguarded = true
		return failure(err)
	}
	if why, ok := c.reserve(args[1:]); !ok {
		c.tx.unguarded = true
		return why
	}
	for _, key := range args[1:] {
		c.tx.watches = append(c.tx.watches, engine.Watch{Key: strings.Clone(key), Seq: b.Seq, Now: b.Now})
	}
	return engine.OK
}

// UNWATCH
func (c *conn) unwatch([]string) engine.Reply {
	c.endTransaction()
	return engine.OK
}
