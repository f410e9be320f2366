package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cistern/snapshot/record"
)

// countingBase holds a DB's records, and counts what a store would be asked for.
type countingBase struct {
	record.Base
	records        map[record.Addr]record.Record
	fetched        map[record.Addr]bool
	loads, fetches int // of records, and of round trips
}

func (b *countingBase) Prefetch(addrs []record.Addr) {
	before := len(b.fetched)
	for _, a := range addrs {
		b.fetched[a] = true
	}
	if b.loads = len(b.fetched); b.loads > before {
		b.fetches++
	}
}

func (b *countingBase) Peek([]record.Addr, func(int, record.Record)) {}

func (b *countingBase) Load(chain []record.Record, a record.Addr) []record.Record {
	b.Prefetch([]record.Addr{a})
	if r, found := b.records[a]; found {
		chain = append(chain, r)
	}
	return chain
}

// rig is an engine whose data can be made cold.
type rig struct {
	testing.TB
	*Engine
	*countingBase
	db  *record.DB
	env Env
	out Outcome
}

func newRig(t testing.TB) *rig {
	base := &countingBase{records: map[record.Addr]record.Record{}, fetched: map[record.Addr]bool{}}
	db := record.NewDB(base)
	return &rig{TB: t, Engine: New(db), countingBase: base, db: db, env: Env{Now: 1_800_000_000_000, Rand: rand.New(rand.NewPCG(1, 2))}}
}

func (r *rig) run(b *Batch) Reply {
	r.Run(b, &r.env, &r.out)
	r.db.Seal()
	if r.out.Refusal != "" || r.out.Replies[0].Kind == KindError {
		r.Fatalf("%.80q: %s %v", b.Commands[0], r.out.Refusal, r.out.Replies)
	}
	return r.out.Replies[0]
}

func (r *rig) do(args ...string) Reply { return r.run(&Batch{Commands: [][]string{args}}) }

// flush moves the log into the base.
func (r *rig) flush() {
	var err error
	next := r.db.Stretch(0).Clone().Sorted()
	chains := map[record.Addr][]record.Record{}
	for rec, ok := next(); ok; rec, ok = next() {
		chains[rec.Addr] = append(chains[rec.Addr], rec)
	}
	for a, chain := range chains {
		if old, found := r.records[a]; found {
			chain = append(chain, old)
		}
		if err == nil {
			r.records[a], err = record.Fold(chain, new([]byte))
		}
	}
	if err != nil {
		r.Fatal(err)
	}
	r.db.DropLog(len(r.db.Log()), true)
}

func (r *rig) chill() {
	r.flush()
	r.db.ForgetAll()
	clear(r.fetched)
	r.loads, r.fetches = 0, 0
}

func player(i int) string { return "player:" + strconv.Itoa(i) }

// fill makes a sorted set z, places g and a stream s of n elements each, or those of them that keys names.
func (r *rig) fill(keys string, n int) {
	build := func(key string, score func() float64) {
		if strings.Contains(keys, key) {
			members := make([]scored, n)
			for i := range members {
				members[i] = scored{player(i), score()}
			}
			r.begin(&r.env, &r.out).storeScored(key, members, "")
		}
	}
	random := r.env.Rand
	build("z", func() float64 { return float64(random.IntN(1e6)) })
	build("g", func() float64 {
		return float64(pointArgs(fmt.Sprint(10*random.Float64()), fmt.Sprint(40+10*random.Float64())).Score())
	})
	for i := 1; i <= n && strings.Contains(keys, "s"); i++ {
		if r.do("XADD", "s", strconv.Itoa(i), "job", "resize"); i%50_000 == 0 {
			r.flush()
		}
	}
	r.flush()
}

// spread repeats a pattern n times, with # standing for numbers scattered below limit.
func spread(pattern string, n, limit int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(pattern, "#", strconv.Itoa(1+(i+1)*7919%(limit-1))))
	}
	return b.String()
}

