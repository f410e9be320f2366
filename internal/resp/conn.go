package resp

import (
	"context"
	"net"
	"runtime/debug"
	"strings"
	"time"

	"cistern/engine"
	"cistern/internal/fleet"
	"cistern/internal/pubsub"
	"cistern/internal/tenant"
)

// conn is one client. Other goroutines use only its link and, under its home's lock, what it has shown there.
type conn struct {
	server *Server
	link   *link
	id     int64
	opened time.Time
	// remote and local are the socket's addresses.
	remote, local string

	input
	pipeline
	output
	visit
	tx transaction

	// home is nil until the client has authenticated, and authTimer runs meanwhile.
	home      *home
	auth      tenant.Auth
	authTimer *time.Timer
	profile   profile
	// quitting ends the connection once the steps so far are answered.
	quitting bool
	// muted drops all replies, skipping the present command's, and skipNext the next one's.
	muted, skipping, skipNext bool

	// subscription is nil unless it has a topic. It holds a member open.
	subscription *pubsub.Subscription
	subscribed   *fleet.Member

	// How far the home's statistics and the tenant's meter have counted.
	recorded, metered traffic

	shown profile
	wait  *wait
}

func newConn(s *Server, socket net.Conn) *conn {
	return &conn{
		server: s, link: newLink(socket, s), id: s.lastID.Add(1), opened: time.Now(),
		remote: socket.RemoteAddr().String(), local: socket.LocalAddr().String(),
	}
}

func (c *conn) serve() {
	defer func() {
		if p := recover(); p != nil {
			c.server.options.Logger.Error("a Redis connection failed", "panic", p, "stack", string(debug.Stack()))
		}
		// The memory goes back first, so that a client which retries at once finds it.
		c.server.buffers.resize(&c.bufShare, 0)
		c.link.close()
		c.moveTo(nil)
		c.authTimer.Stop()
	}()
	c.authTimer = time.AfterFunc(c.server.options.Limits.Auth, c.link.cut)
	c.begin()
	for !c.quitting {
		c.receive()
		c.respond()
		c.visitLoop()
	}
}

// respond answers all that has been dispatched.
func (c *conn) respond() {
	c.settle()
	c.deliver()
	c.flush()
	c.recycle()
}

// handler is how the front serves a command. The zero handler leaves it to the engine.
type handler struct {
	// run returns the reply. act queues or writes its own.
	run    func(c *conn, args []string) engine.Reply
	act    func(c *conn, cmd *engine.Command, args []string)
	traits traits
}

type traits uint8

const (
	beforeAuth      traits = 1 << iota // needs no authentication
	whileSubscribed                    // allowed to a RESP2 subscriber
	neverQueued                        // runs at once, even after MULTI
	independent                        // need not wait for the commands before it
)

