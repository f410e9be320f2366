package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"cistern/internal/tenant"
	"cistern/internal/usage/dashboard"
)

// statusError is a refusal by this front. Its text is a Redis error line.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func badRequest(format string, args ...any) error {
	return &statusError{http.StatusBadRequest, "ERR " + fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) error {
	return &statusError{http.StatusRequestEntityTooLarge, "ERR " + fmt.Sprintf(format, args...)}
}

var (
	errNoToken   = &statusError{http.StatusUnauthorized, "WRONGPASS no token: send the header Authorization: Bearer <token>, or the parameter _token"}
	errMethod    = &statusError{http.StatusMethodNotAllowed, "ERR the method must be one of " + methods}
	errNeighbour = &statusError{http.StatusNotFound, "ERR this endpoint serves one tenant, at /"}
	errBodies    = &statusError{http.StatusServiceUnavailable, "TRYAGAIN too many large requests are in progress"}
	errPanic     = &statusError{http.StatusGatewayTimeout, "UNKNOWN the server failed while handling the request, which may have been applied"}
)

// errWaits is why a loop cannot serve a request. No client sees it.
var errWaits = errors.New("the request may have to wait")

// Status returns the HTTP status of an error of a whole request.
func Status(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	switch {
	case errors.Is(err, tenant.ErrWrongToken):
		return http.StatusUnauthorized
	case errors.Is(err, tenant.ErrNoTenant):
		return http.StatusNotFound
	case errors.Is(err, tenant.ErrRefused):
		return http.StatusBadRequest
	case errors.Is(err, tenant.ErrUnknown):
		return http.StatusGatewayTimeout
	case errors.Is(err, tenant.ErrTryAgain), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return cmp.Or(dashboard.Status(err), http.StatusInternalServerError)
}

// WriteError answers a request with {"error":text}.
func WriteError(w http.ResponseWriter, status int, text string) {
	x := exchange{w: w}
	x.fail(&statusError{status, text})
}

// fail answers with an error of the whole request.
func (x *exchange) fail(err error) {
	status := Status(err)
	switch status {
	case http.StatusUnauthorized:
		x.w.Header().Set("Www-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	x.out = x.format.appendError(x.out[:0], err.Error())
	x.send(status)
}