func TestColdSortedCommandsReadLittle(t *testing.T) {
	const n = 200_000
	r := newRig(t)
	r.fill("zgs", n)
	r.do("XGROUP", "CREATE", "s", "workers", "0")
	r.do("XREADGROUP", "GROUP", "workers", "w1", "COUNT", "100000", "STREAMS", "s", ">")
	r.do("ZADD", "few", "1", player(1), "1", player(70_000), "1", player(140_000))
	for _, c := range []struct {
		batch          string
		loads, fetches int
	}{
		{"ZCARD z", 1, 1},
		{"ZSCORE z player:777", 2, 2},
		{"ZRANK z player:777 WITHSCORE", 3, 3},
		{"ZREVRANGE z 0 9 WITHSCORES", 3, 2},
		{"ZRANGE z +inf -inf BYSCORE REV LIMIT 0 10", 3, 2},
		{"ZCOUNT z 1000 900000", 3, 2},
		{"ZLEXCOUNT z [player:2 [player:8", 3, 2},
		{"ZINCRBY z 5000 player:777", 4, 3},
		{"ZPOPMIN z", 3, 3},
		{"ZINTER 2 z few", 5, 2},
		{"ZRANDMEMBER z 20", 21, 2},
		{"ZMSCORE z" + spread(" player:#", 50, n), 51, 2},
		{"ZADD z NX" + spread(" # new:#", 50, n), 55, 3},
		{"ZADD z" + spread(" # player:#", 50, n), 151, 3},
		{spread("ZINCRBY z # player:#;", 50, n), 151, 3},
		{spread("ZRANK z player:#;", 50, n), 101, 3},
		{"ZREM z" + spread(" player:#", 50, n), 101, 3},
		{"ZREMRANGEBYRANK z 1000 1049", 53, 3},
		{"GEOSEARCH g FROMLONLAT 5 45 BYRADIUS 3 km ASC", 10, 2},
		{"XLEN s", 1, 1},
		{"XADD s * job crop", 2, 2},
		{"XRANGE s 150000 + COUNT 10", 3, 3},
		{"XREVRANGE s + - COUNT 1", 2, 2},
		{"XREAD STREAMS s $", 1, 1},
		{"XREADGROUP GROUP workers w1 COUNT 10 STREAMS s >", 5, 5},
		{"XACK s workers" + spread(" #", 50, n/2), 101, 3},
		{"XDEL s" + spread(" #", 50, n), 52, 3},
		{"XAUTOCLAIM s workers w2 0 50000 COUNT 10", 10, 7},
		{"XPENDING s workers", 4, 4},
		{"XTRIM s MAXLEN ~ 1000 LIMIT 0", 4, 4},
		{"XGROUP DESTROY s workers", 4, 4},
	} {
		var b Batch
		for line := range strings.SplitSeq(strings.TrimSuffix(c.batch, ";"), ";") {
			b.Commands = append(b.Commands, strings.Fields(line))
		}
		r.chill()
		r.Engine.Prefetch([]*Batch{&b}, nil)
		if r.run(&b); r.loads > c.loads || r.fetches > c.fetches {
			t.Errorf("%.50s: %d records in %d round trips, want at most %d in %d", c.batch, r.loads, r.fetches, c.loads, c.fetches)
		}
	}
}

