package transfer

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/internal/transfer/jsonl"
	"cistern/internal/transfer/piece"
	"cistern/snapshot/record"
)

// pinLife is how long an export may take, and so how long the pin of one that was killed remains.
const pinLife = 24 * time.Hour

// Exported says what an export holds. Time is its moment, in Unix milliseconds.
type Exported struct {
	Counts
	Time int64 `json:"time"`
	// Omitted is bookkeeping that no command can read.
	Omitted []piece.Omission `json:"omitted,omitzero"`
	// Leftover names the export's own checkpoint if it could not be removed. It expires.
	Leftover string `json:"leftover_checkpoint,omitzero"`
}

// Export writes a checkpoint of a tenant, or with none its present moment, as
// JSON Lines. After an error, what was written lacks the end line.
func Export(ctx context.Context, t *tenant.Tenant, checkpoint string, w io.Writer, progress Progress) (done Exported, err error) {
	if checkpoint == "" {
		checkpoint = "export-" + rand.Text()[:10]
		if err := t.Checkpoint(context.WithoutCancel(ctx), checkpoint, pinLife); err != nil {
			return done, err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			if t.DeleteCheckpoint(ctx, checkpoint) != nil {
				done.Leftover = checkpoint
			}
		}()
	}
	view, err := t.At(ctx, checkpoint)
	if err != nil {
		return done, err
	}
	defer view.Close()
	out := &outlet{progress: progress}
	err = walk(ctx, local{view, record.Keys}, out, func(walker *walker) {
		keys := walker.one("DBSIZE").Int
		done.Time = walker.now
		file, err := jsonl.NewWriter(w, done.Time, keys)
		walker.check(err)
		out.file = file
		newWalker(ctx, local{view, record.Code}, out).scripts()
	})
	if err = errors.Join(err, out.err); err != nil {
		return done, err
	}
	done.Counts, done.Omitted = out.Counts, out.omitted
	return done, out.file.Finish()
}

// local is one of a tenant's spaces as a server.
type local struct {
	tenant *tenant.Tenant
	space  record.Space
}

func (l local) run(ctx context.Context, commands [][]string, limit int) ([]engine.Reply, int64, error) {
	ctx, cancel := context.WithTimeout(ctx, replyLimit)
	defer cancel()
	b := tenant.Batch{Batch: engine.Batch{Commands: commands, Space: l.space, MaxReply: limit}, Auth: tenant.Trusted, Unmetered: true}
	err := l.tenant.Do(ctx, &b)
	// The limit stops one command or the whole batch, whichever passes it first.
	if limit > 0 && (err != nil && isTooLarge(engine.Error(err.Error())) || slices.ContainsFunc(b.Replies, isTooLarge)) {
		return nil, 0, errTooLarge
	}
	return b.Replies, b.Now, err
}

func isTooLarge(r engine.Reply) bool {
	return r.Kind == engine.KindError && strings.HasPrefix(r.Str, "ERR reply is larger")
}

// outlet is the Receiver that writes an export.
type outlet struct {
	Counts
	file     *jsonl.Writer
	progress Progress
	total    int64
	omitted  omissions
	err      error
}

func (o *outlet) Expect(keys int64) { o.total = keys }

func (o *outlet) Put(p *piece.Piece) error {
	if !p.More {
		o.add(p.Type)
		o.progress.sometimes(o.Keys, o.total)
	}
	return o.file.Put(p)
}

func (o *outlet) Omit(left piece.Omission) {
	if o.omitted.add(left); !left.Minor {
		o.err = fmt.Errorf("the export would lack something: %s", left.What)
	}
}

// scripts passes on the scripts of a server whose keys are a tenant's
// record.Code, where each is a string named by its digest.
func (w *walker) scripts() {
	w.scan(strings.Repeat("[0-9a-f]", 2*sha1.Size), func(digests []string) {
		commands := make([][]string, len(digests))
		for i, digest := range digests {
			commands[i] = []string{"GET", digest}
		}
		for i, source := range w.do(commands...) {
			w.whole("", piece.Script, 0, w.good(commands[i], source).Str)
		}
	})
}
