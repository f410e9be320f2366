package emulate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"cistern/internal/function"
	"cistern/internal/rest"
)

var errPayload = fmt.Errorf("ERR the request is larger, as an event, than Lambda's limit of %d bytes", function.MaxPayload)

// ServeHTTP is every tenant's function URL, in the invoke mode RESPONSE_STREAM.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	event, err := eventOf(r)
	if errors.Is(err, errPayload) {
		rest.WriteError(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	if err != nil {
		rest.WriteError(w, http.StatusBadRequest, "ERR the request's body could not be read: "+err.Error())
		return
	}
	f, giveBack, err := s.Lend(cmp.Or(rest.TenantOf(r.URL), s.options.Tenant))
	if errors.Is(err, errThrottled) {
		rest.WriteError(w, http.StatusTooManyRequests, err.Error())
		return
	}
	if err != nil {
		rest.WriteError(w, rest.Status(err), err.Error())
		return
	}
	defer giveBack()
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	reply, err := f.Handle(ctx, event)
	if err != nil {
		rest.WriteError(w, http.StatusBadGateway, err.Error())
		return
	}
	relay(w, reply.(*function.Stream))
}

// eventOf returns the event for a request, after its trip through JSON.
func eventOf(r *http.Request) (event function.Event, err error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, function.MaxPayload))
	if err != nil {
		return event, err
	}
	e := function.HTTPEvent{
		Version: function.PayloadVersion, RawPath: cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), RawQuery: r.URL.RawQuery,
		Headers: map[string]string{}, Body: string(body),
	}
	e.Context.Domain, e.Context.HTTP.Method = "emulated.lambda-url.local", r.Method
	for name, values := range r.Header {
		e.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	if kind := r.Header.Get("Content-Type"); !utf8.Valid(body) || !strings.HasPrefix(kind, "text/") && !strings.Contains(kind, "json") {
		e.Body, e.Base64 = base64.StdEncoding.EncodeToString(body), true
	}
	var payload bytes.Buffer
	if err := encode(&payload, &e); err != nil {
		return event, err
	}
	if payload.Len() > function.MaxPayload {
		return event, errPayload
	}
	err = json.Unmarshal(payload.Bytes(), &event)
	return event, err
}

func relay(w http.ResponseWriter, reply *function.Stream) {
	defer reply.Close()
	for name, value := range reply.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(reply.StatusCode)
	// Each of these fails only for a client that has gone.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * timeout))
	_, _ = io.Copy(flusher{w}, reply.Body)
}

// flusher sends each write at once.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
