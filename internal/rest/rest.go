// Package rest is Cistern's HTTP front: Upstash's REST protocol, with additions.
//
// A request becomes one tenant.Batch, and its result one response. Nothing here
// knows what a command means or checks a token; the batch carries the token, and
// the form of its reply, so that the tenant can refuse before it commits.
//
// The same Handler serves a socket and Lambda's events. It learns what differs
// from the request: a context's deadline ends long polls early, and a
// ResponseWriter that cannot flush gets a subscription as a long poll.
//
// Arguments are slices of the request's body, which lies in a pooled buffer. They,
// and replies, must not be kept once the response is written.
package rest

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"

	"golang.org/x/sync/semaphore"

	"cistern/engine"
	"cistern/internal/fleet"
	"cistern/internal/tenant"
)

// The limits that Options default to.
const (
	DefaultMaxBody  = 64 << 20
	DefaultMaxReply = 128 << 20
)

// Options configure a Handler.
type Options struct {
	Fleet *fleet.Fleet
	// Tenant is served at "/".
	Tenant string
	// Neighbours serves the fleet's other tenants at /t/<name>/.
	Neighbours bool
	// MaxBody and MaxReply bound the bytes of a request's body and of a response's.
	MaxBody, MaxReply int
	// Logger hears of panics; nil is slog's default.
	Logger *slog.Logger
}

// Handler is an http.Handler. It must not be put behind an http.ServeMux, which cleans paths.
type Handler struct {
	options Options
	// Large bodies share these allowances of bytes: one for any caller, and one for those whose token was checked.
	unchecked, checked *semaphore.Weighted
	draining           context.Context
	drain              context.CancelFunc
}

// New returns a handler.
func New(o Options) *Handler {
	o.MaxBody, o.MaxReply = cmp.Or(o.MaxBody, DefaultMaxBody), cmp.Or(o.MaxReply, DefaultMaxReply)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	h := &Handler{
		options:   o,
		unchecked: semaphore.NewWeighted(uncheckedBytes),
		checked:   semaphore.NewWeighted(2 * int64(o.MaxBody)),
	}
	h.draining, h.drain = context.WithCancel(context.Background())
	return h
}

// Drain ends long polls and subscriptions, present and future. Other requests go on.
func (h *Handler) Drain() { h.drain() }

// ServeHTTP serves a request under the token that it carries.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.ServeAs(w, r, authOf(r)) }

func authOf(r *http.Request) tenant.Auth {
	if token := Token(r); token != "" {
		return tenant.Bearer(token)
	}
	return tenant.Auth{}
}

// ServeAs serves a request under auth, whatever token it carries.
func (h *Handler) ServeAs(w http.ResponseWriter, r *http.Request, auth tenant.Auth) {
	newExchange(h, w, r, auth).serve()
}

func (x *exchange) serve() {
	defer func() {
		switch p := recover(); p {
		case nil:
			x.recycle()
		case http.ErrAbortHandler:
			panic(p)
		default:
			x.options.Logger.Error("a request panicked", "panic", p, "stack", string(debug.Stack()))
			x.fail(errPanic)
		}
	}()
	if err := x.route(); err != nil {
		x.fail(err)
	}
}

// route serves the request, or returns the error to answer it with.
func (x *exchange) route() error {
	if header(x.r, "Origin") != "" {
		allowOrigins(x.w.Header(), x.r)
	}
	switch x.r.Method {
	case http.MethodGet, http.MethodPost, http.MethodPut, http.MethodHead:
	case http.MethodOptions:
		// It has a body because a streamed response without one is not documented to work.
		x.out = append(x.out, "{}"...)
		x.send(http.StatusOK)
		return nil
	default:
		x.w.Header().Set("Allow", methods)
		return errMethod
	}
	name, p := splitTenant(pathOf(x.r.URL))
	if x.name = cmp.Or(name, x.options.Tenant); x.name != x.options.Tenant && !x.options.Neighbours {
		return errNeighbour
	}
	first, rest := p.cut()
	if x.seated && first != "" && !isPlain(first) {
		return errWaits
	}
	if first == "_" {
		return x.servePage(strings.TrimSuffix(rest.text, "/"))
	}
	if err := x.negotiate(); err != nil {
		return err
	}
	if x.batch.Auth == (tenant.Auth{}) {
		return errNoToken
	}
	switch {
	case p.done || p.text == "":
		return x.serveBody(single)
	case strings.EqualFold(first, "pipeline") && rest.text == "":
		return x.serveBody(pipeline)
	case strings.EqualFold(first, "multi-exec") && rest.text == "":
		return x.serveBody(transaction)
	case strings.EqualFold(first, "subscribe"):
		return x.serveEvents(rest, false)
	case strings.EqualFold(first, "psubscribe"):
		return x.serveEvents(rest, true)
	}
	return x.servePath(p)
}

// isPlain reports whether a path that starts with a segment is answered by one batch.
func isPlain(segment string) bool {
	if cmd := engine.Named(segment); cmd != nil {
		return cmd.Run != nil
	}
	return strings.EqualFold(segment, "pipeline") || strings.EqualFold(segment, "multi-exec")
}

const methods = "GET, HEAD, POST, PUT, OPTIONS"

// allowOrigins lets any page call the API. That is safe because browsers never add a token by themselves.
func allowOrigins(h http.Header, r *http.Request) {
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Expose-Headers", "Upstash-Sync-Token, Server-Timing, Idempotent-Replayed")
	if r.Method == http.MethodOptions {
		h.Set("Access-Control-Allow-Methods", methods)
		h.Set("Access-Control-Allow-Headers", "Authorization, *")
		h.Set("Access-Control-Max-Age", "86400")
	}
}
