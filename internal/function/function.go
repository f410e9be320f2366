// Package function is one Lambda environment: it turns events into calls on the
// HTTP handler, for one tenant that no event can choose.
//
// An HTTP event carries its own token. Any other event has the authority of its
// caller, whom IAM has let invoke the function. Work ends a margin before the
// invocation's deadline, so that the caller hears TRYAGAIN or UNKNOWN rather than
// Lambda's time-out, and the tenant is told how large a reply Lambda can carry,
// so that it refuses a larger one before it commits.
package function

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"cistern/internal/fleet"
	"cistern/internal/rest"
	"cistern/internal/tenant"
	"cistern/snapshot"
)

const (
	// MaxPayload is Lambda's limit on an event, and on a reply.
	MaxPayload = 6 << 20
	// MaxReply is what fits in MaxPayload as base64, beside its headers.
	MaxReply = 4_700_000
	// margin is kept before the deadline for sending the reply.
	margin = 500 * time.Millisecond
)

// Options configure a Function.
type Options struct {
	// Fleet holds Tenant. It stays the caller's to close.
	Fleet  *fleet.Fleet
	Tenant string
	// Settings are those of the tenant, should a direct invocation have to create it.
	Settings snapshot.Settings
	// Streaming says that the function's URL has the invoke mode RESPONSE_STREAM.
	Streaming bool
	// MemoryMB is what Lambda bills each invocation for. With 0, invocations are not metered.
	MemoryMB int
	// Logger hears of panics; nil is slog's default.
	Logger *slog.Logger
}

// Function is safe for concurrent use.
type Function struct {
	options Options
	handler *rest.Handler
}

// New returns a function. It makes no request.
func New(o Options) *Function {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return &Function{o, rest.New(rest.Options{
		Fleet: o.Fleet, Tenant: o.Tenant, MaxBody: MaxPayload, MaxReply: MaxReply, Logger: o.Logger,
	})}
}

// Drain ends long polls and subscriptions, present and future.
func (f *Function) Drain() { f.handler.Drain() }

// Event is any of the events that the function takes.
type Event struct {
	HTTPEvent
	Invocation
}

var (
	errEvent = errors.New(`ERR the event must be exactly one of {"commands":[["SET","k","v"]]}, {"maintain":true} and an HTTP event in payload format 2.0`)
	errPanic = errors.New("UNKNOWN the function failed while handling the event, which may have been applied")
)

// Handle is the handler for aws-lambda-go. Its reply is either a value to be
// sent as JSON, or a *Stream to read and close.
func (f *Function) Handle(ctx context.Context, e Event) (any, error) {
	return f.HandleAs(ctx, e, tenant.Trusted)
}

// HandleAs is Handle for a caller who may have less authority than IAM gives.
func (f *Function) HandleAs(ctx context.Context, e Event, caller tenant.Auth) (reply any, err error) {
	defer func() {
		if p := recover(); p != nil {
			f.options.Logger.Error("an invocation panicked", "panic", p, "stack", string(debug.Stack()))
			reply, err = nil, errPanic
		}
	}()
	isHTTP, isBatch := e.Version == PayloadVersion && e.Context.HTTP.Method != "", e.Commands != nil
	switch {
	case isHTTP && !isBatch && !e.Maintain:
		return f.serveHTTP(ctx, &e.HTTPEvent), nil
	case isHTTP || isBatch == e.Maintain:
		return nil, errEvent
	}
	ctx, cancel := withMargin(ctx)
	defer cancel()
	defer f.meter(ctx, time.Now(), false)
	if isBatch {
		return f.runBatch(ctx, &e.Invocation, caller)
	}
	return f.maintain(ctx, caller)
}

// meter ends an invocation. Nothing runs between two, so a flush that is due has to happen now.
func (f *Function) meter(ctx context.Context, began time.Time, throughGateway bool) {
	if f.options.MemoryMB == 0 {
		return
	}
	if m, err := f.options.Fleet.Acquire(f.options.Tenant); err == nil {
		defer m.Release()
		m.Meter.FlushIfDue(ctx)
		m.Meter.Invoked(time.Since(began), f.options.MemoryMB, throughGateway)
	}
}

// withMargin returns a context that ends in time to reply before ctx does.
func withMargin(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/4)))
}
