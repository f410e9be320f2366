package resp_test

import (
	"context"
	"sync/atomic"
	"testing"

	"cistern/engine"
	"cistern/internal/resp"
	"cistern/snapshot/store"
)

// refusing is a store whose heads cannot be read while it is down.
type refusing struct {
	store.Store
	down atomic.Bool
}

func (s *refusing) Load(ctx context.Context, name, etag string) (store.Version, error) {
	if s.down.Load() {
		return store.Version{}, store.ErrDenied
	}
	return s.Store.Load(ctx, name, etag)
}

func TestFailedWatchDoesNotLeaveATransactionUnguarded(t *testing.T) {
	root := &refusing{Store: newStore(t)}
	p := start(t, root, resp.Options{})
	a, b := p.client(), p.client()
	root.down.Store(true)
	if reply := a.Do("WATCH", "k"); reply.Kind != engine.KindError {
		t.Fatalf("WATCH gave %v", reply)
	}
	root.down.Store(false)
	b.Want("SET k theirs", ok)
	for _, want := range []string{"null", `["OK"]`} {
		a.Want("GET k", `"theirs"`)
		a.Want("MULTI", ok)
		a.Want("SET k mine", queued)
		a.Want("EXEC", want)
	}
}
