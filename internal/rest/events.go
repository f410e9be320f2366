package rest

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cistern/engine"
	"cistern/internal/pubsub"
)

// heartbeat keeps proxies from closing an idle stream, and its subscriber's ID recent enough to resume from.
const heartbeat = 15 * time.Second

// serveEvents serves a subscription to the channels or patterns in p as server-sent events.
func (x *exchange) serveEvents(p path, patterns bool) error {
	names := slices.DeleteFunc(p.appendTo(nil), func(name string) bool { return name == "" })
	kind, verb := engine.Channel, "subscribe"
	if patterns {
		kind, verb = engine.Pattern, "psubscribe"
	}
	if len(names) == 0 {
		return badRequest("give what to subscribe to in the path, as in /%s/news", verb)
	}
	if !allOneLine(names...) {
		return badRequest("server-sent events cannot name a channel that has a line break or is not UTF-8")
	}
	// net/http notices that a client has gone only once its body has been read.
	err := x.readBody()
	x.in = nil // or the stream would hold it outside any allowance
	if x.releaseBody(); err != nil {
		return err
	}
	m, err := x.options.Fleet.Acquire(x.name)
	if err != nil {
		return err
	}
	defer m.Release()
	ctx, cancel := x.untilDrained(x.r.Context())
	defer cancel()
	s := m.Hub.Open(x.batch.Auth, true)
	defer s.Close()
	if err := s.Add(ctx, kind, names...); err != nil {
		return err
	}
	if id := header(x.r, "Last-Event-Id"); id != "" {
		after, err := strconv.ParseUint(id, 10, 64)
		if err != nil {
			return badRequest("Last-Event-ID must be the id of an earlier event")
		}
		if err := s.Rewind(ctx, after); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for _, name := range names {
		seen[name] = true
		x.out = append(appendData(x.out, verb, name, strconv.Itoa(len(seen))), '\n')
	}
	x.relay(ctx, s, names[0])
	return nil
}

// relay sends a subscription's messages until it, or the request, ends. A writer
// that cannot flush gets one response, which ends with the first messages.
func (x *exchange) relay(ctx context.Context, s *pubsub.Subscription, name string) {
	h := x.w.Header()
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-store")
	flusher, streams := x.w.(http.Flusher)
	if _, limited := ctx.Deadline(); limited || !streams {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, x.waitUntil())
		defer cancel()
	}
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for {
		messages, reached, err := s.Take()
		done := err != nil || ctx.Err() != nil || x.r.Method == http.MethodHead || !streams && len(messages) > 0
		if err != nil {
			x.out = append(appendData(x.out, "error", name, readable(err.Error())), '\n')
		} else if streams || done {
			done = !x.appendMessages(messages, reached, name) || done
		}
		if streams || done {
			x.limitWrite()
			if _, err := x.w.Write(x.out); err != nil {
				return
			}
			x.out = x.out[:0]
		}
		if streams {
			flusher.Flush()
		}
		if done {
			return
		}
		select {
		case <-s.Ready():
		case <-beat.C:
		case <-ctx.Done():
		}
	}
}

// appendMessages appends events, then the ID to resume from, and reports whether
// all fitted in a reply. If not, the subscriber gets the rest when it resumes.
func (x *exchange) appendMessages(messages []pubsub.Message, reached uint64, name string) bool {
	start, whole := len(x.out), len(x.out)
	for i, m := range messages {
		x.out = appendMessage(x.out, m, name)
		// A message that matches two patterns is two events, and only the second completes it.
		if i+1 < len(messages) && messages[i+1].ID == m.ID {
			x.out = append(x.out, '\n')
			continue
		}
		if x.out = appendID(x.out, m.ID); len(x.out) <= x.options.MaxReply {
			whole = len(x.out)
			continue
		}
		if x.out = x.out[:whole]; whole == start { // it would never fit
			x.out = appendID(appendGap(x.out, m, name), m.ID)
		}
		return false
	}
	if len(messages) == 0 || messages[len(messages)-1].ID != reached {
		x.out = appendID(x.out, reached)
	}
	return true
}

// appendID ends an event.
func appendID(b []byte, id uint64) []byte {
	return append(strconv.AppendUint(append(b, "id: "...), id, 10), "\n\n"...)
}

// appendGap says that messages up to m were missed, under name if m has no channel or pattern.
func appendGap(b []byte, m pubsub.Message, name string) []byte {
	if m.Via != nil {
		name = m.Via.Name
	}
	return appendData(b, "gap", name, strconv.FormatUint(m.ID, 10))
}

func appendMessage(b []byte, m pubsub.Message, name string) []byte {
	if m.Gap {
		return appendGap(b, m, name)
	}
	fields := []string{"message", m.Name, m.Payload}
	if m.Via.Kind == engine.Pattern {
		fields = []string{"pmessage", m.Via.Name, m.Name, m.Payload}
	}
	// An event stream is UTF-8, and reads a carriage return as a line feed.
	if !allOneLine(m.Name) || !utf8.ValidString(m.Payload) || strings.Contains(m.Payload, "\r") {
		fields[0] += "64"
		for i, field := range fields[1:] {
			fields[1+i] = base64.StdEncoding.EncodeToString([]byte(field))
		}
	}
	return appendData(b, fields...)
}

// appendData appends an event's data. Lines after the first omit the optional
// space after "data:". Upstash's client takes each line that has it for a whole
// event, so a payload could otherwise pose as a message of another channel.
func appendData(b []byte, fields ...string) []byte {
	b = append(b, "data: "...)
	last := len(fields) - 1
	for _, field := range fields[:last] {
		b = append(append(b, field...), ',')
	}
	line, rest, more := strings.Cut(fields[last], "\n")
	for b = append(b, line...); more; b = append(b, line...) {
		b = append(b, "\ndata:"...)
		if line, rest, more = strings.Cut(rest, "\n"); strings.HasPrefix(line, " ") {
			b = append(b, ' ')
		}
	}
	return append(b, '\n')
}

func allOneLine(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(s string) bool { return strings.ContainsAny(s, "\r\n") || !utf8.ValidString(s) })
}
