package transfer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cistern/engine"
	"cistern/internal/transfer/piece"
)

// server runs commands, and gives a RESP2 reply to each and the time in Unix
// milliseconds. If it can tell that the replies would pass limit bytes, and that
// is not 0, it fails with errTooLarge instead.
type server interface {
	run(ctx context.Context, commands [][]string, limit int) (replies []engine.Reply, now int64, err error)
}

var errTooLarge = errors.New("the replies are too large")

const (
	// glimpse is how much of each string is asked for before its size is known.
	glimpse = 32 << 10
	// firstPage is how many elements are asked for before their size is known.
	firstPage = 128
	// pageBytes is the size aimed at for the replies of one round trip.
	pageBytes = 4 << 20
	// mostBytes is the size past which less is asked for, while that is possible.
	mostBytes = 4 * pageBytes
	mostKeys  = 2000
	mostItems = 16 << 10
)

// walker reads all of a server with ordinary commands. It asks about a page of
// keys in one round trip, and goes back only for the large ones.
type walker struct {
	piece.Builder
	ctx    context.Context
	server server
	now    int64
	// read counts the bytes of all replies.
	read int
	// Servers before 7.0 give only a time to live, and those before 7.4 have no deadlines on fields.
	hasDeadlines, hasFieldDeadlines bool
}

func newWalker(ctx context.Context, s server, to piece.Receiver) *walker {
	return &walker{Builder: piece.Builder{To: to}, ctx: ctx, server: s}
}

// stop is the panic that ends a walk.
type stop struct{ err error }

func (w *walker) fail(err error) { panic(stop{err}) }

func (w *walker) check(err error) {
	if err != nil {
		w.fail(err)
	}
}

// walk calls first, and then passes on a server's functions and keys.
func walk(ctx context.Context, s server, to piece.Receiver, first func(*walker)) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case stop:
			err = p.err
		default:
			panic(p)
		}
	}()
	w := newWalker(ctx, s, to)
	first(w)
	to.Expect(w.one("DBSIZE").Int)
	w.hasDeadlines = !isUnknown(w.do([]string{"PEXPIRETIME", "k"})[0])
	w.hasFieldDeadlines = !isUnknown(w.do([]string{"HPEXPIRETIME", "k", "FIELDS", "1", "f"})[0])
	w.functions()
	w.scan("*", w.keys)
	return nil
}

func isUnknown(r engine.Reply) bool {
	return r.Kind == engine.KindError && (strings.HasPrefix(r.Str, "ERR unknown") || strings.HasPrefix(r.Str, "ERR Command is not available"))
}

func (w *walker) do(commands ...[]string) []engine.Reply {
	replies, _ := w.try(false, commands...)
	return replies
}

// try is do that, if the caller could ask for less, gives up on replies of over mostBytes.
func (w *walker) try(couldAskLess bool, commands ...[]string) (replies []engine.Reply, ok bool) {
	if w.check(w.Err()); len(commands) == 0 {
		return nil, true
	}
	limit := 0
	if couldAskLess {
		limit = mostBytes
	}
	replies, now, err := w.server.run(w.ctx, commands, limit)
	if errors.Is(err, errTooLarge) {
		return nil, false
	}
	w.check(err)
	w.now = now
	w.read += sizeOf(replies)
	return replies, true
}

// fewer returns how many things to ask for after n of them were too large.
func fewer(n int) int { return max(1, n/8) }

func sizeOf(replies []engine.Reply) (n int) {
	for i := range replies {
		n += 64 + len(replies[i].Str) + sizeOf(replies[i].Items)
	}
	return n
}

// good returns the reply to args unless it is an error.
func (w *walker) good(args []string, r engine.Reply) engine.Reply {
	if r.Kind == engine.KindError {
		w.fail(fmt.Errorf("the server answered %.200q with: %s", args[:min(len(args), 3)], r.Str))
	}
	return r
}

func (w *walker) one(args ...string) engine.Reply { return w.good(args, w.do(args)[0]) }

// items returns an aggregate's elements, of which it must have at least n.
func (w *walker) items(r engine.Reply, n int) []engine.Reply {
	if len(r.Items) < n {
		w.fail(fmt.Errorf("the server sent a reply of %d elements where Redis sends %d", len(r.Items), n))
	}
	return r.Items
}

// named returns the value after a name in a reply of names and values, or Nil.
func named(r engine.Reply, name string) engine.Reply {
	for i := 0; i+1 < len(r.Items); i += 2 {
		if r.Items[i].Str == name {
			return r.Items[i+1]
		}
	}
	return engine.Nil
}

// resize returns how many things to ask for next, if n of them came to so many bytes.
func resize(n, bytes, most int) int {
	return max(1, min(4*n, most, int(int64(n)*pageBytes/int64(bytes+1))))
}

func (w *walker) scan(pattern string, visit func(keys []string)) {
	for cursor, count := "0", 8; ; {
		before := w.read
		page := w.items(w.one("SCAN", cursor, "MATCH", pattern, "COUNT", strconv.Itoa(count)), 2)
		keys := make([]string, len(page[1].Items))
		for i, key := range page[1].Items {
			keys[i] = key.Str
		}
		cursor = page[0].Str
		visit(keys)
		if w.check(w.Err()); cursor == "0" {
			return
		}
		count = resize(count, w.read-before, mostKeys)
	}
}

func (w *walker) functions() {
	reply := w.do([]string{"FUNCTION", "LIST", "WITHCODE"})[0]
	if reply.Kind == engine.KindError && !isUnknown(reply) {
		w.To.Omit(piece.Omission{What: "refusal of FUNCTION LIST, which hides any functions", Count: 1, Minor: true})
	}
	for _, library := range reply.Items {
		w.whole("", piece.Function, 0, named(library, "library_code").Str)
	}
}

// whole passes on something that is one value.
func (w *walker) whole(key string, typ piece.Type, expires int64, value string) {
	w.Begin(key, typ, expires)
	w.Value(value)
	w.check(w.End())
}

func (w *walker) askDeadline(key string) []string {
	if w.hasDeadlines {
		return []string{"PEXPIRETIME", key}
	}
	return []string{"PTTL", key}
}

// deadline reads the reply to askDeadline.
func (w *walker) deadline(key string, r engine.Reply) (expires int64, exists bool) {
	switch {
	case r.Kind == engine.KindError:
		w.good(w.askDeadline(key), r)
	case r.Int < 0:
		return 0, r.Int == -1
	case !w.hasDeadlines:
		return w.now + r.Int, true
	}
	return r.Int, true
}

// keys passes on a page of keys. It guesses that each is a short string.
func (w *walker) keys(keys []string) {
	commands, last := make([][]string, 0, 2*len(keys)), strconv.Itoa(glimpse-1)
	for _, key := range keys {
		commands = append(commands, []string{"GETRANGE", key, "0", last}, w.askDeadline(key))
	}
	var others []*reading
	replies := w.do(commands...)
	for i, key := range keys {
		value := replies[2*i]
		switch expires, exists := w.deadline(key, replies[2*i+1]); {
		case !exists:
		case value.Kind == engine.KindBulk && value.Str != "" && len(value.Str) < glimpse:
			w.whole(key, piece.String, expires, value.Str)
		default:
			others = append(others, &reading{key: key, expires: expires, cursor: "0", count: firstPage})
		}
	}
	w.others(others)
}