func handlersByID() []handler {
	subscribing := handler{act: (*conn).subscribe, traits: whileSubscribed}
	unsubscribing := handler{act: (*conn).unsubscribe, traits: whileSubscribed}
	byName := map[string]handler{
		"ping":  {run: (*conn).ping, traits: whileSubscribed | independent},
		"auth":  {run: (*conn).authenticate, traits: beforeAuth},
		"hello": {run: (*conn).hello, traits: beforeAuth},
		"quit":  {run: (*conn).quit, traits: beforeAuth | whileSubscribed | neverQueued | independent},
		"reset": {run: (*conn).reset, traits: beforeAuth | whileSubscribed | neverQueued},

		"multi":   {run: (*conn).multi, traits: neverQueued | independent},
		"exec":    {act: (*conn).exec, traits: neverQueued | independent},
		"discard": {run: (*conn).discard, traits: neverQueued | independent},
		"watch":   {run: (*conn).watch, traits: neverQueued},
		"unwatch": {run: (*conn).unwatch, traits: independent},

		"subscribe": subscribing, "psubscribe": subscribing, "ssubscribe": subscribing,
		"unsubscribe": unsubscribing, "punsubscribe": unsubscribing, "sunsubscribe": unsubscribing,

		"client|id":       {run: func(c *conn, _ []string) engine.Reply { return engine.Int(c.id) }, traits: independent},
		"client|getname":  {run: (*conn).clientGetName, traits: independent},
		"client|setname":  {run: (*conn).clientSetName, traits: independent},
		"client|setinfo":  {run: (*conn).clientSetInfo, traits: independent},
		"client|no-evict": {run: (*conn).clientSwitch, traits: independent},
		"client|no-touch": {run: (*conn).clientSwitch, traits: independent},
		"client|reply":    {act: (*conn).clientReply},
		"client|info":     {run: (*conn).clientInfo},
		"client|list":     {run: (*conn).clientList},
		"client|kill":     {run: (*conn).clientKill},
		"client|unblock":  {run: (*conn).clientUnblock},

		"acl|whoami":       {run: func(c *conn, _ []string) engine.Reply { return engine.Bulk(c.home.name) }, traits: independent},
		"info":             {run: (*conn).info},
		"config|set":       {run: (*conn).configSet},
		"config|resetstat": {run: (*conn).configResetStat},
	}
	table := make([]handler, len(engine.Commands()))
	for _, cmd := range engine.Commands() {
		table[cmd.ID] = byName[cmd.Name]
	}
	return table
}

var (
	errNoAuth = engine.Error("NOAUTH Authentication required.")
	errSyntax = engine.Error("ERR syntax error")
)

// dispatch turns one request into a step, or serves it.
func (c *conn) dispatch(args []string) {
	cmd, why := engine.Resolve(args)
	if cmd == nil {
		// A web page can make a browser send HTTP here, with commands for a body.
		if is(args[0], "post") || is(args[0], "host:") {
			c.quitting = true
			return
		}
		c.reject(engine.Named(args[0]), why)
		return
	}
	c.profile.command = cmd
	switch h := &c.server.handlers[cmd.ID]; {
	case c.home == nil && h.traits&beforeAuth == 0:
		c.reject(cmd, errNoAuth)
	case c.subscription != nil && !c.profile.resp3 && h.traits&whileSubscribed == 0:
		c.reject(cmd, engine.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.Name))
	case c.tx.open && h.traits&neverQueued == 0:
		c.queue(cmd, args)
	case h.run != nil || h.act != nil:
		if (h.traits&independent == 0 || c.tx.mixed) && !c.mayWait(args) {
			return
		}
		if h.traits&independent == 0 {
			c.settle()
		}
		if h.run != nil {
			c.answer(cmd, h.run(c, args))
		} else {
			h.act(c, cmd, args)
		}
	case cmd.Flags&engine.Blocking != 0 && mayBlock(cmd, args):
		if c.mayWait(args) {
			c.block(cmd, args)
		}
	default:
		c.enqueue(args)
	}
}

// do runs one batch at once, on the connection's tenant and with its token.
func (c *conn) do(ctx context.Context, b *tenant.Batch) error {
	b.Auth, b.RESP3 = c.auth, c.profile.resp3
	return c.server.do(ctx, c.home.name, b)
}

func (s *Server) do(ctx context.Context, name string, b *tenant.Batch) error {
	m, err := s.fleet.Acquire(name)
	if err != nil {
		b.Err = err
		return err
	}
	defer m.Release()
	return m.Do(ctx, b)
}

// permit checks that the token is still good and, if need be, that it may write.
// It returns the error reply if not.
func (c *conn) permit(write bool) (why engine.Reply, ok bool) {
	var b tenant.Batch
	if err := c.do(context.Background(), &b); err != nil {
		return failure(err), false
	}
	if write && b.ReadOnly {
		return engine.ErrNoPermission(c.profile.command.Name), false
	}
	return engine.Nil, true
}

func failure(err error) engine.Reply { return engine.Error(err.Error()) }

func is(arg, word string) bool { return len(arg) == len(word) && strings.EqualFold(arg, word) }
