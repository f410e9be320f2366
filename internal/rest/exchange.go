package rest

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"cistern/engine"
	"cistern/internal/fleet"
	"cistern/internal/tenant"
	"cistern/snapshot/wire"
)

const (
	// maxWait ends a long poll before common clients give up on it, at five minutes.
	maxWait = 4 * time.Minute
	// lastPoll is left after a long poll for the request that may be in flight.
	lastPoll = time.Second
	// writeTimeout is how long a client may take to read a large response, or one event.
	writeTimeout      = time.Minute
	maxIdempotencyKey = 255
	// autoLength is the size up to which net/http sets Content-Length by itself.
	autoLength = 2048
	// Buffers that grew beyond these are not kept for the next request.
	keepBytes, keepArgs = 256 << 10, 8 << 10
)

// shape is how a request's commands, and their replies, are arranged.
type shape uint8

const (
	single shape = iota
	pipeline
	transaction
)

// exchange is one request and its response.
type exchange struct {
	*Handler
	w       http.ResponseWriter
	r       *http.Request
	started time.Time
	name    string // the tenant's
	format  format

	in, out  []byte
	commands commandList
	shape    shape
	batch    tenant.Batch
	// giveBack returns the allowance that a large body took.
	giveBack func()

	// visitor is the connection, if it could move to a loop. seated means that it has: then route only prepares the batch.
	visitor *visitor
	seated  bool
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func newExchange(h *Handler, w http.ResponseWriter, r *http.Request, auth tenant.Auth) *exchange {
	x := exchanges.Get().(*exchange)
	x.Handler, x.w, x.r, x.started, x.batch.Auth = h, w, r, time.Now(), auth
	return x
}

func (x *exchange) recycle() {
	if cap(x.in) > keepBytes || cap(x.out) > keepBytes || cap(x.commands.args) > keepArgs || cap(x.commands.all) > keepArgs {
		return
	}
	x.visitor, x.seated = nil, false
	x.Handler, x.w, x.r, x.format, x.in, x.out = nil, nil, nil, formatJSON, x.in[:0], x.out[:0]
	x.commands = commandList{all: x.commands.all[:0], args: x.commands.args[:0]}
	// The batch is not zeroed, since it keeps what the tenant allocated for it.
	b := &x.batch
	b.Batch, b.MinSeq, b.LimitStaleness, b.MaxStaleness = engine.Batch{}, 0, false, 0
	clear(b.Replies)
	b.Recycle()
	exchanges.Put(x)
}

// negotiate reads the headers that say how to run the batch and how to answer.
func (x *exchange) negotiate() (err error) {
	if x.format, err = formatOf(x.r); err != nil {
		return err
	}
	b := &x.batch
	if b.IdempotencyKey = header(x.r, "Idempotency-Key"); len(b.IdempotencyKey) > maxIdempotencyKey {
		return badRequest("Idempotency-Key is longer than %d bytes", maxIdempotencyKey)
	}
	if token := header(x.r, "Upstash-Sync-Token"); token != "" {
		// Another service's token is not a number. It reads as 0, which asks for nothing.
		b.MinSeq, _ = strconv.ParseUint(token, 10, 64)
	}
	if bound := header(x.r, "Cistern-Max-Staleness"); bound != "" {
		if strings.Trim(bound, "0123456789") == "" {
			bound += "ms"
		}
		b.LimitStaleness = true
		if b.MaxStaleness, err = time.ParseDuration(bound); err != nil || b.MaxStaleness < 0 {
			return badRequest("Cistern-Max-Staleness must be milliseconds, or a duration such as 2s")
		}
	}
	return nil
}

// serveBody serves commands that are given in the body.
func (x *exchange) serveBody(s shape) error {
	if s == transaction && x.format == formatRESP2 {
		x.format = formatJSON // as Upstash does
	}
	defer x.releaseBody()
	if err := x.readBody(); err != nil {
		return err
	}
	parse := x.commands.parseJSON
	if isMsgpack(header(x.r, "Content-Type")) {
		parse = x.commands.parseMsgpack
		if x.format == formatJSON && !strings.Contains(header(x.r, "Accept"), "json") {
			x.format = formatMsgpack
		}
	}
	if err := parse(x.in, s != single); err != nil {
		return err
	}
	if len(x.commands.all) == 0 {
		return badRequest("the batch has no commands")
	}
	return x.run(s)
}

// servePath serves a command that is given as the path, then the body, then the query.
func (x *exchange) servePath(p path) (err error) {
	args := p.appendTo(x.commands.args)
	if x.r.Method == http.MethodPost || x.r.Method == http.MethodPut {
		defer x.releaseBody()
		if err := x.readBody(); err != nil {
			return err
		}
		if len(x.in) > 0 || lacksValue(args, x.r) {
			args = append(args, wire.View(x.in))
		}
	}
	if args, err = appendQuery(args, x.r.URL.RawQuery); err != nil {
		return err
	}
	x.commands.args, x.commands.all = args, append(x.commands.all, args)
	return x.run(single)
}

// lacksValue tells POST /set/key with an empty body, which stores an empty
// string, from POST /incr/key, which has no body to give.
func lacksValue(args []string, r *http.Request) bool {
	cmd := engine.Named(args[0])
	return cmd != nil && len(args) > 1 && max(cmd.Arity, -cmd.Arity) == len(args)+1 && r.Header["Content-Length"] != nil
}

// run sends the parsed commands to the tenant, and answers.
func (x *exchange) run(s shape) error {
	b := &x.batch
	b.Commands, b.Atomic, b.Form, b.MaxReply = x.commands.all, s == transaction, x.format.form(), x.options.MaxReply
	x.shape, b.MayWait = s, !b.Atomic && len(b.Commands) == 1 && blocks(b.Commands[0])
	if x.seated && b.MayWait {
		return errWaits
	} else if x.seated {
		return nil
	}
	m, err := x.options.Fleet.Acquire(x.name)
	if err != nil {
		return err
	}
	defer m.Release()
	ctx := x.r.Context()
	if b.MayWait {
		var cancel context.CancelFunc
		ctx, cancel = x.untilDrained(ctx)
		defer cancel()
		b.WaitUntil = x.waitUntil()
	}
	if err := m.Do(ctx, b); err != nil {
		return err
	}
	x.answer(m)
	return nil
}

// answer sends the replies of a batch that succeeded.
func (x *exchange) answer(m *fleet.Member) {
	b, status := &x.batch, http.StatusOK
	if x.shape == single {
		if b.Replies[0].Kind == engine.KindError {
			status = http.StatusBadRequest
		}
		x.out = x.format.appendOne(x.out, &b.Replies[0])
	} else {
		x.out = x.format.appendAll(x.out, b.Replies)
	}
	took := time.Since(x.started)
	x.describe(took)
	if b.MayWait {
		took = 0 // a long poll's time is its client's choice
	}
	m.Meter.Served(took, len(x.r.URL.Path)+len(x.in), len(x.out))
	if x.visitor != nil && !b.MayWait && len(x.out) <= keepBytes {
		x.visitor.count(x)
	}
	x.send(status)
}

func blocks(args []string) bool {
	if len(args) == 0 {
		return false
	}
	cmd := engine.Named(args[0])
	return cmd != nil && cmd.Flags&engine.Blocking != 0
}

// untilDrained returns a context that also ends when the handler is drained.
func (h *Handler) untilDrained(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(h.draining, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// waitUntil returns when a long poll must give up.
func (x *exchange) waitUntil() time.Time {
	wait := maxWait
	if deadline, ok := x.r.Context().Deadline(); ok {
		left := deadline.Sub(x.started)
		wait = min(wait, left-min(lastPoll, left/2))
	}
	return x.started.Add(wait)
}

// describe sets the headers that tell of a batch. Their values share two allocations.
func (x *exchange) describe(took time.Duration) {
	b := &x.batch
	text := strconv.AppendUint(make([]byte, 0, 128), b.Seq, 10)
	split := len(text)
	text = strconv.AppendInt(append(text, `store;desc="get=`...), b.Requests.Gets, 10)
	text = strconv.AppendInt(append(text, " put="...), b.Requests.Puts, 10)
	text = strconv.AppendInt(append(text, " list="...), b.Requests.Lists, 10)
	text = strconv.AppendInt(append(text, " delete="...), b.Requests.Deletes, 10)
	micros := took.Microseconds()
	text = strconv.AppendInt(append(text, `", total;dur=`...), micros/1000, 10)
	text = append(text, '.', byte('0'+micros/100%10), byte('0'+micros/10%10), byte('0'+micros%10))
	both := string(text)
	values := []string{both[:split], both[split:]}
	h := x.w.Header()
	h["Upstash-Sync-Token"], h["Server-Timing"] = values[:1:1], values[1:]
	if b.Replayed {
		h.Set("Idempotent-Replayed", "true")
	}
}

// send writes the response that is in x.out.
func (x *exchange) send(status int) {
	h := x.w.Header()
	h["Content-Type"] = contentTypes[x.format]
	if len(x.out) > autoLength {
		h["Content-Length"] = []string{strconv.Itoa(len(x.out))}
		x.limitWrite()
	}
	x.w.WriteHeader(status)
	_, _ = x.w.Write(x.out) // a client that has gone cannot be told
}

// limitWrite keeps a client that does not read from holding memory for ever.
func (x *exchange) limitWrite() {
	// A writer that has no deadlines is not a socket, and never blocks on a client.
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(writeTimeout))
}