func TestPollingAGroupWritesNothing(t *testing.T) {
	r := newRig(t)
	r.do("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	r.do("XGROUP", "CREATECONSUMER", "s", "g", "w")
	for _, poll := range []string{
		"XREADGROUP GROUP g w BLOCK 0 STREAMS s >", "XREADGROUP GROUP g w CLAIM 5 STREAMS s >", "XREADGROUP GROUP g w STREAMS s 0",
		"XAUTOCLAIM s g w 5 0", "XCLAIM s g w 5 1-1", "XACK s g 1-1", "XTRIM s MAXLEN 5",
	} {
		r.env.Now += 1000
		if r.do(strings.Fields(poll)...); r.out.Notes[0].Wrote {
			t.Errorf("%s wrote", poll)
		}
	}
}

func TestSortedCommandsWait(t *testing.T) {
	r := newRig(t)
	r.do("XADD", "s", "5-1", "a", "b")
	r.do("XGROUP", "CREATE", "s", "g", "$")
	r.do("XADD", "p", "5-1", "a", "b")
	r.do("XGROUP", "CREATE", "p", "g", "0")
	r.do("XREADGROUP", "GROUP", "g", "w", "STREAMS", "p", ">")
	for command, want := range map[string]string{
		"BZPOPMIN a b 0.25":                                   "&{[a b] 250ms [BZPOPMIN a b 0.25] 0s}",
		"BZMPOP 0 1 a MAX":                                    "&{[a] 0s [BZMPOP 0 1 a MAX] 0s}",
		"XREAD BLOCK 20 STREAMS s new $ $":                    "&{[s new] 20ms [XREAD BLOCK 20 STREAMS s new 5-1 0-0] 0s}",
		"XREAD STREAMS s $":                                   "<nil>",
		"XREADGROUP GROUP g w BLOCK 0 STREAMS s >":            "&{[s] 0s [XREADGROUP GROUP g w BLOCK 0 STREAMS s >] 0s}",
		"XREADGROUP GROUP g w BLOCK 0 CLAIM 3000 STREAMS p >": "&{[p] 0s [XREADGROUP GROUP g w BLOCK 0 CLAIM 3000 STREAMS p >] 3s}",
	} {
		args := strings.Fields(command)
		reply := r.run(&Batch{Commands: [][]string{args}, MayWait: true})
		if got := fmt.Sprint(r.out.Wait); got != want || reply.Kind != KindNilArray || strings.Join(args, " ") != command {
			t.Errorf("%s: waits for %s with %v", command, got, reply)
		}
	}
}

func TestCountersLogLittle(t *testing.T) {
	r := newRig(t)
	var changes, logged int
	for i := range 5000 {
		before := len(r.db.Log())
		changes += int(r.do("PFADD", "h", player(i)).Int)
		if logged += len(r.db.Log()) - before; i%1000 != 999 {
			continue
		}
		// The mean takes in the images that now and then replace a run of patches, and the change to dense.
		if logged/changes > 64 {
			t.Errorf("up to %d elements, a change logs %d bytes", i, logged/changes)
		}
		changes, logged, before = 0, 0, len(r.db.Log())
		if r.do("PFCOUNT", "h"); len(r.db.Log()) != before {
			t.Error("PFCOUNT wrote")
		}
	}
}

// BenchmarkSorted times warm commands, leaving out the storing of their log. A # is a random number below the size.
func BenchmarkSorted(b *testing.B) {
	for _, c := range []struct{ key, batch string }{
		{"z", "ZSCORE z player:#"}, {"z", "ZREVRANK z player:#"}, {"z", "ZREVRANGE z 0 9 WITHSCORES"},
		{"z", "ZRANGE z # +inf BYSCORE LIMIT 0 10"}, {"z", "ZADD z # player:#"}, {"z", "ZINCRBY z 1 player:#"},
		{"z", "ZADD z -1 job;ZPOPMIN z"},
		{"g", "GEOSEARCH g FROMMEMBER player:# BYRADIUS 2 km ASC WITHDIST"}, {"g", "GEOADD g 5.# 45.# player:#"},
		{"s", "XRANGE s # + COUNT 10"}, {"s", "XADD s * job resize"}, {"s", "XADD s MAXLEN ~ @ * job resize"},
		{"s", "XADD s * job resize;XREADGROUP GROUP g w STREAMS s >;XACK s g 1800000000000-%"},
		{"h", "PFADD h player:#"}, {"h", "PFCOUNT h"}, {"h", "PFCOUNT h h"},
	} {
		for _, n := range []int{10, 1_000_000} {
			b.Run(fmt.Sprint(strings.ReplaceAll(c.batch, " ", "_"), "/", n), func(b *testing.B) { benchmarkSorted(b, c.key, c.batch, n) })
		}
	}
}

func benchmarkSorted(b *testing.B, key, pattern string, n int) {
	r := newRig(b)
	switch r.fill(key, n); key {
	case "s":
		r.do("XGROUP", "CREATE", "s", "g", "$")
	case "h":
		for i := range n {
			r.do("PFADD", "h", player(i))
		}
	}
	batches, next := make([]Batch, 20_000), 0
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%len(batches) == 0 {
			b.StopTimer()
			r.flush()
			for j := range batches {
				batches[j].Commands = nil
				for line := range strings.SplitSeq(pattern, ";") {
					args := strings.Fields(strings.NewReplacer("@", strconv.Itoa(n), "%", strconv.Itoa(next)).Replace(line))
					for k := range args {
						args[k] = strings.ReplaceAll(args[k], "#", strconv.Itoa(r.env.Rand.IntN(n)))
					}
					batches[j].Commands = append(batches[j].Commands, args)
				}
				next++
			}
			b.StartTimer()
		}
		r.run(&batches[i%len(batches)])
	}
}

func TestZScanSeesEveryLastingMember(t *testing.T) {
	const n, lasting = 20_000, 1000
	r := newRig(t)
	for i := range n {
		r.do("ZADD", "z", strconv.Itoa(i), player(i))
	}
	seen := map[string]bool{}
	for cursor, calls := "0", 0; calls == 0 || cursor != "0"; calls++ {
		r.chill()
		page := r.do("ZSCAN", "z", cursor)
		cursor = page.Items[0].Str
		for pair := range slices.Chunk(page.Items[1].Items, 2) {
			seen[pair[0].Str] = true
		}
		// Small removals join pages, and the large one rewrites the set.
		if r.do("ZPOPMAX", "z", "5"); calls == 20 {
			r.do("ZREMRANGEBYRANK", "z", strconv.Itoa(2*lasting), "-1")
		}
	}
	for i := range lasting {
		if !seen[player(i)] {
			t.Fatalf("%s was never returned", player(i))
		}
	}
}
