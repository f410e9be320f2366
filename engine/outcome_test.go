package engine

import (
	"reflect"
	"testing"

	"cistern/snapshot/record"
)

func TestRepliesLastUntilTheyAreRecycled(t *testing.T) {
	e, out := New(record.NewDB(nil)), new(Outcome)
	run := func(commands ...[]string) Reply {
		e.Run(&Batch{Commands: commands}, &Env{}, out)
		return out.Replies[0]
	}
	all, last := []string{"LRANGE", "list", "0", "-1"}, []string{"LRANGE", "list", "-1", "-1"}
	run([]string{"RPUSH", "list", "a", "b"})
	for range 3 {
		first, second, absent := run(all, all), run(last), run([]string{"MGET", "none"})
		if got, want := Array(first, second, absent), Array(Array(Bulk("a"), Bulk("b")), Array(Bulk("b")), Array(Nil)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		out.Recycle()
	}
	before := &run(all).Items[0]
	if out.Recycle(); &run(last).Items[0] != before {
		t.Error("recycled memory was not reused")
	}
}
