package function

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/aws/aws-lambda-go/events"

	"cistern/internal/stack"
)

// Stream is the reply to an event from a function URL that streams. It must be closed.
type Stream struct {
	events.LambdaFunctionURLStreamingResponse
	whole bool // nothing of Body is yet to come
}

// Read gives a whole response's headers and body together, since each read is sent by itself.
func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.LambdaFunctionURLStreamingResponse.Read(p)
	if s.whole && err == nil {
		var more int
		more, err = s.LambdaFunctionURLStreamingResponse.Read(p[n:])
		n += more
	}
	return n, err
}

// stream runs serve, and returns its response as soon as it first flushes or
// returns. Closing the response ends serve and waits for it, so that nothing is
// left half done when the environment freezes.
func stream(ctx context.Context, serve func(context.Context, http.ResponseWriter)) *Stream {
	ctx, cancel := context.WithCancel(ctx)
	w := &streamWriter{
		recorder: newRecorder(), cancel: cancel,
		ready: make(chan *Stream, 1), finished: make(chan struct{}),
	}
	go func() {
		stack.Reserve()
		defer close(w.finished)
		defer cancel()
		serve(ctx, w)
		if w.pipe == nil {
			w.begin(bytes.NewReader(w.body))
			return
		}
		w.Flush()
		w.pipe.Close()
	}()
	return <-w.ready
}

// streamWriter is a recorder that can flush.
type streamWriter struct {
	*recorder
	pipe     *io.PipeWriter // nil until the first Flush
	ready    chan *Stream
	finished chan struct{}
	cancel   context.CancelFunc
}

func (w *streamWriter) begin(body io.Reader) {
	w.ready <- &Stream{events.LambdaFunctionURLStreamingResponse{StatusCode: w.status, Headers: w.headers(), Body: body}, w.pipe == nil}
}

// Flush implements http.Flusher. Once the reader has gone, the request's context has ended.
func (w *streamWriter) Flush() {
	if w.pipe == nil {
		var body *io.PipeReader
		body, w.pipe = io.Pipe()
		w.begin(&streamBody{body, w})
	}
	if len(w.body) > 0 {
		_, _ = w.pipe.Write(w.body) // fails only when the reader has gone
		w.body = w.body[:0]
	}
}

type streamBody struct {
	*io.PipeReader
	writer *streamWriter
}

func (b *streamBody) Close() error {
	b.writer.cancel()
	err := b.PipeReader.Close()
	<-b.writer.finished
	return err
}
